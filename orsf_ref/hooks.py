"""The hooks through which a plugin registers solvers and backends.

A plugin is a module that is named by an entry point in the group `orsf_ref`. Its hooks run once,
when the registry is first used; none is called while trees grow.
"""

import logging
from collections.abc import Iterable

import pluggy

from orsf_ref.core import Backend, Solver

PROJECT = "orsf_ref"

hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)

_logged_templates: set[str] = set()


@hookspec
def orsf_solvers() -> Iterable[Solver]:  # type: ignore[empty-body]
    """Return the plugin's solvers, each with its default options."""


@hookspec
def orsf_backends() -> Iterable[Backend]:  # type: ignore[empty-body]
    """Return the plugin's backends."""


def log_once(template: str, *arguments: object) -> None:
    """Log a warning to the logger "orsf_ref", unless this process has logged `template` before.

    :meta private:
    """
    if template not in _logged_templates:
        _logged_templates.add(template)
        logging.getLogger(PROJECT).warning(f"{PROJECT}: {template}", *arguments)
