"""Prints a self-contained page to PDF with the Chromium or Chrome that the user has."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from proxy.errors import UserError

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
_MAC_APPS = ("Chromium.app/Contents/MacOS/Chromium", "Google Chrome.app/Contents/MacOS/Google Chrome")
_WINDOWS_PROGRAMS = ("Chromium/Application/chrome.exe", "Google/Chrome/Application/chrome.exe")
_SWITCHES = (
    "--headless",
    "--no-first-run",
    "--no-pdf-header-footer",
    "--generate-pdf-document-outline",
    "--disable-extensions",
    "--disable-sync",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
)
_PATIENCE_S = 600


def find_browser(given: str | None = None) -> str:
    found = next(filter(None, map(shutil.which, [given] if given else [*_NAMES, *_usual_places()])), None)
    if found:
        return found
    if given:
        raise UserError(f"--browser: {given} is not a program that can be run")
    raise UserError("a PDF needs Chromium or Chrome, and neither was found; give --browser PATH, or write HTML")


def print_to_pdf(html: str, browser: str) -> bytes:
    # A profile of its own keeps the page out of the user's history, and works while their browser is open.
    with TemporaryDirectory(prefix="thinktap-", ignore_cleanup_errors=True) as folder:
        page, pdf = Path(folder, "page.html"), Path(folder, "page.pdf")
        page.write_bytes(html.encode())
        command = [browser, *_SWITCHES, f"--user-data-dir={Path(folder, 'profile')}", f"--print-to-pdf={pdf}"]
        if sys.platform != "win32" and os.geteuid() == 0:
            command.append("--no-sandbox")  # Chromium refuses to start its sandbox as root
        try:
            ended = subprocess.run(
                [*command, page.as_uri()], stdin=subprocess.DEVNULL, capture_output=True, timeout=_PATIENCE_S
            )
        except subprocess.TimeoutExpired:
            raise UserError(f"{browser} had not printed the PDF after {_PATIENCE_S} seconds") from None
        except OSError as error:
            raise UserError(f"cannot run {browser}: {error.strerror}") from None
        if ended.returncode or not pdf.is_file():
            last_words = ended.stderr.decode(errors="replace").strip().rpartition("\n")[2][:300]
            raise UserError(f"{browser} printed no PDF (exit status {ended.returncode}). {last_words}".strip())
        return pdf.read_bytes()


def _usual_places() -> list[str]:
    if sys.platform == "darwin":
        return [str(Path(folder, "Applications", app)) for folder in ("/", Path.home()) for app in _MAC_APPS]
    if sys.platform == "win32":
        folders = filter(None, map(os.environ.get, ("PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA")))
        return [str(Path(folder, program)) for folder in folders for program in _WINDOWS_PROGRAMS]
    return ["/opt/google/chrome/chrome", "/usr/lib/chromium/chromium"]
