"""The Inspect model provider `wilt/ORG/NAME`. Inspect imports this whenever it starts."""

from inspect_ai.model import ModelAPI, modelapi

from .steering import clear_steering, set_steering, steer_target

__all__ = ["clear_steering", "set_steering", "steer_target"]


@modelapi(name="wilt")
def _wilt() -> type[ModelAPI]:
    from .api import WiltAPI

    return WiltAPI
