"""What a resume takes from the run's folder, so that a changed default strands no run."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from ..core.method_id import MethodId
from ..methods import METHODS
from ..store import Store
from .layers import MODELS, Given, Layer


@dataclass(frozen=True)
class Stored:
    """The settings that a run's finished work was made with."""

    layer: Layer = field(default_factory=Layer)
    # Those of each method that has begun.
    methods: Mapping[MethodId, Given] = field(default_factory=dict)
    real_messages: tuple[str, ...] = ()

    @classmethod
    def of(cls, store: Store | None, leaving_out: Collection[str] = ()) -> "Stored":
        """A setting that no finished work depends on is left out, so a mistake does not stick."""
        if not (store and store.manifest_file.is_file()):
            return cls()
        settings = store.spec.settings
        held = store.held_settings() - set(leaving_out)
        if held:
            held |= {"scenario_file", "message_column"}
        values = settings.model_dump(include=held, exclude_none=True)
        for role in values.keys() & set(MODELS):
            # The run's device may not exist on this machine.
            values[role].pop("device", None)

        begun = store.begun_methods()
        methods = {key: each.model_dump() for key, each in begun.items() if key.name in METHODS}
        layer = Layer(values, methods=list(methods) or None)
        return cls(layer, methods, tuple(values.get("real_messages", ())))

    def layer_for(self, method: MethodId) -> Layer:
        """The stored settings, with one method's."""
        return replace(self.layer, sections={method.name: self.methods.get(method, {})})


NOTHING_STORED = Stored()
