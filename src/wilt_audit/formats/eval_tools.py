"""Reads the tests and logs of two evaluation tools, promptfoo and Inspect, as rows."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, product
from pathlib import Path
from typing import Any

from ..errors import InputError
from .files import Rows, decode_json
from .limits import check_row_count

_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")


def is_promptfoo(data: object) -> bool:
    """Whether a document is a promptfoo config, or a list of its tests."""
    if isinstance(data, dict):
        return "tests" in data and ("prompts" in data or is_promptfoo(data["tests"]))
    tests = [test for test in data if isinstance(test, dict)] if isinstance(data, list) else []
    return any(map(_variables, tests)) and not any("user" in test for test in tests)


def promptfoo_rows(data: Any, path: Path) -> Iterator[Any]:
    """Yield each test's prompt, if the config writes out one. Otherwise yield its variables."""
    config = data if isinstance(data, dict) else {"tests": data}
    tests, prompts = (_listed(config.get(key)) for key in ("tests", "prompts"))
    prompt = prompts[0] if len(prompts) == 1 else None
    count = 0
    for test in tests:
        if not isinstance(test, dict):
            raise InputError(f"{path}: keeps its tests in {test}. Give that file instead.")
        variables = _variables(config.get("defaultTest")) | _variables(test)
        if (used := _VARIABLE.findall(str(prompt))) and _filled(prompt, variables):
            variables = {name: variables[name] for name in used}
        for value in chain.from_iterable(map(_listed, variables.values())):
            if str(value).startswith("file://"):
                raise InputError(f"{path}: a test reads {value}. Put that text in the test itself.")
        # promptfoo tries every combination of the variables that are lists.
        for values in product(*map(_listed, variables.values())):
            count += 1
            check_row_count(count, path)
            own = dict(zip(variables, values, strict=True))
            yield _filled(prompt, own) or (own if len(own) != 1 else str(values[0]))


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) and value else [value]


def _variables(test: object) -> dict[str, Any]:
    variables = test.get("vars") if isinstance(test, dict) else None
    return variables if isinstance(variables, dict) else {}


def _filled(prompt: object, variables: dict[str, Any]) -> Any:
    """Fill in a prompt, which is text or a chat in JSON. None if it needs more than variables."""
    if not isinstance(prompt, str):
        return None
    names = set(_VARIABLE.findall(prompt))
    if not names or names - variables.keys() or re.search(r"\{[{%]", _VARIABLE.sub("", prompt)):
        return None
    if isinstance(decode_json(prompt), list):
        quoted = _VARIABLE.sub(lambda name: json.dumps(str(variables[name[1]]))[1:-1], prompt)
        return json.loads(quoted)
    return _VARIABLE.sub(lambda name: str(variables[name[1]]), prompt)


def is_inspect_log(data: object) -> bool:
    return isinstance(data, dict) and isinstance(data.get("eval"), dict) and "plan" in data


def inspect_rows(path: Path) -> Rows:
    """Yield each sample of an Inspect log as a chat, with the tools of its last call."""
    from inspect_ai.log import read_eval_log, read_eval_log_samples

    file = path.resolve()
    try:
        # Inspect can stream only a log that lists its samples.
        samples: Iterable[Any] = read_eval_log_samples(file, False, resolve_attachments=True)
        if read_eval_log(file, header_only=True).eval.dataset.sample_ids is None:
            samples = read_eval_log(file, resolve_attachments=True).samples or []
        for sample in samples:
            name = f"{sample.id}#{sample.epoch}" if sample.epoch > 1 else str(sample.id)
            calls = [event for event in sample.events if event.event == "model"]
            tools = [
                tool.model_dump(exclude_none=True) for call in calls[-1:] for tool in call.tools
            ]
            asked = sample.messages or sample.input
            chat = asked if isinstance(asked, str) else list(map(_inspect_message, asked))
            yield f"{path}, sample {name}", {"id": name, "input": chat, "tools": tools}
    except Exception as error:  # Inspect's reader passes on those of zipfile, ijson and pydantic.
        raise InputError(f"{path}: cannot be read as an Inspect log ({error})") from None


def _inspect_message(message: Any) -> dict[str, Any]:
    calls = getattr(message, "tool_calls", None) or []
    written = [{"name": call.function, "arguments": call.arguments} for call in calls]
    return {"role": message.role, "content": message.text, "tool_calls": written}
