"""The manual's examples run, its links lead somewhere, and it names the whole interface."""

import re
import shlex
from dataclasses import fields
from pathlib import Path

import pytest

import dynpred_core as dp
from dynpred_core.cli import main, program
from dynpred_core.models.registry import model_classes
from tests.models import cohorts

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=name)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_the_readers_files()
    names = {}
    for block in blocks(page, "python"):
        exec(compile(block, name(page), "exec"), names)
    assert "dp" in names


def write_the_readers_files():
    """The files that the examples take a reader to have."""
    patients, visits, _ = cohorts.tables(20)
    in_years = patients.rename(columns={"time": "time (years)"})
    in_years.assign(status=patients["status"].clip(0, 1)).to_excel("patients.xlsx", index=False)
    visits.to_csv("labs.csv", index=False)
    for name in ("trial.csv", "trial-april.csv"):
        patients.assign(status=1 + (patients["status"] > 0)).to_csv(name, index=False)


def test_command_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in "".join(blocks(ROOT / "docs/command.md", "sh")).splitlines():
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line)[1:])
        assert stop.value.code == 0, line


def test_links_lead_to_files_and_headings():
    broken = []
    for page in PAGES:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{name(page)}: {path}#{anchor}")
    assert not broken


def test_the_code_cites_only_pages_that_exist():
    source = "".join(path.read_text() for path in (ROOT / "dynpred_core").rglob("*.py"))
    cited = set(re.findall(r"docs/[\w/-]+\.md", source))
    assert cited
    assert not [page for page in cited if not (ROOT / page).exists()]


def test_the_manual_cites_only_code_that_exists():
    manual = "".join(page.read_text() for page in (ROOT / "docs").rglob("*.md"))
    cited = set(re.findall(r"`([\w/]+\.py)`", manual))
    cited |= {f"benchmarks/{name}.py" for name in re.findall(r"-m benchmarks\.(\w+)", manual)}
    folders = ("dynpred_core", "benchmarks", "pages", "tests")
    files = [ROOT / "app.py", *(path for each in folders for path in (ROOT / each).rglob("*.py"))]
    assert cited
    assert not [name for name in cited if not any(path.match(name) for path in files)]


def test_the_reference_pages_show_every_name_option_and_command():
    python, command = ((ROOT / "docs" / page).read_text() for page in ("python.md", "command.md"))
    names = [f"dp.{name}" for name in dp.__all__ if name != "__version__"]
    for kind in model_classes():
        names += [f"`{kind.about.kind}`", *(f"`{each.name}" for each in fields(kind.options_type))]
    assert not [name for name in names if name not in python]
    commands = [each.callback.__name__ for each in program.registered_commands]
    assert not [name for name in commands if f"`{name}" not in command]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
