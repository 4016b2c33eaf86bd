"""A script that runs a command until its own standard input closes.

The system closes that pipe however our parent ends, so not even SIGKILL leaves a model in memory.
"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

GRACE_S = 3


def keep(command: list[str]) -> str:
    """Says how the command ended."""
    try:
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sys.stderr)
    except OSError as error:
        return str(error.strerror)

    def stop_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        child.terminate()
        try:
            child.wait(GRACE_S)
        except subprocess.TimeoutExpired:
            child.kill()

    signal.signal(signal.SIGTERM, lambda *_: child.kill())
    threading.Thread(target=stop_with_parent, daemon=True).start()
    status = child.wait()
    return f"exit status {status}" if status >= 0 else str(signal.strsignal(-status))


if __name__ == "__main__":
    ending = keep(sys.argv[1:])
    with suppress(OSError):  # The parent has often stopped listening.
        os.write(sys.stdout.fileno(), ending.encode())
