"""The result of an audit."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Violation:
    """A clause of the specification that a forest violates, and where."""

    clause: str
    reason: str
    tree: int | None = None
    """The tree's index in the forest; None if the violation is not in one tree."""
    path: str = ""
    """The node's path from the root, such as "LR"."""
    field: str | None = None
    """An incorrect field outside the trees, such as a parameter. The clause is then "model"."""

    def __str__(self) -> str:
        if self.field:
            return f"The model's {self.field} is incorrect: {self.reason}."
        node = f"Node {self.path}" if self.path else "The root"
        location = "The forest" if self.tree is None else f"{node} of tree {self.tree}"
        return f"{location} breaks clause {self.clause} of the specification: {self.reason}."


@dataclass(frozen=True)
class AuditReport:
    """The number of nodes that were recomputed, and the violations among them."""

    n_trees: int
    n_splits: int
    n_leaves: int
    faults: tuple[Violation, ...]
    """Only the first violation, unless all were requested."""
    unchecked: tuple[str, ...] = ()
    """What cannot be recomputed for this kind of forest."""

    @property
    def passed(self) -> bool:
        """Whether there is no violation."""
        return not self.faults

    def concatenate(self, later: AuditReport) -> AuditReport:
        """Append the report on the forest's next trees, whose tree indices start at 0."""
        shifted = (
            replace(v, tree=None if v.tree is None else self.n_trees + v.tree) for v in later.faults
        )
        return AuditReport(
            self.n_trees + later.n_trees,
            self.n_splits + later.n_splits,
            self.n_leaves + later.n_leaves,
            (*self.faults, *shifted),
            self.unchecked,
        )

    def __str__(self) -> str:
        size = f"{self.n_splits:,} splits and {self.n_leaves:,} leaves in {self.n_trees:,} trees"
        if self.passed:
            lines = [f"Audit passed: recomputed {size}."]
        else:
            progress = f" after {size}" if self.n_trees else ""
            lines = [f"Audit failed{progress}.", str(self.faults[0])]
        return "\n".join([*lines, *(f"Not checked: {item}." for item in self.unchecked)])
