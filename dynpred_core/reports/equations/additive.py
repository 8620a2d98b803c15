"""The equation of the additive model."""

import numpy as np
import pandas as pd

from dynpred_core.models.design.summaries import RECENT, WIDEST_SCORE
from dynpred_core.models.kinds.learners import Additive
from dynpred_core.models.kinds.learners.additive_terms import BENDS, MODIFIERS, bend_table
from dynpred_core.models.kinds.learners.calibration import BENDS as CALIBRATION_BENDS
from dynpred_core.models.kinds.learners.calibration import WAVES
from dynpred_core.reports.equations.parts import (
    INPUT_STEPS,
    Equation,
    Example,
    constants,
    input_tables,
)

MEANINGS = {
    "landmark": "s / (s + pace)",
    "followed": "f / (f + pace), where f is the time since entry",
    "covariate": "the value as given, with no transform",
    "level": "1 if the value is at the position in “of”, else 0",
    "missing": "1 if the covariate is unknown, else 0",
    "unmeasured": "1 if the marker has no value, else 0",
    "value": "the latest z",
    "average": "the mean of z with weights exp(a)",
    "recent": f"the mean of z with weights exp({RECENT}a)",
    "slope": "Σ exp(a)·a·(z − average) / (Σ exp(a)·a² − (Σ exp(a)·a)² / Σ exp(a) + 1/9)",
    "lowest": "the lowest z",
    "highest": "the highest z",
    "frequency": "log(1 + Σ exp(a) × exp(−wait / memory)); 0 with no value",
    "staleness": "log(1 + wait / spacing)",
    "ever": "1 if there was any event, else 0",
    "count": "the number of events, or 1 if there was none",
    "recency": f"log(1 + {RECENT} × wait / memory)",
    "activity": "log(1 + Σ exp(−(s − each event's time) / memory))",
}
_STEPS = (
    "Each feature's score is read from Scores at its reading, by straight lines, and is level past "
    "the ends. A reading that needs a value or an event that the patient lacks has the score 0. "
    "“Bend j” of a feature is read from Bends at its score in the same way.",
    "Cut the time after s into the Pieces. Each piece has three positions. “lag” is in that table. "
    "“clock” is the mean of the Reference's share of events at the piece's two ends. “landmark” is "
    "the place of s / (s + pace) between the Constants “first” and “last”, from 0 to 1. Each of "
    "the Waves is √2 cos(π × order × its position) / order − its centre.",
    "For each cause and piece, η is the sum of the Coefficients, each multiplied by its term and "
    "by any feature or wave in “times”.",
    "Correct η by the Calibration: η′ = a + Σ d·c + η × max(1 + b + Σ e·c, 0) + Σ g × (√(1 + (η − "
    "k)²) + (k·η − 1 − k²) / √(1 + k²)). Here c = cos(π × order × position) / order for the row's "
    "position and order, and k is the row's bend.",
    "Within a piece, each cause's hazard is exp(η′) times that of the Reference, whose cumulative "
    "hazards run straight between its times and are level after the last. The risk of any event by "
    "t is 1 − exp(−the sum of those hazards from s to t). Each drop in survival goes to the causes "
    "in proportion to their hazards then.",
)


def additive_equation(model: Additive, example: Example) -> Equation:
    design, frame, structure = model.design, model.frame, model.structure
    summaries, scale, causes = frame.summaries, design.time_scale, list(design.causes.values())
    inputs = [(k.name, "covariate") for k in design.baseline]
    inputs += [(k.name, "marker") for k in design.markers]
    inputs += [(k.label, "events") for k in design.events] + [("", "time")]
    before, after = [np.nan] * len(design.baseline), [np.nan] * (len(design.events) + 1)
    memories = np.array([*before, *summaries.memories, np.nan]) * scale
    spacings = np.array([*before, *summaries.spacings, *after]) * scale
    names = [f"F{at + 1}" for at in range(len(summaries.features))]
    named = list(zip(names, summaries.features, strict=True))
    features = pd.DataFrame(
        [
            (name, *inputs[k.predictor], k.sort, k.level if k.sort == "level" else None)
            for name, k in named
        ],
        columns=["feature", "input", "role", "reading", "of"],
    )
    owners = [each.predictor for each in summaries.features]
    features = features.assign(memory=memories[owners], spacing=spacings[owners])
    scores = [(name, *point) for name, k in named for point in zip(k.knots, k.scores, strict=True)]
    waves = [f"{position} {order}" for position, order in MODIFIERS]
    pairs = [(name, "") for name in ("1", *names)]
    pairs += [(f"{names[at]} bend {j + 1}", "") for j in range(BENDS) for at in structure.curved]
    pairs += [(names[a], names[b]) for a, b in structure.pairs]
    pairs += [
        (name, wave) for wave in waves for name in ("1", *(names[k] for k in structure.timed))
    ]
    effects = model.parameters.reshape(len(causes), -1).T
    corrections: list[tuple[str, str, float | None]] = [("a", "", None), ("b", "", None)]
    corrections += [("g", "bend", bend) for bend in CALIBRATION_BENDS]
    corrections += [(letter, *wave) for wave in WAVES for letter in "de"]
    calibrations = np.array([each.coefficients for each in model.calibrations]).T
    bends, reference = bend_table(), frame.reference
    first, last = next((k.knots for k in summaries.features if k.sort == "landmark"), (1.0, 2.0))
    lag = frame.positions(np.zeros(1))["lag"][0]
    pieces = {"start": frame.cuts[:-1] * scale, "end": frame.cuts[1:] * scale}

    def table(
        keys: list[tuple[object, ...]], headings: list[str], by_cause: object
    ) -> pd.DataFrame:
        values = pd.DataFrame(np.asarray(by_cause), columns=causes)
        return pd.concat([pd.DataFrame(keys, columns=headings), values], axis=1)

    shares = [*zip(reference.knots * scale, reference.event_share, strict=True)]
    tables = input_tables(design) | {
        "Constants": constants(design, pace=summaries.pace * scale, first=first, last=last),
        "Features": features,
        "Scores": pd.DataFrame(scores, columns=["feature", "reading", "score"]),
        "Bends": pd.DataFrame(
            {"score": np.linspace(-WIDEST_SCORE, WIDEST_SCORE, bends.shape[1])}
            | {f"bend {j + 1}": row for j, row in enumerate(bends)}
        ),
        "Pieces": pd.DataFrame(pieces | {"lag": lag}),
        "Waves": pd.DataFrame(list(MODIFIERS), waves, ["position", "order"])
        .assign(centre=structure.centres)
        .reset_index(names="wave"),
        "Coefficients": table([*pairs], ["term", "times"], effects),
        "Calibration": table([*corrections], ["letter", "position", "order or bend"], calibrations),
        "Reference": table([*shares], ["time", "share of events"], reference.cumulative.T),
    }
    used = "; ".join(
        f"“{k}”, {words}" for k, words in MEANINGS.items() if k in {*features["reading"]}
    )
    reading = (
        "A marker's z is (its transformed value − mean) / sd. Each value's a is (its time − the "
        "last one's) / memory, and “wait” is the time from the last value or event to s. The "
        f"readings of the Features: {used}."
    )
    histories = example.histories(design)
    found, landmark = summaries.scores(histories), histories.landmark
    ratios = model.log_ratios(found, landmark, frame.pieces, model.parameters[None])[:, 0, 0]
    spent = reference.between(np.minimum(frame.edges(landmark), landmark + example.window / scale))
    by_piece = [
        (cause, start, ratio, hazard, np.exp(ratio) * hazard)
        for cause, its_ratios, hazards in zip(causes, ratios, spent[:, 0], strict=True)
        for start, ratio, hazard in zip(pieces["start"], its_ratios, hazards, strict=True)
        if hazard > 0
    ]
    worked = {
        "The scores": features.iloc[:, :4].assign(score=np.nan_to_num(found[0])),
        "The hazards": pd.DataFrame(
            by_piece, columns=["cause", "piece from", "η′", "reference", "exp(η′) × reference"]
        ),
    }
    return Equation((*INPUT_STEPS, reading, *_STEPS), tables, worked)
