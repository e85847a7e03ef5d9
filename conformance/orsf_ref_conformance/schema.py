"""The pydantic models that validate the protocol's messages."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, FiniteFloat, ValidationError, create_model

from orsf_ref.core import TreeArrays
from orsf_ref.core.trees import FLOAT_ARRAYS

PROTOCOL = 1

LEAF_WEIGHTS, LINEAR_TIME, SUBJECTS = "leaf_weights", "linear_time", "subjects"
COMPETING_RISKS, DELAYED_ENTRY = "competing_risks", "delayed_entry"
FEATURES = COMPETING_RISKS, DELAYED_ENTRY, LEAF_WEIGHTS, LINEAR_TIME, SUBJECTS
"""The optional features, which a program declares in its handshake."""

SOLVER_NAMES, REQUIRED_SOLVERS = ("fast", "cph", "random", "net"), ("fast", "random")

type Json = dict[str, Any]
type Operations = dict[str, Callable[[Json], Json]]
type List[Item] = Annotated[list[Item], Field(fail_fast=True)]
type Int32 = Annotated[int, Field(gt=-(2**31), lt=2**31)]

# An error quotes the field's description, which pydantic would ignore in a `type` statement.
IntegerList = Annotated[List[Int32], Field(description="whole numbers")]
IntegerTable = Annotated[List[List[Int32]], Field(description="whole numbers, in nested lists")]
FloatList = Annotated[List[float | None], Field(description="numbers not too large for a float")]


class Handshake(BaseModel):
    """The response to `hello`."""

    protocol: Literal[1]
    name: str
    draws: Literal["keyed", "own"]
    operations: List[str]
    features: List[str] | None = None
    solvers: List[str] | None = None


class Data(BaseModel):
    """The rows of a request."""

    x: List[List[FiniteFloat]] = Field(description="finite numbers, in a list for each row")
    time: List[FiniteFloat]
    event: List[bool] = Field(description="0 and 1 only")
    weight: List[Annotated[FiniteFloat, Field(ge=0)]]
    subject: List[Int32] | None = Field(None, description="whole numbers")
    entry: List[FiniteFloat] | None = None
    cause: List[Int32] | None = Field(None, description="whole numbers")
    n_causes: int = Field(0, ge=0, lt=2**31)


class LeafArrays(BaseModel):
    """The arrays of `trees` that belong to a feature."""

    leaf_weight: FloatList | None = None
    incidence: List[FloatList] | None = None
    first_member: IntegerList | None = None
    member_row: IntegerList | None = None
    member_count: IntegerList | None = None


class KeyedResponse(BaseModel):
    """What a program with the keyed draws adds to its trees."""

    significant: IntegerList


class ForeignForest(BaseModel):
    """The fields of a `grow` request and its response that an audit needs."""

    data: Json
    settings: Json
    solver: Json
    trees: Json
    counts: IntegerTable


_TYPES: Json = {"children": IntegerTable, **dict.fromkeys(FLOAT_ARRAYS, FloatList)}
Trees = create_model("Trees", **{key: _TYPES.get(key, IntegerList) for key in TreeArrays._fields})


def validate_message[Model: BaseModel](model: type[Model], message: object, name: str) -> Model:
    """Return `message` as a `model`, or raise a ValueError that locates the first error in it."""
    if not isinstance(message, dict):
        raise ValueError(f"{name} must be a JSON object.")
    try:
        return model.model_validate(message)
    except ValidationError as exception:
        errors = {".".join(map(str, error["loc"])): error for error in exception.errors()}
    if missing := sorted(path for path, error in errors.items() if error["type"] == "missing"):
        raise ValueError(f"{name} needs {', '.join(missing)}.")
    path, error = next(iter(errors.items()))
    field = model.model_fields.get(field_name := str(error["loc"][0]))
    rule = f"; {field_name} must hold {field.description}" if field and field.description else ""
    problem = f"{error['msg']}, got {error['input']!r:.80}"
    raise ValueError(f"{name} is malformed at {path}: {problem}{rule}.")
