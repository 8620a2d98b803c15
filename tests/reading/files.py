from io import BytesIO
from textwrap import dedent

from dynpred_core.reading import Upload, read_cohort
from dynpred_core.reading.answers import merged


def upload(content, name="cohort.csv"):
    file = BytesIO(dedent(content).lstrip("\n").encode() if isinstance(content, str) else content)
    file.name = name
    return file


def read(*texts, layout=None, **answers):
    """Texts are files; a pair is a name and its text."""
    named = [each if isinstance(each, tuple) else (f"t{k}", each) for k, each in enumerate(texts)]
    files = [upload(text, name if "." in name else f"{name}.csv") for name, text in named]
    return read_cohort(*files, layout=layout, **answers)


def likeliest(*files, model=None, **answers):
    """The cohort after the first answer to every question, and those questions."""
    files, asked = Upload(*files, model=model), []
    while (layout := files.layout(**answers, effects=False)).questions:
        asked += layout.questions
        assert len(asked) < 20, asked[-1]
        for question in layout.questions:
            answers = merged(answers, {question.keyword: question.options[0].answer})
    return files.cohort(layout), asked


def rows(table):
    return [
        tuple(None if v != v else round(v, 6) if isinstance(v, float) else v for v in row)
        for row in table.itertuples(index=False)
    ]


def repairs(cohort):
    return {each.what: len(each.rows) for each in cohort.repairs}
