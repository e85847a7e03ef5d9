"""Registered solvers or backends by name, and the rule for a name that is registered twice."""

import warnings
from dataclasses import dataclass, field

from orsf_ref.core import Backend, Solver

OUR_DISTRIBUTION = "orsf-ref"


@dataclass(frozen=True)
class Owner:
    """The distribution that a plugin comes from."""

    distribution: str
    version: str

    @property
    def is_built_in(self) -> bool:
        """Whether the distribution is orsf-ref itself."""
        return self.distribution == OUR_DISTRIBUTION

    def __str__(self) -> str:
        return f"{self.distribution} {self.version}"


@dataclass(frozen=True)
class Entry[Item: (Solver, Backend)]:
    """A solver or a backend, and the distribution that registered it."""

    item: Item
    owner: Owner


@dataclass(frozen=True)
class LoadFailure:
    """A plugin that could not be loaded."""

    plugin: str
    owner: Owner
    reason: str

    def __str__(self) -> str:
        return f"plugin {self.plugin!r} of {self.owner} failed to load: {self.reason}"


@dataclass
class Catalogue[Item: (Solver, Backend)]:
    """The solvers, or the backends, by name. A built-in is the first entry of its name."""

    kind: str
    failures: list[LoadFailure]
    entries: dict[str, list[Entry[Item]]] = field(default_factory=dict)

    def add_item(self, item: Item, owner: Owner) -> None:
        """Register `item`, after any other of the same name."""
        self.entries.setdefault(item.name, []).append(Entry(item, owner))

    def get_built_in(self, name: str) -> Item | None:
        """Return the built-in called `name`, or None if its plugin failed to load."""
        entries = self.entries.get(name, [])
        return next((entry.item for entry in entries if entry.owner.is_built_in), None)

    def describe_name_conflict(self, name: str) -> str | None:
        """Return a message if `name` is registered more than once."""
        first, *others = self.entries[name]
        if not others:
            return None
        owners = " and by ".join(str(entry.owner) for entry in self.entries[name])
        selected = "the built-in" if first.owner.is_built_in else "none of them"
        return (
            f"The {self.kind} name {name!r} is registered by {owners}. It selects {selected}: "
            "rename or uninstall a plugin, or pass the object itself."
        )

    def __getitem__(self, name: str) -> Item:
        if name not in self.entries:
            choices = ", ".join(map(repr, self.entries))
            failures = "".join(f" The {failure}." for failure in self.failures)
            raise ValueError(f"Unknown {self.kind} {name!r}. The choices are {choices}.{failures}")
        first = self.entries[name][0]
        if conflict := self.describe_name_conflict(name):
            if not first.owner.is_built_in:
                raise ValueError(conflict)
            warnings.warn(conflict, stacklevel=2)
        return first.item
