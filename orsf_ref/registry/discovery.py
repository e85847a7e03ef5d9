"""Load the installed plugins, and validate what they register.

pluggy's entry-point loader stops at the first plugin that fails to import, and does not report a
name that is registered twice. So each entry point is loaded separately here.
"""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.metadata import Distribution, EntryPoint, entry_points
from itertools import chain
from typing import Any

import pluggy

from orsf_ref import hooks
from orsf_ref.core import Backend, Solver
from orsf_ref.core.options import require_choice, require_integer
from orsf_ref.registry.catalogue import Catalogue, LoadFailure, Owner


class Registry:
    """The solvers and backends that some entry points register."""

    def __init__(self, plugins: Iterable[EntryPoint]) -> None:
        self.failures: list[LoadFailure] = []
        self.solvers: Catalogue[Solver] = Catalogue("solver", self.failures)
        self.backends: Catalogue[Backend] = Catalogue("backend", self.failures)
        for plugin in sorted(plugins, key=_get_load_order):
            owner = _read_owner(plugin.dist)
            try:
                self._load_plugin(plugin, owner)
            except (Exception, SystemExit) as error:
                reason = f"{type(error).__name__}: {error}"
                self.failures.append(LoadFailure(plugin.name, owner, reason))

    def _load_plugin(self, plugin: EntryPoint, owner: Owner) -> None:
        """Register all of the plugin's items, or none if any is invalid."""
        manager = pluggy.PluginManager(hooks.PROJECT)
        manager.add_hookspecs(hooks)
        manager.register(plugin.load())
        manager.check_pending()
        solvers = [require_protocol(item, Solver) for item in chain(*manager.hook.orsf_solvers())]
        backends = [
            require_protocol(item, Backend) for item in chain(*manager.hook.orsf_backends())
        ]
        if any(backend.name == "auto" for backend in backends):
            raise ValueError("the backend name 'auto' is reserved")
        if not solvers and not backends:
            raise TypeError("it registers nothing; is its hook marked with @hookimpl?")
        for solver in solvers:
            self.solvers.add_item(solver, owner)
        for backend in backends:
            self.backends.add_item(backend, owner)


@cache
def get_registry() -> Registry:
    """Return the registry of the installed plugins."""
    return Registry(entry_points(group=hooks.PROJECT))


def require_protocol(item: Any, protocol: type) -> Any:
    """Return `item` if it implements `protocol`. Otherwise raise an error that names the cause."""
    if isinstance(item, type):
        raise TypeError(f"Expected an object, not a class: write {item.__name__}().")
    members = (name for name in vars(protocol) if not name.startswith("_"))
    if missing := [name for name in members if not hasattr(item, name)]:
        hint = " Wrap a plain function with @node_solver." if callable(item) else ""
        raise TypeError(f"{item!r} is not a {protocol.__name__}: it lacks {missing}.{hint}")
    if not isinstance(item.name, str):
        raise TypeError(f"The name of {item!r} must be a string.")
    if protocol is Solver:
        require_choice(f"gives_p_values of {item.name!r}", item.gives_p_values, [False, True])
        require_integer(f"events_per_column of {item.name!r}", item.events_per_column, 0)
    return item


@cache
def _read_owner(distribution: Distribution | None) -> Owner:
    metadata = {}
    with suppress(FileNotFoundError):  # An incomplete installation may have no metadata.
        metadata = distribution.metadata.json if distribution else {}
    return Owner(str(metadata.get("name", "unknown")), str(metadata.get("version", "?")))


def _get_load_order(plugin: EntryPoint) -> tuple[bool, str, str]:
    """Return a sort key that puts the built-in plugins first."""
    owner = _read_owner(plugin.dist)
    return not owner.is_built_in, owner.distribution, plugin.name
