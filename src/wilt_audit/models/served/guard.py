"""Runs a server until this script's standard input closes, and then stops all its processes.

The system closes that pipe however its other end dies, so not even a kill leaves a server behind.
"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

_GRACE_SECONDS = 10


def main() -> None:
    server = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL, start_new_session=True)

    def send(number: int) -> None:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, number)

    def stop_when_closed() -> None:
        os.read(sys.stdin.fileno(), 1)
        send(signal.SIGTERM)
        threading.Event().wait(_GRACE_SECONDS)
        send(signal.SIGKILL)

    threading.Thread(target=stop_when_closed, daemon=True).start()
    server.wait()
    # Its workers may have outlived it.
    send(signal.SIGKILL)


if __name__ == "__main__":
    main()
