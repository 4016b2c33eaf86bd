"""Runs many commands of one checkout in one process, since starting Python for each would take most of the time.

`python -m tests.release.command_runner` would import another checkout's tests, so this is run as a file. Each line of
input is a JSON object, and is answered by one line.
"""

import json
import pkgutil
import sys
import tomllib
import traceback
from pathlib import Path

import click
from click.testing import CliRunner


def entry_point(checkout):
    project = tomllib.loads((checkout / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    main = pkgutil.resolve_name(project["scripts"]["thinktap"])
    for package in ("thinktap", "viewer", "introspection", "proxy"):
        assert Path(pkgutil.resolve_name(package).__file__).is_relative_to(checkout), f"{package} is from elsewhere"
    return main


def usage(command, path):
    """A line for the command, each argument, each spelling of each flag, and each choice."""
    yield path
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    for parameter in command.get_params(click.Context(command, **command.context_settings)):
        if parameter in arguments:
            names = [f"{path} <argument {arguments.index(parameter) + 1}>"]
        else:
            value = "" if parameter.is_flag else " VALUE"
            names = [f"{path} {name}{value}" for name in (*parameter.opts, *parameter.secondary_opts)]
        for name in names:
            yield name
            yield from (f"{name} = {choice}" for choice in getattr(parameter.type, "choices", ()))
            if parameter.multiple or parameter.nargs == -1:
                yield f"{name} may be repeated"
            if not parameter.required:
                yield f"{name} may be left out"
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from usage(command.get_command(context, name), f"{path} {name}")


def answer(main, wanted):
    if "arguments" not in wanted:
        return list(usage(main, "thinktap"))
    result = CliRunner().invoke(main, wanted["arguments"], env=wanted["env"])
    crash = "" if isinstance(result.exception, SystemExit | None) else traceback.format_exception(result.exception)
    return {"code": result.exit_code, "out": result.stdout, "err": result.stderr + "".join(crash)}


if __name__ == "__main__":
    main = entry_point(Path(sys.argv[1]))
    for line in sys.stdin:
        print(json.dumps(answer(main, json.loads(line))), flush=True)
