"""The viewer's address, for commands that print a link."""

from pathlib import Path

import httpx

from proxy.config.addresses import noted_address
from proxy.config.loader import ConfigFile
from thinktap.runtime.ports import root_url


def viewer_url(config_file: ConfigFile, data_dir: Path) -> str:
    """That of a viewer which runs on this data folder, or else where the settings would start one."""
    noted = (noted_address(data_dir, "serve"), noted_address(data_dir, "view"))
    listener = config_file.current().viewer
    return next((url for url in noted if url and is_running(url)), root_url(listener.host, listener.port))


def is_running(url: str) -> bool:
    try:
        return httpx.get(f"{url}/healthz", trust_env=False, timeout=2).is_success
    except (httpx.HTTPError, httpx.InvalidURL):
        return False
