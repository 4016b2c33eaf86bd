"""`thinktap open` and `thinktap view`."""

import asyncio
import webbrowser
from pathlib import Path
from urllib.parse import urlencode

import click

from proxy.config.loader import ConfigFile
from proxy.store.read.turns import find_turn
from thinktap.commands.filter_options import open_store
from thinktap.commands.options import (
    ServeOptions,
    host_option,
    locations,
    viewer_port_option,
)
from thinktap.runtime.app import run_loop, stop_signal, viewing
from thinktap.runtime.links import is_running, viewer_url
from thinktap.runtime.ports import root_url


@click.command("open")
@click.argument("turn_id", metavar="[ID|last]", required=False)
@viewer_port_option
@locations
def open_(turn_id: str | None, viewer_port: int | None, config_path: Path | None, data_dir: Path) -> None:
    """Open the viewer in a browser, at what deserves attention now.

    If thinktap is not running, this serves the viewer until Ctrl-C.
    """
    config_file = ServeOptions(config_path, data_dir, viewer_port=viewer_port).config_file()
    page = "/"
    if turn_id:
        with open_store(data_dir) as db:
            page = "/thoughts/?" + urlencode({"turn": find_turn(db, turn_id).id})
    listener = config_file.current().viewer
    url = viewer_url(config_file, data_dir) if viewer_port is None else root_url(listener.host, listener.port)
    if is_running(url):
        click.echo(url + page)
        webbrowser.open(url + page)
    else:
        _view(config_file, data_dir, page, browse=True)


@click.command()
@host_option
@viewer_port_option
@locations
def view(host: str | None, viewer_port: int | None, config_path: Path | None, data_dir: Path) -> None:
    """Serve the viewer without the proxy."""
    _view(ServeOptions(config_path, data_dir, host=host, viewer_port=viewer_port).config_file(), data_dir, "/")


def _view(config_file: ConfigFile, data_dir: Path, page: str, browse: bool = False) -> None:
    async def run() -> None:
        stop = stop_signal()
        async with viewing(config_file, data_dir) as url:
            click.echo(f"The viewer is at {url}{page}\nThe proxy is not running here. Ctrl-C stops the viewer.")
            if browse:
                await asyncio.to_thread(webbrowser.open, url + page)
            await stop.wait()

    run_loop(run())
