"""Every check, in the order in which it is shown."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from introspection.doctor.findings import Finding, Section
from introspection.doctor.installation import check_database, check_ports
from introspection.doctor.servers import check_servers
from proxy.config.loader import ConfigFile
from proxy.config.schema import Config
from proxy.errors import UserError


async def check_up(
    open_config: Callable[[], ConfigFile],
    database: Path,
    thorough: bool,
    model: str | None = None,
    say: Callable[[str], None] = lambda news: None,
) -> list[Section]:
    """Only a `thorough` one reads the whole database and runs the model. `say` is told before a model is run."""
    config, settings = _check_config(open_config)
    own = [settings, *await asyncio.to_thread(check_database, database, thorough)]
    if config is None:
        # The defaults would lead to servers that the user may never have meant.
        return [
            Section("thinktap", [*own, Finding("ports, servers", "untested", "Their addresses are in the config.")])
        ]
    return [Section("thinktap", own + await check_ports(config)), *await check_servers(config, thorough, model, say)]


def _check_config(open_config: Callable[[], ConfigFile]) -> tuple[Config | None, Finding]:
    try:
        file = open_config()
        # `current` would hide a mistake behind the last good settings.
        config = file.parse(file.read())
    except UserError as error:
        return None, Finding("config", "fault", str(error), "Correct it. config.example.toml explains every setting.")
    detail = f"{file.path} is valid." if file.path.exists() else f"There is no {file.path}, so the defaults apply."
    return config, Finding("config", "ok", detail)
