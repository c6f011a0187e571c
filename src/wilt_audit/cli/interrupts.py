"""Keeps the command that was typed, so that a stopped run can say how to go on."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..core.credentials import redact
from ..core.text import counted, printable


@contextmanager
def resumable(folder: Path) -> Iterator[None]:
    from ..run.resume import typed_command

    words = _typed()
    # The runs inside a sweep or a tuning are not what their command makes.
    earlier = typed_command.set(None if words[0] in ("sweep", "tune") else words)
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
        command = shlex.join(["wilt", *words])
        print(printable(f"\nInterrupted. {kept}\nTo go on, run:\n  {command}"), file=sys.stderr)
        raise
    finally:
        typed_command.reset(earlier)


def _typed() -> list[str]:
    """List the words after `wilt`. They are stored and printed, so have no connection or key."""
    # Here, as --help must not wait for pydantic.
    from ..core.model_settings import is_connection

    words = []
    for word in sys.argv[1:]:
        flag = "--set=" if word.startswith("--set=") else ""
        key, equals, _ = word.removeprefix(flag).partition("=")
        words.append(f"{flag}{key}=..." if equals and is_connection(key) else redact(word))
    return words
