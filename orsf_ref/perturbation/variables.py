"""Validate the forest and the variables that a user passes."""

from collections.abc import Iterable
from contextlib import suppress
from numbers import Integral

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from orsf_ref.base import BaseForest
from orsf_ref.utils.text import format_list
from orsf_ref.utils.unwrap import split_model

type Model = BaseEstimator
"""A forest, or a pipeline or a fitted search that ends in one."""

type Variable = str | int
"""A column of `X`, by name or by position."""


def require_forest(forest: object, fitted: bool = True) -> None:
    """Raise `TypeError` unless `forest` is a forest; if `fitted`, require that it is fitted too."""
    if not isinstance(forest, BaseForest):
        expected = "a fitted forest" if fitted else "a forest"
        message = f"Expected {expected} of orsf_ref; got {type(forest).__name__}."
        if split_model(forest)[1] is not forest:
            message += " Pass the forest inside it, with the X that the forest receives."
        raise TypeError(message)
    if fitted:
        check_is_fitted(forest)


def find_forest(model: Model, fitted: bool = True) -> BaseForest:
    """Return the forest that `model` is or ends in. If `fitted`, require that it is fitted."""
    forest: BaseForest = split_model(model)[1]
    if forest is not model or hasattr(forest, "refit"):  # A pipeline or a search.
        check_is_fitted(forest)
    require_forest(forest, fitted)
    return forest


def get_variable_names(model: Model) -> tuple[str, ...]:
    """Return the names of the columns that the forest of `model` receives."""
    (transformers, forest), names = split_model(model), None
    if transformers and not forest.encoding_.has_names:
        with suppress(AttributeError):  # A transformer need not name its output.
            for transformer in transformers:
                names = transformer.get_feature_names_out(names)
            return tuple(map(str, names if names is not None else ()))
    return tuple(forest.encoding_.names)


def find_variables(names: tuple[str, ...], variables: Variable | Iterable[Variable]) -> list[int]:
    """Return the indices of one or more distinct columns, among those with the given `names`.

    >>> find_variables(("age", "sex"), ["sex", 0]), find_variables(("age", "sex"), "sex")
    ([1, 0], [1])
    """
    if isinstance(variables, str) or not isinstance(variables, Iterable):
        variables = [variables]
    requested = list(variables)
    indices = [_find_variable(names, variable) for variable in requested]
    if not indices or len(set(indices)) < len(indices):
        raise ValueError(
            f"Specify at least one variable, without duplicates; got [{format_list(requested)}]."
        )
    return indices


def _find_variable(names: tuple[str, ...], variable: object) -> int:
    name = variable if isinstance(variable, str) else str(variable)
    is_integer = isinstance(variable, Integral) and not isinstance(variable, bool)
    if is_integer and 0 <= (index := int(name)) < len(names):
        if name in names and names[index] != name:
            raise ValueError(
                f"The variable {index} is ambiguous: pass {name!r} for the column of that name, "
                f"or {names[index]!r} for the column at that position."
            )
        return index
    if (is_integer or isinstance(variable, str)) and name in names:
        return names.index(name)
    raise ValueError(f"The forest has no variable {variable!r}. It has {format_list(names)}.")
