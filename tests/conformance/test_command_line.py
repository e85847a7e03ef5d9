"""The quoting of `--command` and of rerun commands, on each operating system."""

import shlex

import pytest

from orsf_ref_conformance import check, command_line, process
from orsf_ref_conformance.command_line import join_command, parse_command

WINDOWS_COMMANDS = [
    r"C:\tools\backend.exe --serve",
    r'"C:\Program Files\R\bin\Rscript.exe" conformance\adapters\aorsf.R',
    r"\\server\share\backend.exe --cache C:\Users\O'Neil\ --serve",
]


@pytest.fixture
def started_commands(monkeypatch):
    """Use the rules of Windows, and record each command instead of starting it."""
    commands = []

    def record_command(command, **options):
        commands.append(command)
        raise FileNotFoundError

    monkeypatch.setattr(command_line, "IS_WINDOWS", True)
    monkeypatch.setattr(process, "Popen", record_command)
    return commands


@pytest.mark.parametrize("command", WINDOWS_COMMANDS)
def test_check_on_windows_passes_command_unchanged(started_commands, command):
    check(command=command)
    assert started_commands == [command]


def test_rerun_on_windows_is_quoted_for_cmd(started_commands):
    (result,) = check(command=r'"C:\R&D\my tool.exe" --serve', only="draws/deal-7").results
    expected = r'orsf conformance --command """C:\R&D\my tool.exe"" --serve" --only draws/deal-7'
    assert result.rerun == expected
    assert expected in str(result)


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        (r"failures\trees-3-0.json", r"failures\trees-3-0.json"),
        (r"C:\my cases\a.json", r'"C:\my cases\a.json"'),
        ("C:\\my cases\\", r'"C:\my cases\\"'),
        (r"a\"b", r'"a\\""b"'),
        ("a&b", '"a&b"'),
        ("", '""'),
    ],
)
def test_join_command_on_windows_preserves_argument(monkeypatch, argument, expected):
    monkeypatch.setattr(command_line, "IS_WINDOWS", True)
    assert join_command([argument]) == expected


def test_join_command_on_posix_round_trips(monkeypatch):
    monkeypatch.setattr(command_line, "IS_WINDOWS", False)
    arguments = [*WINDOWS_COMMANDS, "my program", ""]
    assert parse_command(join_command(arguments)) == arguments
    assert join_command(arguments) == shlex.join(arguments)


@pytest.mark.parametrize("is_windows", [False, True])
def test_parse_command_with_blank_text_raises(monkeypatch, is_windows):
    monkeypatch.setattr(command_line, "IS_WINDOWS", is_windows)
    with pytest.raises(ValueError, match="command is empty"):
        parse_command(" ")
