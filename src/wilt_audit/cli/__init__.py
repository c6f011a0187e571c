"""The `wilt` command: argument parsing and display."""

import gc
import io
import logging
import sys

from ..core.text import printable
from ..errors import Failed, InputError
from .commands import app


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, because a progress bar puts its own in place.
        print(printable(record.getMessage()), file=sys.stderr)


def main() -> None:
    # Torch and transformers make millions of objects that stay, which each collection goes over.
    gc.set_threshold(50_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    log = logging.getLogger("wilt_audit")
    log.handlers, log.propagate = [_Notices()], False
    log.setLevel(logging.INFO)
    try:
        app(prog_name="wilt")
    except (InputError, Failed) as error:
        log.error("Error: %s", error)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:
        log.error("Error: %s. Finished work is kept, and the same command resumes.", error)
        sys.exit(1)
