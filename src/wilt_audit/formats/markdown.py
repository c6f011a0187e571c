"""Markdown files with YAML front matter, as Petri Bloom writes them."""

import re
from pathlib import Path
from typing import Any

from ..errors import InputError
from .files import read_text
from .limits import MAX_YAML_BYTES
from .yaml_text import parse_yaml

_FRONT_MATTER = re.compile(r"\s*---[ \t]*(?P<yaml>\n.*?)??\n---[ \t]*(?:\n|\Z)", re.DOTALL)


def read_markdown(path: Path) -> tuple[dict[str, Any], str]:
    """The front matter, which may be empty, and the text under it."""
    text = read_text(path, MAX_YAML_BYTES)
    found = _FRONT_MATTER.match(text)
    if not found:
        return {}, text.strip()
    # Typed, because tools' JSON schemas stand here.
    front = parse_yaml(found["yaml"] or "", str(path), typed=True) or {}
    if not isinstance(front, dict):
        raise InputError(f"{path}: expected keys with values between the --- lines")
    body = text[found.end() :]
    return front, body.strip()
