"""Which model plays which role."""

import logging
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date

from ..core.model_settings import ModelSettings
from ..core.settings import Settings
from . import names
from .base import Allowance, ChatModel
from .encoders import Embedder, Encoder, Entailer
from .hosted import HostedModel
from .served.launching import Launcher, needs_server
from .served.model import ServedModel
from .served.probe import Lacking
from .served.process import keep_only, stopping_servers
from .served.traffic import Traffic
from .tokens import TokenModel, token_model

__all__ = ["Roles", "Session", "needs_server", "stopping_servers"]

log = logging.getLogger(__name__)


@dataclass
class Session:
    """What one command carries from one run to the next."""

    # Loaded weights, by the model's name.
    resident: dict[str, object] = field(default_factory=dict)
    allowance: Allowance = field(default_factory=Allowance)


class Roles:
    """A run's models, by role. Each is made on request, and loads when first used."""

    def __init__(
        self,
        settings: Settings,
        today: date,
        session: Session | None = None,
        text_only: Collection[str] = (),
        served_together: Collection[str] | None = (),
    ) -> None:
        """Set up the roles. `text_only` names served models that the run has used as text only.

        Any servers are planned for the roles in `served_together`. With None, none is started.
        """
        self._text_only = text_only
        self._settings = settings
        self._today = today
        self._session = session or Session()
        self._made: dict[tuple[str, str], ChatModel] = {}
        self._traffic: dict[str | None, Traffic] = defaultdict(Traffic)
        # An earlier run's weights make way for this one's.
        needed = {settings.target.name, settings.auditor.name, settings.judge.name}
        needed.update(model.name for model in (settings.reference, settings.writer) if model)
        for name in self._session.resident.keys() - needed:
            del self._session.resident[name]
        has_local = any(names.token_backend(name) or names.encoder_in(name) for name in needed)
        self._launcher = None
        if served_together is not None:
            self._launcher = Launcher(settings, served_together, has_local)
        if served_together and not any(name.startswith("vllm/") for name in needed):
            keep_only([])

    @property
    def target(self) -> ChatModel:
        return self.model(self._settings.target, "target")

    @property
    def auditor(self) -> ChatModel:
        return self.model(self._settings.auditor, "auditor")

    @property
    def judge(self) -> ChatModel:
        """The chat model that judges. The auditor stands in for a judge that does not."""
        if not names.chats(self._settings.judge.name):
            return self.auditor
        return self.model(self._settings.judge, "judge")

    @property
    def scorer(self) -> ChatModel | Encoder | None:
        """The model that gives the scores, or None if the judge is a pattern."""
        name = self._settings.judge.name
        if names.encoder_in(name):
            return (Entailer if names.is_entailer(name) else Embedder)(self._settings)
        return self.judge if names.chats(name) else None

    @property
    def reference(self) -> ChatModel | None:
        settings = self._settings.reference
        return self.model(settings, "reference") if settings else None

    @property
    def writer(self) -> ChatModel | None:
        settings = self._settings.writer
        return self.model(settings, "writer") if settings else None

    def second(self, name: str) -> TokenModel:
        """Make a model to mix with the target, on the target's device or server."""
        target = self._settings.target
        settings = ModelSettings(name=name, device=target.device, base_url=target.base_url)
        if names.is_served(name, "second"):
            settings = settings.replace(tokenizer=target.tokenizer)
        return token_model(self.model(settings, "second"))

    def model(self, settings: ModelSettings, role: str) -> ChatModel:
        key = role, settings.name
        if key not in self._made:
            is_ours = bool(self._launcher) and needs_server(settings)
            if self._launcher and is_ours:
                settings = self._launcher.serve(settings, role)
            self._made[key] = self._make(settings, role)
            self._made[key].has_own_server = is_ours
        return self._made[key]

    def _make(self, settings: ModelSettings, role: str) -> ChatModel:
        allowance = self._session.allowance
        backend = names.token_backend(settings.name)
        if backend:
            placed = settings.replace(
                device=settings.device or self._settings.device,
                dtype=settings.dtype or self._settings.dtype,
            )
            return backend(placed, role, self._today, self._session.resident)
        if not names.is_served(settings.name, role):
            return HostedModel(settings, role, self._settings, allowance)

        why_text_only = "This run began without them. Use another folder for --out."
        if settings.name not in self._text_only:
            try:
                traffic = self._traffic[settings.base_url]
                return ServedModel(settings, role, self._today, self._settings, allowance, traffic)
            except Lacking as error:
                why_text_only = str(error)
                log.warning("%s gives only text. %s", settings.name, why_text_only)
        return HostedModel(settings, role, self._settings, allowance, why_text_only)
