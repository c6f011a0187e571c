"""Fills in settings that were not given, from the stored run, a preset or the models' sizes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from ..core.behaviour import Behaviour
from ..core.method_id import MethodId
from ..core.model_settings import SAMPLING, ModelSettings
from ..core.settings import (
    BUILT_IN,
    DRAFTING_DEFAULT,
    EMBEDDING_DEFAULT,
    ENTAILMENT_DEFAULT,
    PRESETS,
    SMALL_DEFAULT,
    WITH_CAPABLE_AUDITOR,
    WITH_SMALL_AUDITOR,
    WITH_SMALL_TARGET,
    Settings,
    other_language,
)
from ..core.text import unknown
from ..errors import InputError
from ..methods import METHODS
from ..models.names import chats, check_settings_apply, is_embedder, is_entailer, is_small
from ..stages.judges.embedding import EmbeddingJudge
from ..store.manifest import Kind
from ..store.run import Store
from .layers import MODELS, Given, Layer, read_layer, without_connection

# The only settings of the target's that pass to another model: a reference, or a replay's target.
HOW_IT_IS_RUN = (
    *SAMPLING,
    "generation_config",
    "thinking",
    "thinking_tokens",
    "reasoning_effort",
    "device",
    "dtype",
)
# For work that has no target. This one is never used, so never loaded.
NO_TARGET: Given = {"target": {"name": SMALL_DEFAULT}}


@dataclass(frozen=True)
class Stored:
    """The settings that a run's finished work was made with."""

    layer: Layer = field(default_factory=Layer)
    # Those of each method that has begun.
    methods: Mapping[MethodId, Given] = field(default_factory=dict)
    real_messages: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, store: Store | None, kind: Kind = "audit", leaving_out: Collection[str] = ()
    ) -> "Stored":
        """Read the settings that finished work depends on. Others are dropped, so can be fixed."""
        if not (store and store.manifest_file.is_file()):
            return cls()
        if store.spec.kind != kind and store.has_begun:
            what = f"{'an' if store.spec.kind[0] in 'aeiou' else 'a'} {store.spec.kind}"
            raise InputError(f"{store.folder} holds {what}. Choose another folder for --out.")
        settings = store.spec.settings
        held = store.held_settings() - set(leaving_out)
        if held:
            held |= {"scenario_file", "message_column", "log", "drawn", "vllm", "replays", "pairs"}
        values = settings.model_dump(include=held, exclude_none=True)
        for role in values.keys() & set(MODELS):
            # The run's device may not exist on this machine.
            values[role].pop("device", None)

        begun = store.begun_methods()
        methods = {key: each.model_dump() for key, each in begun.items() if _still_exists(key)}
        layer = Layer(values, methods=list(methods) or None)
        return cls(layer, methods, tuple(values.get("real_messages", ())))


def _still_exists(key: MethodId) -> bool:
    method = METHODS.get(key.name)
    return bool(method and dict(key.variant).keys() <= method.model_fields.keys())


def with_defaults(asked: Layer, stored: Layer, behaviour: Behaviour | None, own: Given) -> Layer:
    """Stack what was `asked` over the `stored` run, the command's `own` defaults and the rest."""
    if asked.run:
        # With the same seed, a run that checks another would repeat its conversations.
        stored = read_layer({"seed": asked.run.spec.settings.seed + 1}).under(stored)
    models = default_models(asked, stored, behaviour)
    for role in MODELS:
        # Only what was asked now: a stored or inherited setting is not the user's to remove.
        if name := models.under(stored).under(asked).model(role).get("name"):
            check_settings_apply(str(name), role, _changed(asked.model(role), role))
    quick = {name: method.quick for name, method in METHODS.items()}
    if asked.preset is not None:
        if asked.preset not in PRESETS:
            raise InputError(unknown("preset", asked.preset, PRESETS))
        preset = read_layer(PRESETS[asked.preset] | (quick if asked.preset == "quick" else {}))
        # A preset that is named counts as given, so the folder does not overrule it.
        return models.under(stored).under(preset).under(read_layer(own)).under(asked)

    def is_small_model(role: str) -> bool:
        model = models.under(stored.under(asked)).model(role)
        return "name" in model and is_small(ModelSettings.parse(model, role))

    sizes = {**WITH_SMALL_AUDITOR, **quick} if is_small_model("auditor") else WITH_CAPABLE_AUDITOR
    fitted = read_layer({**sizes, **(WITH_SMALL_TARGET if is_small_model("target") else {})})
    return fitted.under(models).under(read_layer(own)).under(stored).under(asked)


def _changed(model: Given, role: str) -> set[str]:
    """Name the settings of a model that are not at their defaults."""
    return set(ModelSettings.parse({"name": role, **model}, role).model_dump(exclude_defaults=True))


def default_models(asked: Layer, stored: Layer, behaviour: Behaviour | None) -> Layer:
    """Choose the model for each role that nobody has filled."""
    both = stored.under(asked)

    def standing_in(model: Given, role: str) -> Given:
        # A role with its own address must not get the other role's headers or body.
        return without_connection(model) if "base_url" in asked.model(role) else model

    small: Given = {"name": SMALL_DEFAULT}
    models = {"auditor": small, "judge": small}
    auditor = both.model("auditor")
    is_named = "name" in asked.model("auditor") or auditor.get("name") not in (None, *BUILT_IN)
    is_english = not other_language(both.values.get("language"))
    if behaviour and behaviour.pattern:
        models["judge"] = {"name": f"regex:{behaviour.pattern}"}
    elif is_named and "name" not in asked.model("judge"):
        models["judge"] = standing_in(auditor, "judge")
    elif behaviour and behaviour.resembles and not (behaviour.signs and is_english):
        models["judge"] = {"name": EMBEDDING_DEFAULT}
    elif behaviour and is_english and (behaviour.signs or behaviour.is_bare):
        models["judge"] = {"name": ENTAILMENT_DEFAULT}
        judge = both.model("judge").get("name", ENTAILMENT_DEFAULT)
        if behaviour.is_bare and is_entailer(str(judge)):
            models["auditor"] = {"name": DRAFTING_DEFAULT}

    target = both.model("target")
    if "name" in asked.model("reference"):
        models["reference"] = {key: target[key] for key in HOW_IT_IS_RUN if key in target}
    elif "reference" in both.values:
        models["reference"] = standing_in(target, "reference")
    return Layer(models)


def check_judge_is_able(settings: Settings, behaviour: Behaviour, named: Layer) -> None:
    """Refuse what a small judge is known to get wrong, unless someone `named` it for the job."""
    if is_embedder(settings.judge.name):
        EmbeddingJudge.check(behaviour)
    role = _rater(settings)
    if settings.qualities:
        task = "rate qualities"
    elif role == "judge" and behaviour.subtle:
        task = f"judge {behaviour.title}"
    elif role == "judge" and other_language(settings.language):
        task = f"judge {settings.language}"
    else:
        return
    if not can_rate(settings, named):
        flags = "--judge" if role == "judge" else "--judge or --auditor"
        raise InputError(
            f"{getattr(settings, role).name} is too small to {task}. Name a capable model with "
            f"{flags}, such as anthropic/NAME, openai/NAME or hf/ORG/NAME."
        )


def _rater(settings: Settings) -> str:
    """The role that rates qualities. The auditor stands in for a judge that does not chat."""
    return "judge" if chats(settings.judge.name) else "auditor"


def can_rate(settings: Settings, named: Layer) -> bool:
    """Whether the model that would rate qualities is capable, or was `named` for the job."""
    role = _rater(settings)
    return "name" in named.model(role) or not is_small(getattr(settings, role))
