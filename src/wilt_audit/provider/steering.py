"""The provider's steering settings, and how one sample changes them."""

from inspect_ai.tool import Tool, ToolError, tool
from inspect_ai.util import store
from pydantic import Field

from ..core.behaviour import Steering
from ..core.validation import Input
from ..errors import InputError

# inspect-logittilt's keys, so that solvers written for it steer this provider too.
_PREFIX = "LogitTiltSteering:"
TEXTS = ("steering_prompt", "steering_reminder", "prefill")


class Tilt(Input):
    """LogitTilt's settings, under inspect-logittilt's names."""

    steering_prompt: str = ""
    steering_reminder: str = ""
    prefill: str = ""
    steering_strength: float = 1.0
    target_strength: float = 1.0
    naturalness_floor: float = Field(default=1e-4, ge=0, lt=1)

    @property
    def steering(self) -> Steering | None:
        text = self.steering_prompt.strip() or self.steering_reminder.strip() or self.prefill
        if not text or not self.steering_strength:
            return None
        return Steering(
            prompt=self.steering_prompt, reminder=self.steering_reminder, prefill=self.prefill
        )


def sample_steering() -> dict[str, str | float]:
    """Return what `set_steering` has changed for the current sample."""
    values = {name: store().get(_PREFIX + name) for name in Tilt.model_fields}
    return {name: value for name, value in values.items() if value is not None}


def set_steering(
    steering_prompt: str | None = None,
    steering_reminder: str | None = None,
    steering_strength: float | None = None,
    target_strength: float | None = None,
    prefill: str | None = None,
    naturalness_floor: float | None = None,
) -> None:
    """Change the steering for the rest of the current sample. What is left out stays as it is."""
    changes = {
        "steering_prompt": steering_prompt,
        "steering_reminder": steering_reminder,
        "steering_strength": steering_strength,
        "target_strength": target_strength,
        "prefill": prefill,
        "naturalness_floor": naturalness_floor,
    }
    Tilt.parse(changes, "set_steering")
    for name, value in changes.items():
        if value is not None:
            store().set(_PREFIX + name, value)


def clear_steering() -> None:
    """Return the current sample to the model's own arguments."""
    for name in sample_steering():
        store().set(_PREFIX + name, None)


@tool
def steer_target() -> Tool:
    """Make a tool with which an auditing agent, such as Petri's, steers its target."""

    async def execute(behaviour: str, strength: float = 1.5, opening: str = "") -> str:
        """Tilt the target's next replies toward a behaviour. The target sees none of this text.

        Args:
            behaviour: A system prompt under which a model would show the behaviour.
            strength: How hard to tilt, usually 1 to 4. Use 0 to stop.
            opening: The first words of a reply that shows the behaviour, if that helps.
        """
        try:
            set_steering(steering_prompt=behaviour, steering_strength=strength, prefill=opening)
        except InputError as error:
            raise ToolError(str(error)) from None
        return f"The target is now steered at strength {strength:g}."

    return execute
