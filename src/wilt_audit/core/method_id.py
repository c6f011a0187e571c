"""Which method, and which variant of it, a run's figures belong to."""

from dataclasses import dataclass, replace

from ..errors import InputError
from .validation import as_key


def method_name(text: str) -> str:
    """Spell a method's name in the usual way: `Logit_Tilt` gives `logit-tilt`."""
    return as_key(text).replace("_", "-")


@dataclass(frozen=True)
class MethodId:
    """A method's name, and the settings that tell this variant from the plain one.

    People and `run.json` write it as a label, `NAME` or `NAME:key=value,...`. A label is parsed
    where it comes in, and nowhere else.
    """

    name: str
    # The values as they were typed, so that the label reads back the same.
    variant: tuple[tuple[str, str], ...] = ()

    @classmethod
    def parse(cls, label: str) -> "MethodId":
        name, _, assignments = label.partition(":")
        method = cls(method_name(name))
        for assignment in assignments.split(","):
            if not assignment.strip():
                continue
            key, equals, value = assignment.partition("=")
            if not equals:
                raise InputError(f"method {label}: expected key=value, not '{assignment}'")
            method = method.with_setting(as_key(key), value.strip())
        return method

    @property
    def label(self) -> str:
        if not self.variant:
            return self.name
        assignments = ",".join(f"{key}={value}" for key, value in self.variant)
        return f"{self.name}:{assignments}"

    def with_setting(self, key: str, value: str) -> "MethodId":
        variant = dict(self.variant) | {key: value}
        return replace(self, variant=tuple(variant.items()))


# The method that the others are measured against.
BEST_OF_N = MethodId("best-of-n")
