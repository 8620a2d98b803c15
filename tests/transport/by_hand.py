"""A reader of a model card, who has its tables and steps and nothing of DynPred."""

import numpy as np
from scipy.interpolate import CubicSpline


class Reader:
    def __init__(self, sheets, patient, visits, events, s):
        """`patient` is a row; `visits` and `events` are theirs."""
        self.sheets, self.patient, self.s = sheets, patient, s
        self.entry = patient.get("entry", 0.0)
        self.visits, self.events = visits[visits["time"] <= s], events[events["time"] <= s]
        self.inputs = sheets["Inputs"].set_index("input")
        self.constant = sheets["Constants"].set_index("constant")["value"]

    def rows(self, sheet, **equal):
        table = self.sheets[sheet]
        return table[(table[list(equal)] == list(equal.values())).all(axis=1)]

    def number(self, name, given):
        levels = self.rows("Levels", input=name).set_index("level")["position"]
        return levels.get(given, np.nan) if len(levels) else given

    def transformed(self, name, value):
        row = self.inputs.loc[name]
        value = np.fmin(np.fmax(value, row["floor"]), row["ceiling"])
        if np.isnan(origin := row["log origin"]):
            return value
        return np.log(value - origin if value > origin else row["no log"])

    def marker(self, name, until):
        known = self.visits[self.visits["time"] <= until].dropna(subset=name)
        known = known.iloc[max((known["time"] <= self.constant["earliest"]).sum() - 1, 0) :]
        values = [self.transformed(name, self.number(name, each)) for each in known[name]]
        return known["time"].clip(self.constant["earliest"]).to_numpy(), np.array(values)

    def event_times(self, name):
        types, row = self.rows("Levels", input=name)["level"], self.inputs.loc[name]
        events = self.events[self.events["type"].isin(types)] if len(types) else self.events
        times, moments = events["time"].unique(), {"time 0": 0, "entry": self.entry}
        since, until = moments.get(row["since"], -np.inf), moments.get(row["until"], np.inf)
        return times[(times > since) & (times <= until)]

    def spline(self, name, knot, x):
        knots = self.rows("Knots", input=name)["at"].to_numpy()
        curve = CubicSpline(knots, np.arange(len(knots)) == knot, bc_type="natural")
        inside = np.clip(x, knots[0], knots[-1])
        return curve(inside) + curve(inside, 1) * (x - inside)


def by_cause(steps):
    """Each cause's risk, from the hazards (S, K) of successive steps."""
    total = steps.sum(1, keepdims=True)
    drop = np.exp(total - total.cumsum(0)) - np.exp(-total.cumsum(0))
    return (drop * steps / np.maximum(total, 1e-300)).sum(0)


def proportional(reader, t):
    sheets, s, w = reader.sheets, reader.s, reader.constant["w"]
    at_entry = sheets["Steps"]["step"].str.contains("only the marker values up to entry").any()

    def reading(row):
        name, its = row["input"], reader.inputs.loc[row["input"]]
        if its["role"] == "covariate":
            given = reader.number(name, reader.patient[name])
            value = reader.transformed(name, its["fill"] if np.isnan(given) else given)
            found = {"value": value, "level": value == row["of"], "missing": np.isnan(given)}
        elif its["role"] == "marker":
            times, values = reader.marker(name, reader.entry if at_entry else s)
            value = values[-1] if len(values) else its["mean"]
            found = {"value": value, "unmeasured": not len(values), "average": value}
            found |= {"faded": 0, "slope": 0, "change": 0}
            if len(values):
                c, old = times - times.mean(), max(reader.entry - times[-1], 0)
                found["faded"] = (value - its["mean"]) * (1 - np.exp(-old / w))
                found["average"] = np.average(values, weights=np.exp((times - times[-1]) / w))
                found["slope"] = c @ values / (c @ c + (w / 6) ** 2)
                found["change"] = value - values[0]
        else:
            times = reader.event_times(name)
            found = dict.fromkeys(("count", "earlier"), np.log(1 + len(times)))
            found["recency"] = np.exp(-3 * (s - times.max(initial=-np.inf)) / w)
        if row["reading"] == "spline":
            return reader.spline(name, row["of"], value)
        return found[row["reading"]]

    rows = sheets["Terms"].to_dict("records")
    terms = {row["term"]: (reading(row) - row["centre"]) / row["scale"] for row in rows}
    if "Time scale" in sheets:
        u = np.interp(s, sheets["Time scale"]["s"], sheets["Time scale"]["u"])
        terms |= {"2u − 1": 2 * u - 1, "6u² − 6u + 1": 6 * u**2 - 6 * u + 1}
    effects, baseline = (
        table[table["from"] == table["from"][table["from"] <= s + 1e-9].max()]
        for table in (sheets["Coefficients"], sheets["Baseline"])
    )
    x = effects["term"].map(terms) * effects["times"].map(terms).fillna(1)
    relative = np.exp(x.to_numpy(float) @ effects.iloc[:, 3:].to_numpy())
    steps = np.diff(baseline.iloc[:, 2:].to_numpy(), axis=0, prepend=0)
    return by_cause(steps[(baseline["time"] > s) & (baseline["time"] <= t)] * relative)


def additive(reader, t):
    sheets, s, pace = reader.sheets, reader.s, reader.constant["pace"]

    def reading(row):
        name, memory = row["input"], row["memory"]
        if row["role"] == "time":
            return {"landmark": s / (s + pace), "followed": 1 - pace / (s - reader.entry + pace)}
        if row["role"] == "covariate":
            given = reader.number(name, reader.patient[name])
            known = {} if np.isnan(given) else {"covariate": given, "level": given == row["of"]}
            return known | {"missing": not known}
        if row["role"] == "events":
            times = reader.event_times(name)
            found = {"ever": len(times) > 0, "count": max(len(times), 1)}
            found["activity"] = np.log1p(np.exp((times - s) / memory).sum())
            return found | (
                {"recency": np.log1p(4 * (s - times[-1]) / memory)} if len(times) else {}
            )
        times, values = reader.marker(name, s)
        if not len(times):
            return {"unmeasured": 1, "frequency": 0}
        z = (values - reader.inputs["mean"][name]) / reader.inputs["sd"][name]
        a, wait = (times - times[-1]) / memory, s - times[-1]
        e, average = np.exp(a), np.average(z, weights=np.exp(a))
        return {
            "unmeasured": 0,
            "value": z[-1],
            "average": average,
            "recent": np.average(z, weights=np.exp(4 * a)),
            "slope": e * a @ (z - average) / (e @ a**2 - (e @ a) ** 2 / e.sum() + 1 / 9),
            "lowest": z.min(),
            "highest": z.max(),
            "frequency": np.log1p(e.sum() * np.exp(-wait / memory)),
            "staleness": np.log1p(wait / row["spacing"]),
        }

    terms, bends, scores = {"1": 1.0}, sheets["Bends"], sheets["Scores"].groupby("feature")
    for row in sheets["Features"].to_dict("records"):
        found, name = reading(row).get(row["reading"]), row["feature"]
        points = scores.get_group(name)
        terms[name] = (
            0 if found is None else np.interp(found * 1.0, points["reading"], points["score"])
        )
        terms |= {f"{name} {k}": np.interp(terms[name], bends["score"], bends[k]) for k in bends}
    reference, effects, fixes = sheets["Reference"], sheets["Coefficients"], sheets["Calibration"]
    ends, steps = reader.constant[["first", "last"]], []
    for start, end, lag in sheets["Pieces"].to_numpy():
        clock = np.interp([s + start, s + end], reference["time"], reference["share of events"])
        at = {
            "lag": lag,
            "clock": clock.mean(),
            "landmark": np.interp(s / (s + pace), ends, [0, 1]),
        }
        for wave, position, order, centre in sheets["Waves"].to_numpy():
            terms[wave] = np.sqrt(2) * np.cos(np.pi * order * at[position]) / order - centre
        x = effects["term"].astype(str).map(terms) * effects["times"].map(terms).fillna(1)
        eta = x.to_numpy(float) @ effects.iloc[:, 2:].to_numpy()
        level, gain = 0, 1
        for letter, position, k, *values in fixes.to_numpy():
            c = np.cos(np.pi * k * at[position]) / k if position in at else 1
            if letter == "g":
                c = np.sqrt(1 + (eta - k) ** 2) + (k * eta - 1 - k**2) / np.sqrt(1 + k**2)
            level += c * np.array(values) * (letter in "adg")
            gain += c * np.array(values) * (letter in "be")
        times = np.linspace(min(s + start, t), min(s + end, t), 200)
        spent = [np.interp(times, reference["time"], reference[k]) for k in reference.columns[2:]]
        steps.append(np.diff(spent).T * np.exp(level + eta * np.maximum(gain, 0)))
    return by_cause(np.vstack(steps))
