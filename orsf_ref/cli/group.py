"""The command group, which prints each error or warning as one line on standard error."""

import gc
import re
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from orsf_ref.cli.standard_streams import check_stream_writes
from orsf_ref.utils.errors import Hint, InputError
from orsf_ref.utils.text import escape_control_characters

HINTS = {
    Hint.EXTRAPOLATE: "Pass --extrapolate to hold their last value.",
    Hint.LEAVE_ROWS_OUT_OF_BAG: "Fit without --no-bootstrap, or with a smaller --max-samples.",
    Hint.USE_AUTO_BACKEND: "Use --backend auto, which then grows with NumPy.",
    Hint.USE_OTHER_IMPORTANCE: "Use another --method, or fit with --solver fast or cph.",
    Hint.PASS_TRAINING_DATA: "Pass the file that it was fitted to.",
    Hint.MARK_EVENTS: "Use --event-value to specify what marks an event.",
    Hint.CONVERT_DATES: "Exclude it with --drop, or convert it to a number, such as age at entry.",
    Hint.GROUP_CATEGORIES: "Exclude it with --drop, or group its categories.",
    Hint.UNKNOWN_CATEGORIES: (
        "Recode them, pass them to --missing, or pass --unknown-categories missing."
    ),
    Hint.IMPUTE_MISSING: "Fill them in, or fit without --no-impute.",
    Hint.PASS_GROUPS: "If rows belong to the same subject, fit with --id and the subject's column.",
    Hint.PASS_SCORED_GROUPS: "Name the subject's column, even if each row is a different subject.",
    Hint.OVERWRITE: "Choose another name, or pass --force to replace it.",
    Hint.ALLOW_LEAKS: (
        "Exclude it with --drop. If it is known at the start of follow-up, pass --no-check-leaks."
    ),
    Hint.ALLOW_VALUES: (
        "Correct the values, or pass a code to --missing. If they are intended, pass "
        "--no-check-ranges."
    ),
}
"""The command line's wording of each hint."""

_OPTIONS = {"cause": "--cause", "given_survival_to": "--given-survival-to", "groups": "--id"}
"""The options for the library's parameters, where a command has none of the same name."""
_PARAMETER_IN_TEXT = re.compile(
    r"(?<!')\bgiven_survival_to\b|(?:(?<= in )|(?<=[Pp]ass )|(?<= with ))groups\b"
)


class Group(click.Group):
    """Prints the library's errors and warnings without a traceback."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run as the main program, with less garbage collection.

        The imports create many objects that live until exit. Scanning them, on creation and again
        at exit, takes a quarter of a short command's time.
        """
        gc.set_threshold(100_000)
        try:
            with check_stream_writes():
                return super().__call__(*args, **kwargs)
        finally:
            gc.freeze()

    def invoke(self, ctx: click.Context) -> Any:
        """Run the subcommand."""
        shown: set[str] = set()

        def show_warning_once(message: Warning | str, *args: object, **kwargs: object) -> None:
            if (text := _join_lines(str(message))) not in shown:
                shown.add(text)
                click.echo(f"Warning: {text}", err=True)

        with warnings.catch_warnings(), _exit_on_signals():
            warnings.simplefilter("always", UserWarning)
            warnings.showwarning = show_warning_once
            try:
                return super().invoke(ctx)
            except BrokenPipeError:
                raise  # click exits without a message.
            except KeyboardInterrupt:
                click.echo("Interrupted.", err=True)
                ctx.exit(130)
            except click.UsageError as error:
                without_usage = click.ClickException(_join_lines(error.format_message()))
                without_usage.exit_code = error.exit_code  # type: ignore[misc]
                raise without_usage from None
            except (ValueError, OSError, ImportError, MemoryError) as error:
                command = self.commands.get(ctx.invoked_subcommand or "", self)
                raise click.ClickException(_join_lines(format_error(error, command))) from None


def format_error(error: Exception, command: click.Command) -> str:
    """Return the message of `error`, with the options of `command` in place of parameters."""
    message = str(error)
    if isinstance(error, InputError):
        options = _OPTIONS | {str(p.name): max(p.opts, key=len) for p in command.params}
        name = options.get(error.parameter or "", error.parameter)
        message = error.format_message(name, HINTS[error.hint] if error.hint else None)
    if isinstance(error, MemoryError):
        return "There is not enough memory. Try fewer trees, rows or times."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return _PARAMETER_IN_TEXT.sub(lambda match: _OPTIONS[match[0]], message)


def _join_lines(message: str) -> str:
    return escape_control_characters(" ".join(line.strip() for line in message.splitlines()))


@contextmanager
def _exit_on_signals() -> Iterator[None]:
    """Raise `SystemExit` on SIGTERM or SIGHUP, so that temporary files are removed."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    handled = [
        number
        for number in signal.Signals
        if number.name in ("SIGTERM", "SIGHUP")
        and is_main_thread
        and signal.getsignal(number) is signal.SIG_DFL  # Under nohup, SIGHUP stays ignored.
    ]
    for number in handled:
        signal.signal(number, lambda received, frame: sys.exit(128 + received))
    try:
        yield
    finally:
        for number in handled:
            signal.signal(number, signal.SIG_DFL)
