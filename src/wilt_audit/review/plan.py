"""Settings for the commands that start no conversation."""

from ..core.behaviour import Behaviour
from ..core.settings import SMALL_DEFAULT, ModelSettings, Settings
from ..models.names import check_model
from ..run.defaults import default_models
from ..run.layers import Given, Layer, merged_model, read_options


def settings_for_review(stored: Settings, given: Given) -> Settings:
    """A run's own settings, under those given for judging or scoring it again."""
    asked = read_options(given)
    # The run's device may not exist on this machine.
    values = stored.model_dump(exclude_none=True) | {"device": "auto"}
    for role in ("auditor", "judge"):
        # Another model does not take over the mode or revision of the run's own.
        if "name" in asked.model(role):
            del values[role]
    return Layer(values).under(asked).settings()


def model_for_rescoring(name: str, given: Given) -> ModelSettings:
    """The model to score replies under. It takes what is given for an unnamed `target`."""
    as_target = read_options(given).model("target")
    model = ModelSettings.parse(merged_model(as_target, {"name": name}), "model")
    check_model(model, "model")
    return model


def settings_without_target(given: Given, judged: Behaviour | None = None) -> Settings:
    """Settings for drafting a behaviour, or for checking a judge of the behaviour `judged`."""
    # The target is never used, so never loaded.
    asked = Layer({"target": {"name": SMALL_DEFAULT}}).under(read_options(given))
    return default_models(asked, Layer(), judged).under(asked).settings()
