"""The fast path: all rows go through the model in one pass, over one pool of cache slots."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from torch import Tensor

from . import cpu
from .attention import ATTENTION
from .cache import Pool, Step, current
from .errors import UnsupportedModel
from .layout import Layout
from .long_rope import RowwiseLongRope
from .lora import HEAD, Change, Lora, text_layers
from .memory import free_bytes
from .prefixes import PrefixTree, Row, Segment
from .recurrent import Plan
from .runner import Runner, active_parameters

# In a gated delta rule: the layers that give a state's decay, and how much is added to it.
_GATES = ("in_proj_a", "in_proj_b")


class PagedRunner(Runner):
    def __init__(self, model: Any, vocabulary: int | None = None) -> None:
        """Adapt a model to the pool, or raise `UnsupportedModel`, perhaps after changing it."""
        config = model.config.get_text_config()
        self.pool = Pool(config)
        self._adapted: set[str] = set()
        # Now, as packed weights cannot be counted.
        parameters = active_parameters(model)
        prefixes = PrefixTree(recurrent=bool(self.pool.recurrent_layers))
        # Before the plain pass, on which torch's own bfloat16 would spend seconds.
        cpu.prepack(model)
        try:
            super().__init__(model, vocabulary, prefixes, parameters)
        except AttributeError as error:
            raise UnsupportedModel(f"it reaches into its linear layers ({error})") from error
        self._adapt(config)
        self._set_limits(self._check_against_plain_pass())
        self._largest = self._limits
        self.clear()

    def admit(self, lora: Lora) -> None:
        """Let rows have an adapter that was taken off a model with the same base."""
        layers = text_layers(self.model)
        if not layers.keys() >= lora.changes.keys():
            raise UnsupportedModel("its adapter is for layers that its base has elsewhere")
        for path, change in lora.changes.items():
            lora.changes[path] = Change(*(each.to(self.device) for each in change))
            if path not in self._adapted:
                # Before any hook that closes a gate.
                layers[path].register_forward_hook(partial(_with_loras, path), prepend=True)
                self._adapted.add(path)

    def forward(self, segments: Sequence[Segment]) -> Tensor:
        if not self.pool.recurrent_layers:
            return self._logits(Step(self.pool, Layout(segments)))
        plan = Plan(segments, self.pool.states, self.device, self._can_pad)
        logits = self._logits(Step(self.pool, Layout(segments), plan))
        for row, end, _, _, state in plan.pieces:
            row.state = state
            if end in row.stops:
                self.prefixes.snapshot(row.slots[end - 1], state)
        return logits

    def clear(self) -> None:
        super().clear()
        self.pool.clear()

    def _resize(self, slots: int) -> None:
        self.pool.resize(slots)
        self.prefixes.grow(slots)

    def _logits(self, step: Step) -> Tensor:
        """Call the model, for the logits of the wanted tokens."""
        count = step.layout.wanted
        at = step.layout.on(self.device)
        # A model cannot be asked for none.
        keep = at.wanted[: max(1, count)]
        outer = current.set(step)
        try:
            output = self.model(
                input_ids=at.ids[None],
                position_ids=at.positions[None],
                logits_to_keep=keep,
                cache=step,
                use_cache=True,
            )
        finally:
            current.reset(outer)
        logits: Tensor = output.logits.flatten(0, 1)[:count]
        return logits.to(self.device)

    def _adapt(self, config: Any) -> None:
        config._attn_implementation = ATTENTION
        cpu.fuse_norms(self.model)
        for name, module in list(self.model.named_modules()):
            if getattr(module, "rope_type", None) == "longrope":
                long_after = config.rope_parameters["original_max_position_embeddings"]
                self.model.set_submodule(name, RowwiseLongRope(module, long_after))
                self.prefixes.long_after = long_after
        layers = [each for each in self.model.modules() if hasattr(each, "conv1d")]
        if self.pool.recurrent_layers not in (0, len(layers)):
            raise UnsupportedModel("its recurrent layers are of an unknown kind")
        # Padding is harmless only where the gates on a state can be closed.
        self._can_pad = all(hasattr(each, gate) for each in layers for gate in _GATES)
        for layer in layers if self.pool.recurrent_layers else ():
            if fused := cpu.delta_rule_for(layer):
                layer.forward = partial(_at_once, fused)
                continue
            layer.forward = partial(_by_group, layer.forward)
            for gate in _GATES if self._can_pad else ():
                getattr(layer, gate).register_forward_hook(_without_padding)

    def _set_limits(self, row: Row) -> None:
        """Set the limits on rows and snapshots from the memory that one finished row takes."""
        for tensor in self.pool.tensors.values():
            self._slot_bytes[tensor.device] += tensor[0].nbytes
        if not row.state:
            return
        state_bytes = sum(tensor[0].nbytes for tensor in self.pool.states.tensors.values())
        states = free_bytes(self.device) // state_bytes
        # A step holds a row's state as it was and as updated, and one layer's share in between.
        self.max_rows = max(2, min(self.max_rows, states // 16))
        self.prefixes.max_snapshots = max(2, min(4096, states // 6))


def _by_group(forward: Any, hidden_states: Tensor, *args: Any, **options: Any) -> Tensor:
    return current.get().plan.run(forward, hidden_states, *args, **options)


def _at_once(fused: Any, hidden_states: Tensor, *_: Any, **__: Any) -> Any:
    step = current.get()
    return fused(hidden_states, step.plan.groups, step.pool.states)


def _without_padding(layer: Any, inputs: Any, gate: Tensor) -> Tensor:
    return current.get().plan.without_padding(gate)


def _with_loras(path: str, layer: Any, inputs: tuple[Tensor], output: Tensor) -> None:
    """Add each adapter's change to a layer's output, for the tokens of that adapter's rows."""
    step = current.get()
    loras = step.layout.loras
    for lora in loras:
        if lora and path in lora.changes:
            down, up = lora.changes[path]
            low = inputs[0].to(down.dtype) @ down
            if len(loras) > 1:
                low *= step.mask(lora, path == HEAD, low.device).view(*low.shape[:-1], 1)
            output += low @ up
