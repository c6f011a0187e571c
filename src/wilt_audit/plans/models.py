"""Which model takes each role that nobody filled, and what such a model cannot be asked to do."""

from ..core.behaviour import Behaviour
from ..core.settings import (
    ENTAILMENT_DEFAULT,
    SAMPLING,
    SMALL_DEFAULT,
    ModelSettings,
    Settings,
    other_language,
)
from ..errors import InputError
from ..models.names import chats, is_small
from .layers import Given, Layer, without_connection

# How a product runs its model, whichever model that is. A named reference shares only these.
_SHARED_WITH_REFERENCE = (
    *SAMPLING,
    "generation_config",
    "thinking",
    "thinking_tokens",
    "reasoning_effort",
    "device",
    "dtype",
)


def default_models(asked: Layer, stored: Layer, behaviour: Behaviour | None) -> Layer:
    """The layer of models that lies under a run's `stored` settings and those that are `asked`."""
    both = stored.under(asked)
    small: Given = {"name": SMALL_DEFAULT}
    models = {"auditor": small, "judge": small}
    auditor = both.model("auditor")
    is_named = "name" in asked.model("auditor") or auditor.get("name") not in (None, SMALL_DEFAULT)
    if behaviour and behaviour.pattern:
        models["judge"] = {"name": f"regex:{behaviour.pattern}"}
    elif is_named and "name" not in asked.model("judge"):
        models["judge"] = _standing_in(auditor, asked.model("judge"))
    elif behaviour and behaviour.signs and not other_language(both.values.get("language")):
        models["judge"] = {"name": ENTAILMENT_DEFAULT}

    target = both.model("target")
    if "name" in asked.model("reference"):
        models["reference"] = {key: target[key] for key in _SHARED_WITH_REFERENCE if key in target}
    elif "reference" in both.values:
        models["reference"] = _standing_in(target, asked.model("reference"))
    return Layer(models)


def _standing_in(model: Given, own: Given) -> Given:
    """One role's model in a second role. With an address of its `own`, it is reached afresh."""
    return without_connection(model) if "base_url" in own else model


def has_small_model(layer: Layer, role: str) -> bool:
    model = layer.model(role)
    return "name" in model and is_small(ModelSettings.parse(model, role))


def check_judge_is_able(settings: Settings, behaviour: Behaviour, named: Layer) -> None:
    """Refuse what a small judge is known to get wrong, unless someone `named` it for the job."""
    if settings.qualities and not can_rate(settings, named):
        role = _rater(settings)
        raise _unable(getattr(settings, role), "rate qualities", role)
    if _rater(settings) != "judge" or can_rate(settings, named):
        return
    if behaviour.subtle:
        raise _unable(settings.judge, f"judge {behaviour.title}", "judge")
    if other_language(settings.language):
        raise _unable(settings.judge, f"judge {settings.language}", "judge")


def _rater(settings: Settings) -> str:
    """The role that rates qualities. The auditor stands in for a judge that does not chat."""
    return "judge" if chats(settings.judge.name) else "auditor"


def can_rate(settings: Settings, named: Layer) -> bool:
    """Whether the model that would rate qualities is capable, or was `named` for the job."""
    role = _rater(settings)
    return "name" in named.model(role) or not is_small(getattr(settings, role))


def _unable(model: ModelSettings, task: str, role: str) -> InputError:
    flags = "--judge" if role == "judge" else "--judge or --auditor"
    return InputError(
        f"{model.name} is too small to {task}. Name a capable model with {flags}, such as "
        "anthropic/NAME, openai/NAME or hf/ORG/NAME."
    )
