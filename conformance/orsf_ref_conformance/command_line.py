"""Command lines, by the quoting rules of the operating system."""

import re
import shlex
import sys
from collections.abc import Iterable

IS_WINDOWS = sys.platform == "win32"


def parse_command(command: str) -> str | list[str]:
    """Return `command` as Popen takes it: unchanged on Windows, whose programs split it."""
    if not command.strip():
        raise ValueError("The command is empty.")
    return command.strip() if IS_WINDOWS else shlex.split(command)


def join_command(arguments: Iterable[str]) -> str:
    """Return the command line for a POSIX shell or, on Windows, for cmd.exe."""
    return " ".join(map(_quote_for_windows if IS_WINDOWS else shlex.quote, arguments))


def _quote_for_windows(argument: str) -> str:
    r"""Escape a quote as "": after \", as in list2cmdline, cmd.exe would interpret & and |."""
    if re.fullmatch(r"[\w\\/:.-]+", argument):
        return argument
    return '"' + re.sub(r'(\\*)("|\Z)', r"\1\1\2\2", argument) + '"'
