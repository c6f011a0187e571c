"""Text, YAML and JSON files as people save them, within stated limits."""

import codecs
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import TextIOWrapper
from pathlib import Path
from typing import IO, Any

from pydantic_core import from_json

from ..errors import InputError
from .limits import (
    MAX_BYTES,
    MAX_DEPTH,
    MAX_YAML_BYTES,
    NO_LIMIT,
    check_row_count,
    too_deep,
    too_large,
)
from .yaml_text import parse_yaml

# Pairs of a row's place in its file, for error messages, and the row.
Rows = Iterator[tuple[str, Any]]

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zst": "zstd"}
JSON_LINES = (".jsonl", ".ndjson")
_JSON_LIST = re.compile(r'\[\s*(["{].*)?\]', re.DOTALL)
_OPENING_FENCE = re.compile(r"\s*```\w*\s*")


def kind_of(path: Path) -> str:
    """Return a file's suffix in lower case, ignoring a compression's suffix such as `.gz`."""
    inner = path.with_suffix("") if path.suffix.lower() in _COMPRESSIONS else path
    return inner.suffix.lower()


def text_lines(path: Path, limit: int = MAX_BYTES) -> Iterator[str]:
    """Yield the lines of a UTF-8 file of at most `limit` bytes, with their newlines.

    A Markdown fence around the whole text is left out, and the lines keep their numbers.
    """
    lines = _decode_lines(path, limit)
    for line in lines:
        if _OPENING_FENCE.fullmatch(line):
            break
        yield line
        if line.strip():
            yield from lines
            return
    else:
        return
    yield "\n"
    # A fence that may be the closing one, with the blank lines after it.
    held: list[str] = []
    for line in lines:
        if line.strip():
            yield from held
            held = []
        if held or line.strip() == "```":
            held.append(line)
        else:
            yield line


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    return "".join(text_lines(path, limit))


def read_document(path: Path) -> Any:
    """Read a file as JSON if its name says so, and otherwise as YAML."""
    if kind_of(path) in (".json", *JSON_LINES):
        return parse_json(read_text(path), path)
    text = read_text(path, MAX_YAML_BYTES)
    return parse_yaml(text, str(path))


def read_mapping(path: Path) -> dict[str, Any]:
    """Read a document that must hold keys with values."""
    data = read_document(path)
    if not isinstance(data, dict):
        raise InputError(f"{path}: expected keys with values, such as 'description: ...'")
    return data


def read_lines(path: Path, limit: int = MAX_BYTES) -> Iterator[tuple[int, str]]:
    """Yield the number and text of each line that is not blank."""
    filled = (each for each in enumerate(text_lines(path, limit), 1) if not each[1].isspace())
    for count, (number, line) in enumerate(filled, 1):
        if limit != NO_LIMIT:
            check_row_count(count, path)
        yield number, line.removesuffix("\n")


def read_json_lines(path: Path, limit: int = MAX_BYTES) -> Rows:
    """Yield the JSON value on each line that is not blank."""
    name = str(path)
    for number, line in read_lines(path, limit):
        try:
            # Several times as fast, but it lets a key be given twice.
            value = from_json(line) if limit == NO_LIMIT else parse_json(line, path, number)
        except ValueError:
            value = parse_json(line, path, number)
        yield f"{name}, line {number}", value


def stream_json_list(path: Path) -> Iterator[Any]:
    """Yield the items of a JSON list of any size. If the file is not a list, there are none."""
    import ijson

    with _opened(path) as stream:
        text = codecs.EncodedFile(stream, "utf-8", "utf-8-sig")
        yield from ijson.items(text, "item", use_float=True)


def is_json_list(path: Path) -> bool:
    with _opened(path) as stream:
        return TextIOWrapper(stream, "utf-8-sig", "replace").read(1000).lstrip().startswith("[")


def parse_json(text: str, path: Path | str, line: int = 1) -> Any:
    """Parse JSON text that starts on `line` of `path`, so that an error can name its place."""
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


def decode_json_list(value: object, where: str) -> object:
    """Decode a list that is JSON text, as in a table's cell. Leave any other value as it is."""
    is_quoted = isinstance(value, str) and _JSON_LIST.fullmatch(value.strip())
    if not is_quoted:
        return value
    try:
        return parse_json(str(value), where)
    except InputError:
        return value


def decode_json(value: Any) -> Any:
    """Decode a value if it is JSON text, and otherwise return it as it is."""
    with suppress(TypeError, ValueError, RecursionError):
        return json.loads(value)
    return value


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    """Open a file, unpacking it if its name says so."""
    try:
        with path.open("rb") as stored:
            if compression := _COMPRESSIONS.get(path.suffix.lower()):
                from fsspec.compression import compr

                yield compr[compression](stored, mode="rb")
            else:
                yield stored
    except InputError:
        raise
    except Exception as error:  # Each kind of compression has errors of its own.
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def _decode_lines(path: Path, limit: int) -> Iterator[str]:
    room, longest = limit, min(limit, MAX_BYTES)
    with _opened(path) as stream:
        if path.stat().st_size > limit:
            raise too_large(path, limit)
        # Bytes that are not UTF-8 become surrogates, so that their line can be named.
        file = TextIOWrapper(stream, "utf-8-sig", "surrogateescape")
        for number, line in enumerate(iter(lambda: file.readline(longest + 1), ""), 1):
            try:
                room -= len(line.encode())
                is_text = "\0" not in line
            except UnicodeEncodeError:
                is_text = False
            if not is_text:
                raise InputError(f"{path}, line {number}: is not UTF-8. Save the file as UTF-8.")
            if room < 0 or len(line) > longest:
                raise too_large(path, longest)
            yield line


def _with_unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise ValueError("a key is given twice")
    return mapping


def _depth(value: object) -> int:
    """Count the lists and objects that stand around the innermost value."""
    depth = 0
    level = [value]
    while True:
        children: list[object] = []
        for item in level:
            if isinstance(item, dict):
                children.extend(item.values())
            elif isinstance(item, list):
                children.extend(item)
        if not children:
            return depth
        depth += 1
        level = children
