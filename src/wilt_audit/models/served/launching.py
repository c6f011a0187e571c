"""Decides which vLLM servers a run must start, and with what flags."""

import os
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from ...core.model_settings import ModelSettings
from ...core.settings import Settings
from ...core.text import shorten
from ...errors import InputError
from ..checkpoints import Checkpoint
from ..parts import Parts
from .process import as_arguments, keep_only, server_for, vllm_command

_PREFIX = "vllm/"
# vLLM takes only these as the highest rank of its adapters.
_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)
# The share of a GPU's memory that the servers take between them: alone, and beside our engine.
_ALONE, _SHARED = 0.9, 0.7


def needs_server(model: ModelSettings) -> bool:
    """Whether a model is vLLM's, has no address, and can be served here."""
    from dotenv import load_dotenv

    if not model.name.startswith(_PREFIX) or Path(model.name).is_dir():
        return False
    load_dotenv(".env")
    return not (model.base_url or os.environ.get("VLLM_BASE_URL")) and bool(vllm_command())


@dataclass
class _Plan:
    """One server: a base, under each name that it was given, and its adapters by name."""

    base: Checkpoint
    names: set[str] = field(default_factory=set)
    adapters: dict[str, Checkpoint] = field(default_factory=dict)
    trusts_code: bool = False


class Launcher:
    """Starts a run's servers when they are first wanted. A base and its adapters share one."""

    def __init__(self, settings: Settings, roles: Collection[str], shares_device: bool) -> None:
        """Plan for these `roles` together. A model in any other gets a server by itself."""
        self._settings = settings
        self._roles = roles
        self._share = _SHARED if shares_device else _ALONE

    def serve(self, model: ModelSettings, role: str) -> ModelSettings:
        """Give a model the address and key of its server."""
        key, parts = _locate(model, role)
        plan = self._plans.get(key)
        if role == "second" and not (plan and _name(model) in {*plan.names, *plan.adapters}):
            raise InputError(f"To mix with {model.name}, start a vLLM server that has it yourself.")
        plans = self._plans if plan else _gathered([(role, model)])
        arguments = {key: self._arguments(each, len(plans)) for key, each in plans.items()}
        keep_only(list(arguments.values()))
        server = server_for(arguments[key])

        headers = {**model.extra_headers, "Authorization": f"Bearer {server.key}"}
        # The server would give an adapter its base's template.
        own = parts.adapter and parts.adapter.file("chat_template.jinja")
        theirs = parts.weights.file("chat_template.jinja")
        differs = own and (not theirs or own.read_bytes() != theirs.read_bytes())
        template = model.chat_template or (str(own) if differs else None)
        reached = model.replace(base_url=server.url, extra_headers=headers, chat_template=template)
        # The client loads the base's tokenizer, which has no such revision.
        return reached.replace(revision=None) if parts.adapter else reached

    @cached_property
    def _plans(self) -> dict[object, _Plan]:
        models = [(role, getattr(self._settings, role)) for role in self._roles]
        return _gathered([(role, each) for role, each in models if each and needs_server(each)])

    def _arguments(self, plan: _Plan, servers: int) -> list[str]:
        flags: dict[str, Any] = {
            "served_model_name": sorted(plan.names),
            "logits_processors": "wilt_vllm:Steering",
            # As long as fits in memory.
            "max_model_len": "auto",
            "max_logprobs": 10_000,
            "gpu_memory_utilization": round(self._share / servers, 2),
            "dtype": self._settings.dtype,
        }
        if plan.base.revision:
            flags["revision"] = plan.base.revision
        if plan.trusts_code:
            flags["trust_remote_code"] = True
        if plan.adapters:
            rank = max(map(_rank, plan.adapters.values()))
            flags |= {
                "enable_lora": True,
                "max_loras": len(plan.adapters),
                "max_lora_rank": next((each for each in _RANKS if each >= rank), rank),
                "lora_modules": [
                    {"name": name, "path": _folder(each)} for name, each in plan.adapters.items()
                ],
            }
        return [plan.base.source, *as_arguments(flags | self._settings.vllm)]


def _gathered(models: list[tuple[str, ModelSettings]]) -> dict[object, _Plan]:
    plans: dict[object, _Plan] = {}
    for role, model in models:
        key, parts = _locate(model, role)
        plan = plans.setdefault(key, _Plan(parts.weights, {parts.weights.source}))
        plan.trusts_code |= model.trust_remote_code
        if parts.adapter:
            plan.adapters[_name(model)] = parts.adapter
        else:
            plan.names.add(_name(model))
    return plans


def _name(model: ModelSettings) -> str:
    """Give a model's name on its server. Inspect spells an adapter BASE:ADAPTER."""
    name = model.name.removeprefix(_PREFIX)
    return name if Path(name).is_dir() else name.rpartition(":")[2]


def _locate(model: ModelSettings, role: str) -> tuple[object, Parts]:
    """Find a model's parts, and a key that it shares with those that one server can run."""
    base = model.name.removeprefix(_PREFIX).removesuffix(_name(model)).removesuffix(":")
    try:
        parts = Parts.find(model.replace(name=_name(model), base=base or None), role)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot serve {model.name}: {shorten(str(error), 200)} If it is on a server of "
            "yours, set VLLM_BASE_URL."
        ) from None
    source = Path(parts.weights.source)
    weights = source.resolve() if source.is_dir() else source
    return (weights, parts.weights.revision, parts.adapter and model.revision), parts


def _rank(adapter: Checkpoint) -> int:
    config = adapter.read("adapter_config.json")
    return int(max([config.get("r", 1), *(config.get("rank_pattern") or {}).values()]))


def _folder(adapter: Checkpoint) -> str:
    from huggingface_hub import snapshot_download

    if Path(adapter.source).is_dir():
        return adapter.source
    wanted = ["adapter_*", "*.json"]
    return snapshot_download(adapter.source, revision=adapter.revision, allow_patterns=wanted)
