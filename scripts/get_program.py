"""Gets a program that the tests or the linters need, without root.

The argument is `node` or `chromium`.
"""

import shutil
import subprocess
import sys
from pathlib import Path

from introspection.launcher.programs import conda_package
from proxy.errors import UserError

NODE_VERSION = "26"


def say(text: str) -> None:
    print(text, file=sys.stderr)


def get_node() -> None:
    """The links go beside this Python, in the folder that the scripts put on PATH."""
    prefix = conda_package("nodejs", NODE_VERSION, f"nodejs {NODE_VERSION}.*", say)
    for program in ("node", "npm", "npx"):
        link = Path(sys.executable).with_name(program)
        link.unlink(missing_ok=True)
        link.symlink_to(prefix / "bin" / program)


def get_chromium() -> None:
    """Playwright keeps its download, and does nothing the second time."""
    if any(map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))):
        return
    say("No Chromium is on PATH, so Playwright gets its own")
    command = [sys.executable, "-m", "playwright", "install", "--only-shell", "chromium"]
    if subprocess.run(command, capture_output=True, check=False).returncode:
        raise UserError("cannot fetch Chromium; to see why, run .venv/bin/playwright install --only-shell chromium")


if __name__ == "__main__":
    try:
        {"node": get_node, "chromium": get_chromium}[sys.argv[1]]()
    except UserError as error:
        sys.exit(f"Warning: {error}")
