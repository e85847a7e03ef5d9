"""The `orsf` command. Each subcommand imports what it needs when it runs, so help is instant."""

import click

from orsf_ref.cli.commands.audit import audit
from orsf_ref.cli.commands.compile import compile_backend
from orsf_ref.cli.commands.conformance import conformance
from orsf_ref.cli.commands.demo import demo
from orsf_ref.cli.commands.evaluate import evaluate
from orsf_ref.cli.commands.explain import explain
from orsf_ref.cli.commands.export import export
from orsf_ref.cli.commands.fit import fit
from orsf_ref.cli.commands.importance import importance
from orsf_ref.cli.commands.plugins import plugins
from orsf_ref.cli.commands.predict import predict
from orsf_ref.cli.commands.report import report
from orsf_ref.cli.group import Group


@click.group(cls=Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="orsf-ref")
def main() -> None:
    """Fit, apply and check oblique random survival forests."""


main.add_command(fit)
main.add_command(predict)
main.add_command(evaluate)
main.add_command(importance)
main.add_command(explain)
main.add_command(audit)
main.add_command(report)
main.add_command(export)
main.add_command(conformance)
main.add_command(compile_backend)
main.add_command(demo)
main.add_command(plugins)
