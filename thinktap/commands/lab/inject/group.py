"""`thinktap inject`."""

import click

from thinktap.commands.lab.inject.blind import blind
from thinktap.commands.lab.inject.report import report
from thinktap.commands.lab.inject.trial import trial
from thinktap.commands.lab.inject.vectors import vectors


class InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=InOrder, commands=[vectors, trial, report, blind])
def inject() -> None:
    """Put a concept into a model's activations, and see if it notices."""
