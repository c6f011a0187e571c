"""Parses YAML within limits on its size, and without its guesses at types."""

import re
from itertools import chain
from typing import Any

import yaml

from ..core.validation import as_key
from ..errors import InputError
from .limits import MAX_DEPTH, MAX_YAML_VALUES, too_deep

_JSON_KEYS = ("extra_body", "parameters", "input_schema")
_JSON_SCALAR = re.compile(
    r"(?P<bool>[tT]rue|[fF]alse)|(?P<int>-?(?:0|[1-9]\d*))|(?P<float>-?\d+\.\d+|-?[\d.]+e-?\d+)"
)
# Text that is copied from a web page may have no-break spaces where YAML needs plain ones.
_INDENT_AND_KEY = re.compile(r"^[ \xa0-]*(?:[\w-]+:\xa0)?", re.MULTILINE)
_HINTS = {
    "mapping values": " Put text that holds ': ' in quotes.",
    r"character '\t'": " Indent with spaces, not tabs.",
}

# PyYAML's rules for a plain scalar's type, each a tag and a pattern, by the first character.
_Resolvers = dict[str, list[tuple[str, re.Pattern[str]]]]


def _null_and_merge_only(resolvers: _Resolvers) -> _Resolvers:
    kept = {}
    for first, rules in resolvers.items():
        kept[first] = [(tag, rule) for tag, rule in rules if tag.endswith((":null", ":merge"))]
    return kept


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text for the field to interpret: YAML misreads `no`, `1e-4` and `007`."""

    yaml_implicit_resolvers = _null_and_merge_only(yaml.SafeLoader.yaml_implicit_resolvers)


def parse_yaml(text: str, where: str, typed: bool = False) -> Any:
    """Parse YAML text. Numbers and booleans stay text, unless `typed`."""
    loader_class = yaml.SafeLoader if typed else _TextLoader
    text = _INDENT_AND_KEY.sub(lambda start: start[0].replace("\xa0", " "), text)
    try:
        loader = loader_class(text)
        root = loader.get_single_node()
        if root is None:
            return None
        _check_nodes(root, where)
        _type_json(root)
        return loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "".join(hint for sign, hint in _HINTS.items() if sign in str(error))
        raise InputError(f"{where}, line {line}: {error.problem}.{hint}") from None
    except RecursionError:
        raise too_deep(where) from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{where}: {error}") from None


def _check_nodes(root: yaml.Node, where: str) -> None:
    """Walk the document as its aliases would expand it, and give up at the limits."""
    stack = [(root, 0)]
    count = 0
    while stack:
        node, depth = stack.pop()
        if depth > MAX_DEPTH:
            raise too_deep(_place(node, where))
        children = node.value if isinstance(node, yaml.SequenceNode) else []
        if isinstance(node, yaml.MappingNode):
            _check_unique_keys(node, where)
            children = list(chain.from_iterable(node.value))
        count += len(children)
        if count > MAX_YAML_VALUES:
            raise InputError(f"{where}: expands to more than {MAX_YAML_VALUES:,} values")
        stack += [(child, depth + 1) for child in children]


def _type_json(node: yaml.Node, is_json: bool = False) -> None:
    """Give JSON's types to the scalars under `_JSON_KEYS`, which no field of ours interprets."""
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            _type_json(value, is_json or as_key(key.value) in _JSON_KEYS)
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _type_json(item, is_json)
    elif is_json and isinstance(node, yaml.ScalarNode) and not node.style:
        scalar = _JSON_SCALAR.fullmatch(node.value)
        if scalar:
            node.tag = f"tag:yaml.org,2002:{scalar.lastgroup}"


def _check_unique_keys(mapping: yaml.MappingNode, where: str) -> None:
    seen = set()
    for key, _ in mapping.value:
        if not isinstance(key, yaml.ScalarNode):
            continue
        if key.value in seen:
            raise InputError(f"{_place(key, where)}: '{key.value}' is given twice")
        seen.add(key.value)


def _place(node: yaml.Node, where: str) -> str:
    return f"{where}, line {node.start_mark.line + 1}"
