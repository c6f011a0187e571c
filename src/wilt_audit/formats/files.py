"""Text, YAML, JSON and tables as people save them, within stated limits."""

import csv
import io
import json
import logging
import re
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from ..errors import InputError
from ..records import as_key

MAX_BYTES, MAX_YAML_BYTES = 64 * 2**20, 2**20
MAX_DEPTH, MAX_YAML_VALUES, MAX_ROWS = 50, 100_000, 100_000
_HEADER_WITHIN = 20

log = logging.getLogger(__name__)
Rows = Iterator[tuple[str, Any]]


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
        if len(data) > limit:
            raise InputError(f"{path}: is larger than the limit of {limit // 2**20} MiB")
        text = data.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: is not UTF-8. Save the file as UTF-8.") from None
    if "\0" in text:
        raise InputError(f"{path}: holds NUL bytes, so is not UTF-8 text. Save the file as UTF-8.")
    return re.sub(r"\r\n?", "\n", text)


class _Strings(yaml.SafeLoader):
    """Leaves scalars as text for the field to interpret: YAML misreads `no`, `1e-4` and `007`."""

    yaml_implicit_resolvers = {
        first: [(tag, rule) for tag, rule in rules if tag.endswith((":null", ":merge"))]
        for first, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def parse_yaml(text: str, where: str, typed: bool = False) -> Any:
    try:
        loader = (yaml.SafeLoader if typed else _Strings)(text)
        root = loader.get_single_node()
        if root is None:
            return None
        _check_nodes(root, where)
        return loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = " Put text that holds ': ' in quotes." if "mapping values" in str(error) else ""
        raise InputError(f"{where}, line {line}: {error.problem}.{hint}") from None
    except RecursionError:
        raise InputError(f"{where}: is nested more than {MAX_DEPTH} deep") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{where}: {error}") from None


def _check_nodes(root: yaml.Node, where: str) -> None:
    """Walk the document as its aliases would expand it, and give up at the limits."""
    stack, count = [(root, 0)], 0
    while stack:
        node, depth = stack.pop()
        place = f"{where}, line {node.start_mark.line + 1}"
        if depth > MAX_DEPTH:
            raise InputError(f"{place}: is nested more than {MAX_DEPTH} deep")
        children = node.value if isinstance(node, yaml.SequenceNode) else []
        if isinstance(node, yaml.MappingNode):
            children, seen = [part for pair in node.value for part in pair], set()
            for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
                if key.value in seen:
                    line = key.start_mark.line + 1
                    raise InputError(f"{where}, line {line}: '{key.value}' is given twice")
                seen.add(key.value)
        if (count := count + len(children)) > MAX_YAML_VALUES:
            raise InputError(f"{where}: expands to more than {MAX_YAML_VALUES:,} values")
        stack += [(child, depth + 1) for child in children]


def parse_json(text: str, path: Path | str, line: int = 1) -> Any:
    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            raise ValueError("a key is given twice")
        return found

    try:
        level = [value := json.loads(text, object_pairs_hook=once_each)]
        for _ in range(MAX_DEPTH + 1):
            nested = (v.values() if isinstance(v, dict) else v for v in level if _nests(v))
            if not (level := [child for children in nested for child in children]):
                return value
        raise RecursionError
    except json.JSONDecodeError as error:
        place = f"{path}, line {line + error.lineno - 1}, column {error.colno}"
        raise InputError(f"{place}: is not JSON ({error.msg})") from None
    except ValueError as error:
        raise InputError(f"{path}, line {line}: {error}") from None
    except RecursionError:
        raise InputError(f"{path}, line {line}: is nested more than {MAX_DEPTH} deep") from None


def _nests(value: Any) -> bool:
    return isinstance(value, dict | list)


def read_document(path: Path) -> Any:
    if path.suffix.lower() == ".json":
        return parse_json(read_text(path), path)
    return parse_yaml(read_text(path, MAX_YAML_BYTES), str(path))


def read_mapping(path: Path) -> dict[str, Any]:
    if not isinstance(data := read_document(path), dict):
        raise InputError(f"{path}: expected keys with values, such as 'description: ...'")
    return data


def read_lines(path: Path) -> list[tuple[int, str]]:
    # Not `splitlines`, which also breaks at characters that JSON strings may hold.
    lines = [(n, line) for n, line in enumerate(read_text(path).split("\n"), 1) if line.strip()]
    _check_count(len(lines), path)
    return lines


def read_json_lines(path: Path) -> Rows:
    return ((f"{path}, line {n}", parse_json(line, path, n)) for n, line in read_lines(path))


def read_table(path: Path, columns: Collection[str], needed: Collection[str]) -> Rows:
    """The rows under the first header that has one of the `needed` columns."""
    text = read_text(path)
    csv.field_size_limit(MAX_BYTES)
    top, separator, header = _find_header(text, columns, needed, path)
    for name in filter(None, header):
        if header.count(name) > 1:
            raise InputError(f"{path}: has two columns named '{name}'")
        if name not in columns and (near := get_close_matches(name, list(columns), 1, 0.8)):
            raise InputError(f"{path}: unknown column '{name}'. Did you mean '{near[0]}'?")
    if ignored := [name for name in header if name and name not in columns]:
        log.warning("%s: ignoring the columns %s", path, ", ".join(ignored))
    # With one column, a comma in an unquoted line is part of the text.
    delimiter = separator if len(header) > 1 else "\0"
    body = "\n" * top + "".join(text.split("\n", top)[top:])
    _check_quotes(body, delimiter, path)
    reader = csv.reader(io.StringIO(body), delimiter=delimiter, skipinitialspace=True)
    count = 0
    for row in reader:
        cells = [cell.strip() for cell in row]
        if not any(cells) or [as_key(cell) for cell in cells] == header:
            continue
        _check_count(count := count + 1, path)
        place = f"{path}, line {reader.line_num}"
        if any(cell for i, cell in enumerate(cells) if i >= len(header) or not header[i]):
            raise InputError(
                f"{place}: has a value under no column. Quote any text that holds {separator!r}."
            )
        yield place, {k: v for k, v in zip(header, cells, strict=False) if v and k in columns}


def _check_quotes(text: str, delimiter: str, path: Path) -> None:
    """A lax reader would drop a stray quotation mark, or join rows. Padding does no harm."""
    unpadded = re.sub(f'" +(?={re.escape(delimiter)}|$)', '"', text, flags=re.MULTILINE)
    rows = io.StringIO(unpadded)
    reader, line = csv.reader(rows, delimiter=delimiter, skipinitialspace=True, strict=True), 0
    try:
        for _ in islice(reader, 2 * MAX_ROWS):
            line = reader.line_num
    except csv.Error:
        raise InputError(
            f"{path}, line {line + 1}: a quotation mark is never closed, or closes inside a cell. "
            "Put the whole cell in quotation marks, and double those within it."
        ) from None


def _find_header(
    text: str, columns: Collection[str], needed: Collection[str], path: Path
) -> tuple[int, str, list[str]]:
    found = []
    widest = dict.fromkeys(",;\t|", 0)
    for number, line in enumerate(text.split("\n", _HEADER_WITHIN)[:_HEADER_WITHIN], 1):
        for separator in widest:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            header = [as_key(cell) for cell in cells]
            known, filled = sum(name in columns for name in header), sum(map(bool, header))
            # Under another header, as in `role,content`, a row can start with a column's name.
            is_row = known < filled <= widest[separator] and filled > 1
            if any(name in needed for name in header) and not is_row:
                found.append((known, number, separator, header))
            widest[separator] = max(widest[separator], filled)
    if not found:
        names = " or ".join(f"'{name}'" for name in list(needed)[:2])
        raise InputError(f"{path}: no header row with a {names} column. Add one at the top.")
    return max(found, key=lambda candidate: candidate[0])[1:]


def _check_count(count: int, path: Path) -> None:
    if count > MAX_ROWS:
        raise InputError(f"{path}: has more than the limit of {MAX_ROWS:,} rows")
