"""The `thinktap` command."""

from contextlib import nullcontext
from importlib import import_module
from typing import Any

import click

from proxy.errors import UserError
from thinktap.runtime.lean_imports import lean_imports

# Each command's module, as `--help` lists them. Only the one that runs is imported, so `serve` starts quickly.
SECTIONS = {
    "Everyday commands": {
        "start": "setup.demo",
        "serve": "serve",
        "open": "open_view",
        "log": "log_show",
        "show": "log_show",
        "session": "session",
        "usage": "usage",
        "replay": "replay",
        "stats": "review_stats",
        "review": "review_stats",
        "report": "report",
    },
    "Setup and data commands": {
        "config": "setup.config",
        "view": "open_view",
        "doctor": "setup.doctor",
        "calibrate": "setup.calibrate",
        "backup": "setup.backup",
        "export": "setup.import_export",
        "import": "setup.import_export",
        "service": "setup.service",
        "demo": "setup.demo",
    },
    "Agent and tool commands": {
        "thoughts": "agents.thoughts",
        "mcp": "agents.mcp",
        "audit": "agents.audit",
        "tools": "agents.tools",
        "tooltest": "agents.tooltest",
        "repair": "agents.repair",
    },
    "Lab commands (experimental)": {
        "compare": "lab.compare",
        "scope": "lab.scope",
        "generate": "lab.scope",
        "branch": "lab.scope",
        "diff": "lab.scope",
        "claims": "lab.claims",
        "live": "lab.claims",
        "retract": "lab.claims",
        "reflect": "lab.reflect",
        "inject": "lab.inject.group",
        "jobs": "lab.jobs",
        "eval": "lab.eval.group",
    },
}
COMMANDS = {name: module for section in SECTIONS.values() for name, module in section.items()}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        with lean_imports() if cmd_name in ("serve", "start") else nullcontext():
            members = vars(import_module(f"thinktap.commands.{COMMANDS[cmd_name]}")).values()
        return next(member for member in members if isinstance(member, click.Command) and member.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            commands = {name: command for name in names if (command := self.get_command(ctx, name))}
            with formatter.section(title):
                formatter.write_dl([(f"{name:8}", each.get_short_help_str(100)) for name, each in commands.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UserError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="thinktap")
def main() -> None:
    """See what a local model thought, how sure it was, and what it made up.

    Run `thinktap serve`, and point your chat frontend or agent at the address that it prints. Then:

    \b
      Can I trust this answer?             thinktap show last
      What did my agent really do?         thinktap session last
      Why was it slow?                     thinktap usage
      Is this other model better for me?   thinktap replay --with-model NAME

    `thinktap open` shows what deserves attention now, in a browser.
    """
