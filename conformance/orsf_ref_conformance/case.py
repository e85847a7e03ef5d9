"""Cases, their files, and the expansion of their requests."""

import json
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from orsf_ref.core import Settings
from orsf_ref.core.settings import DEFAULT_MIN_STATISTIC
from orsf_ref_conformance import schema
from orsf_ref_conformance.messages import write_table
from orsf_ref_conformance.schema import Json, validate_message
from orsf_ref_conformance.synthetic import SyntheticForest
from orsf_ref_conformance.synthetic import generate as generate

CASES_DIRECTORY = Path(__file__).with_name("cases")
TIERS = ("draws", "kernels", "solvers", "split", "tree", "forest", "limits")

FEATURE_BY_FIELD = {
    "cause": schema.COMPETING_RISKS,
    "incidence": schema.COMPETING_RISKS,
    "entry": schema.DELAYED_ENTRY,
    "leaf_weight": schema.LEAF_WEIGHTS,
    "subject": schema.SUBJECTS,
}


@dataclass(frozen=True)
class Case:
    """A request, and the expected values of its response."""

    id: str
    """The tier, a slash, and a name."""
    clause: str
    comment: str
    source: str
    """Where the expected values come from."""
    keyed: bool
    """Whether the expected values depend on the keyed draws."""
    tolerance: Annotated[dict[Literal["absolute", "relative"], float], Field(min_length=2)]
    """A number may differ by `absolute` + `relative` * |expected|."""
    request: Json
    expected: Annotated[Json, Field(min_length=1)]
    features: tuple[str, ...] = ()
    """The features that a program must declare to be given this case."""
    previous: Json | None = None
    """A request to send first, whose response is ignored."""


class _CaseFile(BaseModel, extra="forbid"):
    format: Literal[1]
    cases: list[Case]


def read_cases(path: Path) -> list[Case]:
    """Read a file of cases. Reject one that cannot run, so that the program is not blamed."""
    try:
        cases = validate_message(_CaseFile, json.loads(path.read_bytes()), "it").cases
        requests = {case.id: case.request for case in cases}
        if path.parent != CASES_DIRECTORY:  # The stored descriptions take seconds to expand.
            requests = {case.id: expand_request(case.request) for case in cases}
        if invalid_ids := [case_id for case_id in requests if "op" not in requests[case_id]]:
            raise ValueError(f"the request of {invalid_ids[0]} has no op")
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a file of cases: {error!r}") from error
    return cases


def write_cases(path: Path, cases: Iterable[Case]) -> None:
    """Write a file of cases, one per line."""
    records = ({key: v for key, v in asdict(case).items() if v not in ((), None)} for case in cases)
    lines = ",\n".join(json.dumps(record, separators=(",", ":")) for record in records)
    path.write_text(f'{{"format":1,"cases":[\n{lines}\n]}}\n', encoding="utf-8")


@cache
def load_stored_cases() -> tuple[Case, ...]:
    """Return the cases that ship with the suite, in the order of `TIERS`."""
    return tuple(case for tier in TIERS for case in read_cases(CASES_DIRECTORY / f"{tier}.json"))


def expand_request(request: Json) -> Json:
    """Return `request` as the program receives it, with generated data and defaults filled in."""
    if "generate" in request:
        fields = {name: value for name, value in request.items() if name != "generate"}
        return {**fields, **SyntheticForest(**request["generate"]).create_request()}
    if "data" not in request:
        return request
    data = request["data"]
    if "generate" in data:
        data = write_table(generate(**data["generate"]))
    data = {"weight": [1.0] * len(data["time"]), **data}
    if "settings" not in request:
        return {**request, "data": data}
    rule = request["settings"].get("split_rule", Settings.split_rule)
    defaults = {
        "max_features": math.ceil(math.sqrt(len(data["x"][0]))),
        "max_samples": count_subjects(data),
        "min_split_statistic": DEFAULT_MIN_STATISTIC.get(rule),
    }
    settings = asdict(Settings(**{**defaults, **request["settings"]}))
    tree_defaults = {"seed": "0", "first_tree": 0, "n_trees": 1}
    return {**tree_defaults, **request, "data": data, "settings": settings}


def count_subjects(data: Json) -> int:
    """Return the number of subjects in `data` that have a row of positive weight."""
    labels = data.get("subject") or range(len(data["weight"]))
    return len({label for label, weight in zip(labels, data["weight"], strict=False) if weight > 0})


def find_features(request: Json) -> tuple[str, ...]:
    """Return the features whose fields are in an expanded `request`."""
    fields = FEATURE_BY_FIELD.keys() & {*request.get("data", ()), *request.get("trees", ())}
    return tuple(sorted({FEATURE_BY_FIELD[field] for field in fields}))
