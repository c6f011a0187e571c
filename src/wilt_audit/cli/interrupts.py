"""What Ctrl-C says."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..core.credentials import redact
from ..core.text import counted, printable


@contextmanager
def resumable(folder: Path) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        transcripts = len(list(folder.glob("**/transcripts/*/*.json")))
        judged = len(list(folder.glob("**/judgements/*/*.json")))
        kept = "Nothing was finished yet."
        if transcripts:
            count = counted(transcripts, "transcript")
            kept = f"{folder} keeps {count}, of which {judged} have a score."
        elif any(folder.glob("**/samples.sqlite")):
            kept = f"{folder} keeps every sample and score so far."
        elif (folder / "scenarios.jsonl").exists():
            kept = f"{folder} keeps the scenarios, and has no transcript yet."
        print(printable(f"\nInterrupted. {kept}\nTo go on, run:\n  {_command()}"), file=sys.stderr)
        raise


def _command() -> str:
    """The command that was typed. It may go to a log, so it has no connection and no key."""
    # Here, as --help must not wait for pydantic.
    from ..core.settings import is_connection

    words = []
    for word in sys.argv[1:]:
        flag = "--set=" if word.startswith("--set=") else ""
        key, equals, _ = word.removeprefix(flag).partition("=")
        words.append(f"{flag}{key}=..." if equals and is_connection(key) else redact(word))
    return shlex.join(["wilt", *words])
