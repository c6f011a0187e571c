"""Markdown files with YAML front matter, as Petri Bloom writes them."""

import re
from pathlib import Path
from typing import Any

from ..errors import InputError
from .files import MAX_YAML_BYTES, parse_yaml, read_text


def read_markdown(path: Path) -> tuple[dict[str, Any], str]:
    text = read_text(path, MAX_YAML_BYTES)
    if not (found := re.match(r"\s*---[ \t]*(\n.*?)??\n---[ \t]*(?:\n|\Z)", text, re.DOTALL)):
        return {}, text.strip()
    # Typed, because tools' JSON schemas stand here.
    front = parse_yaml(found[1] or "", str(path), typed=True) or {}
    if not isinstance(front, dict):
        raise InputError(f"{path}: expected keys with values between the --- lines")
    return front, text[found.end() :].strip()
