"""The manual's links lead somewhere, and its commands and code work."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from app.cli import COMMANDS, main
from app.engine.detect.findings import Cause
from app.manual.pages import anchor_of

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
# These need a server, or never end. Other tests run them, on servers of their own.
ONLY_PARSED = re.compile(r"^(serve|worker|listen)\b|--broker|--scheduler")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    script = "".join(blocks(page, "sh")).replace("\\\n", " ")
    found = re.findall(r"^(?:clearcohort|\./run) (\w.*)", script, re.MULTILINE)
    return [line for line in found if not line.startswith("test")]


def parse(arguments):
    command, context = main, main.make_context("clearcohort", ["--help"], resilient_parsing=True)
    while hasattr(command, "get_command"):
        command = command.get_command(context, arguments.pop(0))
    command.make_context("clearcohort", arguments)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Holds the files that the manual speaks of."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CLEARCOHORT_DATA_DIR", str(tmp_path / "data"))
    Path("patients.csv").write_bytes(CliRunner().invoke(main, ["example"]).stdout_bytes)
    Path("register.csv").write_text(
        "age,sex,smoker,diabetes,bp_treatment,statin,systolic,bmi,cholesterol,hdl,egfr\n"
        "55,male,no,no,no,no,130,27,200,50,90\n"
    )
    Path("backup-passphrase").write_text("walnut harbour evening lantern\n")
    pd.read_csv("patients.csv").to_excel("patients.xlsx", index=False)
    CliRunner().invoke(main, ["user", "add", "first", "--role", "admin"])
    return tmp_path


@pytest.mark.parametrize("page", [*filter(commands, PAGES)], ids=lambda page: page.name)
def test_the_commands_work(page, folder):
    for line in commands(page):
        words, _, output = line.replace("$(date +%F)", "2027-01-04").partition(" > ")
        arguments = shlex.split(words, comments=True)
        for at, word in enumerate(arguments):
            if word.startswith("/"):
                arguments[at] = str(folder / Path(word).name)
        if ONLY_PARSED.search(line):
            parse(arguments)
            continue
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == 0, f"{line}\n{result.stderr}"
        if output:
            Path(output).write_bytes(result.stdout_bytes)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_code_runs(page, folder):
    for code in blocks(page, "python"):
        exec(compile(code, page.name, "exec"), {})


@each_page
def test_every_link_leads_to_a_page_and_a_heading(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert heading in map(anchor_of, titles)


def test_every_command_and_cause_is_documented_and_every_command_has_an_example():
    reference = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    assert not [name for name in (*COMMANDS, *Cause) if f"`{name}" not in reference]
    for name in COMMANDS:
        assert f"  clearcohort {name}" in CliRunner().invoke(main, [name, "--help"]).output
