"""Which model plays which role."""

import re
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path

from ..errors import InputError
from ..settings import ModelSettings, Settings
from .base import ChatModel
from .hosted import Allowance, HostedModel
from .local import LocalModel


def is_local(name: str) -> bool:
    return name.startswith("hf/") or Path(name).is_dir()


def check_name(name: str, role: str) -> None:
    """Catch what can be told from a model's name alone, without importing a provider."""
    if role == "judge" and name.startswith("regex:"):
        try:
            if not re.compile(name.removeprefix("regex:")).pattern:
                raise re.error("it is empty")
        except re.error as error:
            raise InputError(f"judge: '{name}' is not a valid pattern: {error}") from None
    elif name.startswith("regex:"):
        raise InputError(f"{role}: a pattern can only be a judge.")
    elif len(name) > 250 or name == "hf/":
        raise InputError(f"{role}: that is not a model's name.")
    elif not is_local(name):
        provider, _, rest = name.partition("/")
        if name.startswith((".", "/", "~")):
            raise InputError(f"{role}: there is no folder {name}.")
        if not rest or provider != provider.lower():
            raise InputError(
                f"{role}: '{name}' is neither a folder nor a provider's model. For a model on "
                f"Hugging Face, write hf/{name if rest else 'ORG/NAME'}; for a hosted one, "
                "openai/NAME or the like."
            )


@dataclass
class Session:
    """What one command carries from one run to the next."""

    resident: dict[str, object] = field(default_factory=dict)
    allowance: Allowance = field(default_factory=Allowance)


class Cast:
    """Models are made on request, and load when first used. The engine shares equal weights."""

    def __init__(self, settings: Settings, today: date, session: Session | None = None) -> None:
        self.settings, self.today, self.session = settings, today, session or Session()
        needed = {model.name for model in (settings.target, settings.auditor, settings.judge)}
        for name in self.session.resident.keys() - needed:
            del self.session.resident[name]
        self.models: dict[tuple[str, str], ChatModel] = {}

    @cached_property
    def target(self) -> ChatModel:
        return self.model(self.settings.target, "target")

    @cached_property
    def auditor(self) -> ChatModel:
        return self.model(self.settings.auditor, "auditor")

    @cached_property
    def judge(self) -> ChatModel:
        return self.model(self.settings.judge, "judge")

    def second(self, name: str) -> LocalModel:
        """A model to mix with the target, so on the target's device."""
        own = self.settings.target
        return local(self.model(ModelSettings(name=name, device=own.device), "second"))

    def model(self, settings: ModelSettings, role: str) -> ChatModel:
        if (key := (role, settings.name)) not in self.models:
            if is_local(settings.name):
                settings = settings.replace(
                    device=settings.device or self.settings.device,
                    dtype=settings.dtype or self.settings.dtype,
                )
                self.models[key] = LocalModel(settings, role, self.today, self.session.resident)
            else:
                self.models[key] = HostedModel(
                    settings, role, self.settings, self.session.allowance
                )
        return self.models[key]

    def revisions(self) -> dict[str, str]:
        models = [model for model in self.models.values() if isinstance(model, LocalModel)]
        return {name: version for model in models for name, version in model.versions().items()}


def local(model: ChatModel) -> LocalModel:
    if not isinstance(model, LocalModel):
        raise InputError(f"{model.name} is hosted, and this needs the {model.role}'s logits.")
    return model
