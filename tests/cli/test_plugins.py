"""`orsf plugins`."""

import re
import subprocess
import sys

from click.testing import CliRunner

from orsf_ref.cli import main
from tests.plugin_directories import backend_plugin, plugins_installed, solver_plugin


def run_plugins_command(**sources):
    with plugins_installed(**sources):
        result = CliRunner().invoke(main, ["plugins"], catch_exceptions=False)
    assert result.exit_code == 0
    return re.sub(" +", " ", result.output)


def test_plugins_with_valid_plugins_lists_owners_and_capabilities():
    text = run_plugins_command(
        acme=solver_plugin("ones"), gpu=backend_plugin("gpu", "unavailable = 'is off'")
    )
    assert "ones acme 1.2 no p-values; options coefficient=1.0\n" in text
    assert re.search(r"fast orsf-ref \S+ p-values; 3 events per column; options ties='efron'", text)
    assert re.search(r"numpy orsf-ref \S+ grows with fast, .*ones; parallel on processes", text)
    assert re.search(r"numba orsf-ref \S+ grows with fast, (?!.*ones).*on threads", text)
    assert "gpu gpu 1.2 unavailable: it is off" in text
    assert "Problems" not in text


def test_plugins_with_broken_plugins_lists_problems():
    text = run_plugins_command(
        acme=solver_plugin("fast"),
        broken="raise OSError('no disk')",
        flaky=backend_plugin("flaky", "def supports(self, solver): raise KeyError('x')"),
    )
    listed, problems = text.split("Problems")
    assert "fast acme 1.2" in listed
    assert "flaky flaky 1.2 broken: it raised KeyError('x')" in listed
    assert "'broken' of broken 1.2 failed to load: OSError: no disk" in problems
    assert re.search(r"'fast' is registered by orsf-ref \S+ and by acme 1\.2", problems)


def test_plugins_in_new_process_imports_no_extra():
    code = """
import sys
from orsf_ref.cli import main
main(["plugins"], standalone_mode=False)
print({"numba", "llvmlite", "glmnet"} & sys.modules.keys())
"""
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "numba" in output
    assert output.endswith("set()\n")
