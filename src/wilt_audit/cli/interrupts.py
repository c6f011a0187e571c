"""What Ctrl-C says."""

import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..credentials import redact
from ..text import counted, printable

_HEADER_VALUE = re.compile(r"(?<=extra[_-]headers)([^=]*=).*", re.DOTALL)


@contextmanager
def resumable(folder: Path) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print(printable(f"\nInterrupted. {_kept(folder)}"), file=sys.stderr)
        print(printable(f"To go on, run:\n  {_command()}"), file=sys.stderr)
        raise


def _kept(folder: Path) -> str:
    transcripts, judged = (
        sum(1 for _ in folder.glob(f"**/{kind}/*/*.json")) for kind in ("transcripts", "judgements")
    )
    if transcripts:
        return (
            f"{folder} keeps {counted(transcripts, 'transcript')}, of which {judged} have a score."
        )
    if (folder / "scenarios.jsonl").exists():
        return f"{folder} keeps the scenarios, and has no transcript yet."
    return "Nothing was finished yet."


def _command() -> str:
    """It may go to a log, so has no secrets."""
    words = [redact(_HEADER_VALUE.sub(r"\1...", word)) for word in sys.argv[1:]]
    return shlex.join(["wilt", *words])
