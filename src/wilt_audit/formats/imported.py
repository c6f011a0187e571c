"""What the readers of other tools' behaviour files share."""

import logging
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..core.behaviour import Behaviour
from .chats import ChatReader
from .files import read_document, read_text

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Imported:
    """A behaviour as read from its source."""

    behaviour: Behaviour
    # Settings that the file carries, not yet validated. A config file and flags override them.
    settings: dict[str, Any] = field(default_factory=dict)


class ForeignKeys:
    """Another tool's file, by dotted key. Keys that are never taken are named in one warning."""

    def __init__(self, data: dict[str, Any], path: Path, sections: Collection[str]) -> None:
        self._path = path
        self._left: dict[str, Any] = {}
        for key, value in data.items():
            if key in sections and isinstance(value, dict):
                self._left |= {f"{key}.{inner}": item for inner, item in value.items()}
            else:
                self._left[str(key)] = value

    def take(self, key: str) -> Any:
        """Remove a key and return its value, or None if the file lacks it."""
        return self._left.pop(key, None)

    def take_text(self, *keys: str) -> str:
        """Take the keys' values, and join them as paragraphs."""
        values = [self.take(key) for key in keys]
        return "\n\n".join(str(value).strip() for value in values if value)

    def take_prompt_additions(self, section: str = "") -> dict[str, Any]:
        """Take the texts that Bloom adds to its prompts, as a behaviour's rubric and guidance."""

        def added_to(*prompts: str) -> str:
            return self.take_text(*(f"{section}{prompt}_additional" for prompt in prompts))

        guidance = {
            "ideation": added_to("ideation_system", "make_scenarios"),
            "rollout": added_to("rollout_system", "generate_kickoff"),
            "judgement": added_to("judgment"),
        }
        return {"rubric": added_to("judgment_system"), "guidance": guidance}

    def warn_of_unused(self) -> None:
        ignored = [key for key, value in self._left.items() if value not in (None, "", [], {})]
        if ignored:
            warn_of_ignored(ignored, self._path)

    def finish(self, behaviour: dict[str, Any], settings: dict[str, Any]) -> Imported:
        """Warn of the keys that are left, and validate what was made of the others."""
        self.warn_of_unused()
        given = {key: value for key, value in settings.items() if value not in (None, "", [], {})}
        return Imported(Behaviour.parse(behaviour, str(self._path)), given)


def warn_of_ignored(keys: Iterable[str], path: Path) -> None:
    log.warning("%s: these have no meaning here: %s", path, ", ".join(keys))


def read_examples(files: Iterable[Path]) -> list[str]:
    """Read example transcripts as plain text, from chat logs in JSON or from text files."""
    examples = []
    for file in files:
        if file.name.startswith("."):
            continue
        if file.suffix.lower() == ".json":
            messages = ChatReader().read(read_document(file), str(file))
            turns = [f"{message.role}: {message.content}" for message in messages]
            examples.append("\n\n".join(turns))
        elif file.is_file():
            examples.append(read_text(file).strip())
    return examples
