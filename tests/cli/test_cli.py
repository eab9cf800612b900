"""Habits of a good command."""

import os
import pty
import subprocess
import sys

import pytest
import typer

from codegen_diff import __version__
from codegen_diff.cli import flags
from codegen_diff.cli.app import application
from codegen_diff.report import files
from reports import case, report

COMMAND = [sys.executable, "-I", "-m", "codegen_diff"]


def run(*arguments, **env):
    return subprocess.run([*COMMAND, *arguments], env={**os.environ, **env}, capture_output=True, text=True)


def on_a_terminal(*arguments, **env):
    ours, theirs = pty.openpty()
    kept = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    with subprocess.Popen([*COMMAND, *arguments], env={**kept, "TERM": "xterm", **env}, stdout=theirs, stderr=theirs):
        os.close(theirs)
        seen = b""
        with pytest.raises(OSError, match="Input/output"):
            while True:
                seen += os.read(ours, 4096)
    os.close(ours)
    return seen.decode()


def test_version():
    assert run("--version").stdout == f"codegen-diff {__version__}\n"


def test_every_command_has_an_example():
    for command in application().registered_commands:
        assert f"codegen-diff {command.name or command.callback.__name__}" in command.epilog
    assert "codegen-diff compare v1.0 v1.1" in run("compare", "--help", COLUMNS="200").stdout


def test_completion_offers_values():
    words = {"COMP_WORDS": "codegen-diff compare --gpu h", "COMP_CWORD": "3"}
    assert run(_CODEGEN_DIFF_COMPLETE="complete_bash", **words).stdout.split() == ["h100", "h200"]


def test_colour_only_on_a_terminal_and_never_under_no_color(tmp_path):
    files.Output(tmp_path / "part").write(files.REPORT, files.encode(report(case("norm", status="changed"))))
    merge = ["merge", str(tmp_path / "part"), "--out", str(tmp_path / "out")]
    colours = ("\x1b[3", "\x1b[1;3", "\x1b[2;3")
    assert any(colour in on_a_terminal(*merge) for colour in colours)
    assert not any(colour in on_a_terminal(*merge, NO_COLOR="1") for colour in colours)
    assert "\x1b" not in run(*merge).stdout


@pytest.mark.parametrize("command", [["compare"], ["bisect", "v1"]])
@pytest.mark.parametrize(
    ("words", "expected"),
    [("", None), ("--fail-on never", ()), ("--fail-on worse --fail-on Checks,broken", ("broken", "checks", "worse"))],
)
def test_a_repeated_fail_on_adds_up(command, words, expected):
    name, *arguments = command
    context = typer.main.get_command(application()).commands[name].make_context(name, [*arguments, *words.split()])
    assert flags.options(context.params).overrides.get("fail_on") == expected


@pytest.mark.parametrize("unbuffered", [[], ["-u"]])
@pytest.mark.parametrize("arguments", [["--version"], ["merge", "part"]])
def test_a_closed_pipe_is_not_a_failed_gate(tmp_path, unbuffered, arguments):
    files.Output(tmp_path / "part").write(files.REPORT, files.encode(report(case("norm", status="changed"))))
    reader, writer = os.pipe()
    os.close(reader)
    command = [COMMAND[0], *unbuffered, *COMMAND[1:], *arguments]
    done = subprocess.run(command, cwd=tmp_path, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_full_disk_is_named_and_leaves_no_report(tmp_path):
    files.Output(tmp_path / "part").write(files.REPORT, files.encode(report(case("norm", status="changed"))))
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "report.html.partial").symlink_to("/dev/full")
    done = run("merge", str(tmp_path / "part"), "--out", str(tmp_path / "out"))
    assert (done.returncode, done.stderr.startswith("error: The disk is full")) == (2, True)
    assert not list((tmp_path / "out").glob("report.*"))
