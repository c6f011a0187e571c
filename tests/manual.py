"""The manual's pages, and the commands in them."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
# Later pages use the runs that earlier ones make.
_FIRST = ["README.md", "docs/audit.md", "docs/reference/running.md"]
PAGES = [ROOT / name for name in _FIRST]
PAGES += sorted(set(ROOT.glob("docs/**/*.md")) - set(PAGES))


class Command(NamedTuple):
    page: Path
    environment: dict
    words: list

    def __str__(self):
        return f"{self.page.relative_to(ROOT)}: {shlex.join(self.words)}"

    @property
    def needs_vllm(self):
        return self.words[0] == "vllm" or any(word.startswith("vllm/") for word in self.words)


def commands():
    for page in PAGES:
        for kind, block in re.findall(r"```(sh|python)\n(.*?)```", page.read_text("utf-8"), re.S):
            if kind == "python":
                yield Command(page, {}, ["python", "-c", block])
            else:
                lines = block.replace("\\\n", " ").splitlines()
                yield from (_parsed(page, line) for line in lines)


def _parsed(page, line):
    line = re.sub(r"^((?:\w+=\S+ +)*)uv run( --extra \w+)* ", r"\1", line)
    words = shlex.split(line, comments=True)
    environment = {}
    while "=" in words[0]:
        name, _, value = words.pop(0).partition("=")
        environment[name] = value
    return Command(page, environment, words)
