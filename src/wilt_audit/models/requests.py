"""What goes into a request to a hosted model, as each provider's API wants it."""

import os
from typing import Any

from ..core.model_settings import SAMPLING, Effort, ModelSettings
from ..core.records import Message
from .base import Prompt, Sampling

# OpenAI's Responses API takes no lower cap.
FEWEST_TOKENS = 16
# Inspect pools connections by provider. We keep the limit by model, so Inspect's must not bind.
_INSPECT_CONNECTIONS = 4096
# For reasoning, which counts against a request's cap. Inspect turns an effort into these budgets
# for models that take one, and the cap must be above the budget.
_REASONING_ROOM: dict[Effort, int] = {
    "none": 0,
    "minimal": 2048,
    "low": 4096,
    "medium": 10_000,
    "high": 16_000,
    "xhigh": 32_000,
    "max": 32_000,
}
# Inspect gives these providers a top-k. The rest speak OpenAI's protocol, where it is an extra.
_OWN_PROTOCOL = ("anthropic", "google", "bedrock")
# Inspect passes only these extra fields to OpenAI's Responses API, but any to Chat Completions.
_RESPONSES_API_FIELDS = {
    *("service_tier", "metadata", "prompt_cache_key", "safety_identifier", "store"),
    *("prompt_cache_retention", "truncation", "max_tool_calls"),
}


def sampling_lacked_by(name: str) -> set[str]:
    """Name the sampling settings that a hosted model's API has no place for."""
    provider = name.partition("/")[0]
    if provider == "anthropic":
        return set(SAMPLING)
    return {"min_p", "repetition_penalty"} if provider in _OWN_PROTOCOL else set()


def provider_of(model: ModelSettings) -> str:
    return model.name.partition("/")[0]


def room_to_reason(model: ModelSettings, is_known_to: bool) -> int:
    """Return how many tokens to add to each request's cap, for the model's reasoning."""
    effort = _effort(model)
    if effort:
        return max(_REASONING_ROOM[effort], model.thinking_tokens or 0)
    if model.thinking_tokens is not None:
        return model.thinking_tokens
    return _REASONING_ROOM["medium"] if is_known_to or model.thinking else 0


def generate_options(
    model: ModelSettings, role: str, sampling: Sampling, room: int
) -> dict[str, Any]:
    """Build the fields of Inspect's `GenerateConfig`."""
    cap = sampling.max_tokens + room
    body = dict(model.extra_body)
    takes_top_k = provider_of(model) in _OWN_PROTOCOL
    for key in ("min_p", "repetition_penalty", *([] if takes_top_k else ["top_k"])):
        if getattr(sampling, key) is not None:
            body[key] = getattr(sampling, key)
    if provider_of(model) == "vllm":
        body.setdefault("chat_template_kwargs", model.template_options)
    return {
        "max_tokens": max(cap, FEWEST_TOKENS) if provider_of(model) == "openai" else cap,
        "temperature": sampling.temperature,
        "top_k": sampling.top_k if takes_top_k else None,
        "top_p": sampling.top_p,
        "reasoning_effort": _effort(model),
        # To find whether it may have summaries, Inspect makes a paid call of its own.
        "reasoning_summary": "none" if role in ("auditor", "judge") else None,
        "extra_headers": model.extra_headers or None,
        "extra_body": body or None,
        "max_retries": 0,
        "max_connections": _INSPECT_CONNECTIONS,
    }


def held_to_fields(prompt: Prompt) -> tuple[list[Message], dict[str, Any]]:
    """Give a prompt's messages and Inspect's `response_schema`, to ask for an answer in JSON."""
    *earlier, last = prompt.messages
    asked = f"{last.content}\n\nGive those parts as the fields of one JSON object, with no tags."
    schema = {
        "type": "object",
        "properties": dict(prompt.fields),
        "required": list(prompt.fields),
        "additionalProperties": False,
    }
    return [*earlier, last.replace(content=asked)], {
        "name": "answer",
        "json_schema": schema,
        "strict": True,
    }


def name_for_inspect(model: ModelSettings) -> str:
    """Name the model for Inspect, whose vllm provider allows only one address for each name."""
    if provider_of(model) != "vllm" or not model.base_url:
        return model.name
    # Inspect spells an adapter BASE:ADAPTER.
    return "openai-api/vllm/" + model.name.removeprefix("vllm/").rpartition(":")[2]


def client_options(model: ModelSettings) -> dict[str, Any]:
    """Build the provider's own arguments to Inspect's `get_model`."""
    provider = provider_of(model)
    options: dict[str, Any] = {}
    if provider in ("openai", "openai-api", "anthropic"):
        # Their clients would try again unseen, even when the credit is spent.
        options["max_retries"] = 0
    if name_for_inspect(model) != model.name:
        options["api_key"] = os.environ.get("VLLM_API_KEY", "inspectai")
    if provider == "anthropic" and model.extra_body:
        # From a request's config, it passes on only the fields that it knows.
        options["extra_body"] = model.extra_body
    fields = {*model.extra_body, *(model.sampling.keys() - {"temperature", "top_p"})}
    if provider == "openai" and not fields <= _RESPONSES_API_FIELDS:
        options["responses_api"] = False
    return options


def _effort(model: ModelSettings) -> Effort | None:
    """Choose the reasoning effort. For Claude, giving one is the only way to turn thinking on."""
    if model.thinking and provider_of(model) == "anthropic":
        return model.reasoning_effort or "medium"
    return model.reasoning_effort
