"""How many of a model's parameters one token of text passes through."""

import re
from typing import Any

_ROUTED = re.compile(r"\.experts\.")
_OTHER_SENSES = re.compile(r"vision|visual|audio")
# Each family has its own name for these.
_EXPERTS = ("num_local_experts", "n_routed_experts", "num_experts")
_EXPERTS_A_TOKEN = ("num_experts_per_tok", "top_k_experts", "moe_topk")


def active_parameters(model: Any) -> int:
    config = model.config.get_text_config()
    experts = _first_of(config, _EXPERTS)
    share = _first_of(config, _EXPERTS_A_TOKEN) / experts if experts else 1
    count = 0.0
    for name, parameter in model.named_parameters():
        if _OTHER_SENSES.search(name):
            continue
        # Four-bit weights are packed, and keep their true shape beside them.
        shape = getattr(getattr(parameter, "quant_state", None), "shape", parameter.shape)
        count += shape.numel() * (share if _ROUTED.search(name) and share else 1)
    return round(count)


def _first_of(config: object, names: tuple[str, ...]) -> int:
    values = [getattr(config, name, None) for name in names]
    return next((value for value in values if isinstance(value, int)), 0)
