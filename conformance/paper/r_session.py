"""R processes that run the functions of peers.R, or of another script that defines `PEERS`."""

import atexit
import json
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from paper.result_store import MissingSoftwareError
from paper.tasks import SurvivalTarget

PEERS_SCRIPT = Path(__file__).with_name("peers.R")


def call_r(
    name: str, X: pd.DataFrame, y: SurvivalTarget, script: Path = PEERS_SCRIPT, **arguments: object
) -> dict[str, Any]:
    """Call a function of `script`. Rows of `X` beyond those of `y` are the test rows.

    Only numbers reach R: columns are renamed, and categories become their codes.
    """
    categories = {str(column): X[column].cat for column in X.select_dtypes("category")}
    codes = X.assign(**{column: values.codes for column, values in categories.items()})
    request = {
        "name": name,
        "time": y["time"].tolist(),
        "status": y["event"].astype(int).tolist(),
        "unordered": [c in categories and not categories[c].ordered for c in X.columns],
        "ordered": [c in categories and categories[c].ordered for c in X.columns],
        "arguments": arguments,
    }
    with tempfile.TemporaryDirectory() as directory:
        codes.to_numpy(dtype=float).tofile(Path(directory, "x"))
        Path(directory, "request.json").write_text(json.dumps(request))
        _send_request(script, directory)
        response: dict[str, Any] = json.loads(Path(directory, "response.json").read_text("utf-8"))
    if "missing" in response:
        raise MissingSoftwareError(f"The R package {response['missing']} is not installed.")
    if "error" in response:
        raise RuntimeError(response["error"])
    return response


def _send_request(script: Path, directory: str) -> None:
    process = _get_process(script)
    print(directory, file=process.stdin, flush=True)
    if "done\n" not in process.stdout:  # This reads up to that line, or until R exits.
        _get_process.cache_clear()
        raise RuntimeError("R exited. It needs the packages jsonlite and survival.")


@cache
def _get_process(script: Path) -> Any:
    if not shutil.which("Rscript"):
        raise MissingSoftwareError("Rscript is not on the PATH.")
    command = ["Rscript", str(Path(__file__).with_name("serve.R")), str(script)]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    atexit.register(process.communicate)
    return process
