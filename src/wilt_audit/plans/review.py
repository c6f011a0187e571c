"""Settings for the commands that start no conversation."""

from ..behaviour import Behaviour
from ..models.names import check_name
from ..settings import SMALL_DEFAULT, ModelSettings, Settings
from .layers import Given, Layer, read_options


def settings_for_review(stored: Settings, given: Given) -> Settings:
    """A run's own settings, under those given for judging or scoring it again."""
    asked = read_options(given)
    values = stored.model_dump(exclude_none=True)
    for role in ("auditor", "judge"):
        # Another model does not take over the mode or revision of the run's own.
        if "name" in asked.model(role):
            del values[role]
    # The run's device may not exist on this machine.
    values["device"] = "auto"
    return Layer(values).under(asked).settings()


def model_for_rescoring(name: str, given: Given) -> ModelSettings:
    """It stands where the target did, so takes whatever is given for `target`."""
    check_name(name, "model")
    as_target = read_options(given).model("target")
    return ModelSettings.parse({**as_target, "name": name}, "model")


def settings_without_target(given: Given, behaviour: Behaviour | None = None) -> Settings:
    """For drafting a behaviour or checking a judge. The target is never used, so never loaded."""
    stand_in = Layer({"target": {"name": SMALL_DEFAULT}})
    return stand_in.under(read_options(given)).settings(behaviour)
