"""The `wilt` command: argument parsing and display."""

import io
import logging
import sys

from ..errors import Failed, InputError
from ..text import printable
from .commands import app


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, because a progress bar puts its own in place.
        print(printable(record.getMessage()), file=sys.stderr)


def main() -> None:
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
