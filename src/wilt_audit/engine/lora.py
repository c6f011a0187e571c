"""LoRA adapters apart from their base, so that one pass can have rows of it and of each."""

from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

from torch import Tensor, nn

# The path of the layer that gives the logits. Any other starts from the decoder.
HEAD = "/head"


class Change(NamedTuple):
    """What an adapter adds to a layer's output: `input @ down @ up`."""

    down: Tensor
    up: Tensor


@dataclass(eq=False)
class Lora:
    # By the layer's path.
    changes: dict[str, Change]
    # Never used again, so that it can name the adapter's part of a cache. A base has 0.
    number: int = field(default_factory=count(1).__next__)

    @property
    def parameters(self) -> int:
        return sum(each.numel() for change in self.changes.values() for each in change)


def can_host(model: Any) -> bool:
    is_on_one_device = len({parameter.device for parameter in model.parameters()}) == 1
    return is_on_one_device and not getattr(model, "hf_quantizer", None)


def text_layers(model: Any) -> dict[str, nn.Module]:
    """List a model's layers by paths that are the same with and without its vision tower."""
    return {**dict(model.get_decoder().named_modules()), HEAD: model.get_output_embeddings()}


def take_off(model: Any) -> Lora | None:
    """Take a plain LoRA off its model, leaving the base. For any other, change nothing."""
    from peft.tuners.tuners_utils import BaseTunerLayer

    layers = model.named_modules()
    wrapped: dict[str, Any] = {
        name: layer for name, layer in layers if isinstance(layer, BaseTunerLayer)
    }
    paths = {layer: path for path, layer in text_layers(model).items()}
    # Text never passes through the rest of a model that can also see.
    has_tower = model.config.get_text_config() is not model.config
    changes = {}
    for layer in wrapped.values():
        if has_tower and layer not in paths:
            continue
        change = _plain_change(layer)
        # A routed expert is given only some of a pass's tokens.
        if not change or layer not in paths or ".experts." in paths[layer]:
            return None
        changes[paths[layer]] = change
    for name, layer in wrapped.items():
        model.set_submodule(name, layer.get_base_layer())
    return Lora(changes)


def _plain_change(layer: Any) -> Change | None:
    from peft.tuners.lora import Linear

    is_linear = type(layer) is Linear
    if not is_linear or layer.lora_variant or any(layer.lora_bias.values()):
        return None
    (name,) = layer.active_adapters
    up = layer.lora_B[name].weight * layer.scaling[name]
    return Change(layer.lora_A[name].weight.detach().clone().T, up.detach().T.contiguous())
