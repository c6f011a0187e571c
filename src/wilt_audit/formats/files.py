"""Text, YAML and JSON files as people save them, within stated limits."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import InputError
from .limits import MAX_BYTES, MAX_DEPTH, MAX_YAML_BYTES, MEBIBYTE, check_row_count, too_deep
from .yaml_text import parse_yaml

# Each row of a file, after the words that tell a user where it is.
Rows = Iterator[tuple[str, Any]]


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    """A UTF-8 file of at most `limit` bytes, without a byte-order mark or carriage returns."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(data) > limit:
        raise InputError(f"{path}: is larger than the limit of {limit // MEBIBYTE} MiB")

    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: is not UTF-8. Save the file as UTF-8.") from None
    if "\0" in text:
        raise InputError(f"{path}: holds NUL bytes, so is not UTF-8 text. Save the file as UTF-8.")
    return re.sub(r"\r\n?", "\n", text)


def read_document(path: Path) -> Any:
    """A JSON file if it is named so, and otherwise a YAML one."""
    if path.suffix.lower() == ".json":
        return parse_json(read_text(path), path)
    text = read_text(path, MAX_YAML_BYTES)
    return parse_yaml(text, str(path))


def read_mapping(path: Path) -> dict[str, Any]:
    """A document that must hold keys with values."""
    data = read_document(path)
    if not isinstance(data, dict):
        raise InputError(f"{path}: expected keys with values, such as 'description: ...'")
    return data


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that are not blank, each after its number."""
    # Not `splitlines`, which also breaks at characters that JSON strings may hold.
    lines = read_text(path).split("\n")
    filled = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    check_row_count(len(filled), path)
    return filled


def read_json_lines(path: Path) -> Rows:
    """The value on each line that is not blank."""
    for number, line in read_lines(path):
        yield f"{path}, line {number}", parse_json(line, path, number)


def parse_json(text: str, path: Path | str, line: int = 1) -> Any:
    """The value of `text`. An error names its place, given that it starts on `line` of `path`."""
    place = f"{path}, line {line}"
    try:
        value = json.loads(text, object_pairs_hook=_with_unique_keys)
    except json.JSONDecodeError as error:
        exact_place = f"{path}, line {line + error.lineno - 1}, column {error.colno}"
        raise InputError(f"{exact_place}: is not JSON ({error.msg})") from None
    except ValueError as error:
        raise InputError(f"{place}: {error}") from None
    except RecursionError:
        raise too_deep(place) from None
    if _depth(value) > MAX_DEPTH:
        raise too_deep(place)
    return value


def _with_unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise ValueError("a key is given twice")
    return mapping


def _depth(value: object) -> int:
    """How many lists and objects stand around the innermost value."""
    depth = 0
    level = _children([value])
    while level:
        depth += 1
        level = _children(level)
    return depth


def _children(values: list[object]) -> list[object]:
    children: list[object] = []
    for value in values:
        if isinstance(value, dict):
            children.extend(value.values())
        elif isinstance(value, list):
            children.extend(value)
    return children
