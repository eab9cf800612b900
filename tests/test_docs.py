"""The manual's examples are real, and its tables name all that there is."""

import json
import re
import shlex
from pathlib import Path

import msgspec
import pytest
import typer

from codegen_diff import settings
from codegen_diff.cli.app import application
from codegen_diff.report.schema import Report
from codegen_diff.settings.registry import Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = typer.main.get_command(application()).commands


def examples(language):
    fence = re.compile(rf"^```(?:{language})\n(.*?)^```", re.MULTILINE | re.DOTALL)
    return [(page, text) for page in PAGES for text in fence.findall(page.read_text())]


def test_the_json_schema_is_that_of_the_report():
    """To renew the file, run this module as a script."""
    assert (ROOT / "docs/report.schema.json").read_text() == json_schema()


def test_the_example_report_opens():
    (text,) = [text for page, text in examples("json") if page.name == "report.md"]
    assert msgspec.json.decode(text, type=Report).cases[0].findings[0].line == 12


def test_example_settings_load(tmp_path):
    for _, text in examples("toml"):
        (tmp_path / settings.FILE).write_text(text)
        assert settings.load(tmp_path, "head") != Settings()


def test_example_commands_parse():
    lines = [line for _, text in examples("sh|console") for line in text.replace("\\\n", " ").splitlines()]
    commands = [
        shlex.split(found[1], comments=True) for line in lines if (found := re.match(r"codegen-diff ([a-z].*)", line))
    ]
    assert len(commands) > 5
    for name, *arguments in commands:
        COMMANDS[name].make_context(name, arguments)


def test_every_command_flag_and_setting_is_documented():
    page = (ROOT / "docs/settings.md").read_text()
    flags = {flag for command in COMMANDS.values() for param in command.params for flag in param.opts if flag[0] == "-"}
    names = [*COMMANDS, *flags, *Settings.__struct_encode_fields__]
    assert [name for name in names if not re.search(rf"`{name}[ `]", page)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```|`[^`\n]*`", "", page.read_text())
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.compiler
def test_example_fixtures_and_the_starter_pass_their_assertions(project):
    files = [text for _, text in examples("python") if "import fixture" in text]
    project.commit({f"fixtures/example{number}.py": text for number, text in enumerate(files)})

    first = project.run("init")
    starter = project.root / "fixtures/starter.py"
    starter.write_text(starter.read_text() + "# mine\n")
    second = project.run("init")
    run = project.run("check")

    assert "Wrote fixtures/starter.py" in first.stdout
    assert (project.root / ".github/workflows/codegen-diff.yml").exists()
    assert second.stdout.count("Kept the existing") == 5
    assert starter.read_text().endswith("# mine\n")
    assert len(files) > 2
    assert run.status == 0, run.stdout + run.stderr


def json_schema():
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(Report)}
    return json.dumps(schema, indent=1) + "\n"


if __name__ == "__main__":
    (ROOT / "docs/report.schema.json").write_text(json_schema())
