from io import BytesIO
from textwrap import dedent

from dynpred_core.reading import read_cohort


def upload(content, name="cohort.csv"):
    file = BytesIO(dedent(content).lstrip("\n").encode() if isinstance(content, str) else content)
    file.name = name
    return file


def read(*texts, layout=None, **answers):
    """Texts are files; a pair is a name and its text."""
    named = [each if isinstance(each, tuple) else (f"t{k}", each) for k, each in enumerate(texts)]
    files = [upload(text, name if "." in name else f"{name}.csv") for name, text in named]
    return read_cohort(*files, layout=layout, **answers)


def rows(table):
    return [
        tuple(None if v != v else round(v, 6) if isinstance(v, float) else v for v in row)
        for row in table.itertuples(index=False)
    ]


def repairs(cohort):
    return {each.what: len(each.rows) for each in cohort.repairs}
