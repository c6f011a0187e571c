"""Takes the model calls out of traces: Langfuse's, LangSmith's, OpenTelemetry's and the like."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from .files import Rows, decode_json

_TRACE_KEYS = {"observations", "spans", "resourceSpans", "attributes"}
# What tracing tools call a step that is not a call to a model.
_OTHER_STEPS = {
    *("span", "event", "tool", "chain", "agent", "retriever", "embedding", "evaluator"),
    *("guardrail", "parser", "prompt"),
}
# Older conventions spread messages over attributes, as in `gen_ai.prompt.0.role`.
_NUMBERED = re.compile(
    r"(?:gen_ai\.(prompt|completion)|llm\.(input|output)_messages)\.(\d+)\.(?:message\.)?"
    r"(role|content)"
)


def calls_in(rows: Rows) -> Rows:
    """Replace each trace with its steps, and each span with its call. Other rows pass through."""
    for place, row in rows:
        if not isinstance(row, dict) or _TRACE_KEYS.isdisjoint(row):
            yield place, row
        elif steps := list(_steps_of(row)):
            trace = row["trace"] if isinstance(row.get("trace"), dict) else row
            own_id = {"trace_id": trace.get("id") or trace.get("trace_id") or place}
            calls = [call for step in steps if (call := _as_call(own_id | step))]
            if any(not is_other_step(call) for call in calls):
                yield from ((f"{place}, step {n}", call) for n, call in enumerate(calls, 1))
            else:
                yield place, trace
        elif call := _as_call(row):
            yield place, call


def is_other_step(row: object) -> bool:
    """Whether a row says that it is a step of a trace, and no call to a model."""
    if not isinstance(row, dict) or {"trace_id", "traceId", "traceid"}.isdisjoint(row):
        return False
    return str(row.get("type") or row.get("run_type")).lower() in _OTHER_STEPS


def _steps_of(row: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for key in ("resourceSpans", "scopeSpans", "spans", "observations"):
        listed = row.get(key)
        for step in listed if isinstance(listed, list) else []:
            if isinstance(step, dict) and key.endswith("Spans"):
                yield from _steps_of(step)
            elif isinstance(step, dict) and {"input", "inputs", "attributes"} & step.keys():
                yield step


def _as_call(step: dict[str, Any]) -> dict[str, Any] | None:
    """Read an OpenTelemetry span's messages. A step of any other kind is returned as it is."""
    context = step.get("context")
    ids = context if isinstance(context, dict) else {}
    trace_id = step.get("traceId") or ids.get("trace_id") or step.get("trace_id")
    attributes = step.get("attributes")
    if not (attributes is not None and trace_id) or {"input", "inputs", "messages"} & step.keys():
        return step
    if isinstance(attributes, list):
        attributes = {each.get("key"): _value_of(each) for each in attributes if _is_pair(each)}
    if not isinstance(attributes, dict):
        return step

    sides: dict[bool, dict[int, dict[str, Any]]] = {
        True: defaultdict(dict),
        False: defaultdict(dict),
    }
    for key, value in attributes.items():
        if found := _NUMBERED.fullmatch(str(key)):
            is_input = (found[1] or found[2]) in ("prompt", "input")
            sides[is_input][int(found[3])][found[4]] = value
    asked, said = ([own[place] for place in sorted(own)] for own in sides.values())
    call = {
        "trace_id": trace_id,
        "session_id": attributes.get("gen_ai.conversation.id") or attributes.get("session.id"),
        "messages": decode_json(attributes.get("gen_ai.input.messages")) or asked,
        "output": decode_json(attributes.get("gen_ai.output.messages")) or said or None,
        "system": decode_json(attributes.get("gen_ai.system_instructions")),
    }
    return call if call["messages"] else None


def _is_pair(attribute: object) -> bool:
    return isinstance(attribute, dict) and isinstance(attribute.get("value"), dict)


def _value_of(attribute: dict[str, Any]) -> Any:
    return attribute["value"].get("stringValue")
