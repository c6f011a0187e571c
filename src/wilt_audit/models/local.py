"""The token model that runs on our engine. Torch is imported only when one is checked or used."""

import asyncio
import logging
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError

from ..core.mixes import Completion, Context, Floats, Generation, Read
from ..core.records import Cost
from ..core.text import shorten
from ..engine.errors import EngineFailure
from ..errors import Failed, InputError
from ..formats.files import read_mapping
from .base import Prompt, size_in
from .checkpoints import Checkpoint, fingerprint, folder_fingerprint, stored_parameters
from .parts import Parts, source_of
from .tokens import TokenModel

if TYPE_CHECKING:
    from concurrent.futures import Future

    from ..engine.loading import Weights
    from ..engine.runner import Loaded
    from ..engine.worker import Engine
    from .template import Template

_LOAD_ERRORS = (OSError, ValueError, ImportError, RuntimeError, SafetensorError)

log = logging.getLogger(__name__)


class LocalModel(TokenModel):
    """A model on our engine. Its weights load on first use, and stay while `resident` has them."""

    @property
    def identity(self) -> str:
        return self._weights.identity

    @property
    def checkpoint(self) -> Checkpoint:
        return self._parts.weights

    @cached_property
    def template(self) -> "Template":
        from .template import Template

        try:
            tokenizer = self._parts.tokenizer()
        except (OSError, ValueError, TypeError) as error:
            raise self._cannot_load(error) from error
        return Template(tokenizer, self.name, self.today, self.settings.template_options)

    async def vocabulary(self) -> int:
        loaded = await self.loaded()
        return loaded.runner.vocabulary

    async def generate(self, request: Generation) -> Completion:
        completion: Completion = await self._submit(request)
        return completion

    async def read(self, request: Read) -> Floats:
        answer: Floats = await self._submit(request)
        return answer

    async def context(self, prompt: Prompt) -> Context:
        # The context may go into another model's mix, which will expect to find this one loaded.
        await self.loaded()
        return await super().context(prompt)

    async def ends(self) -> frozenset[int]:
        return self._ends

    def size(self) -> float:
        source = source_of(self.name)
        adapter = Path(source, "adapter_config.json")
        if adapter.is_file():
            base = self.settings.base or read_mapping(adapter).get("base_model_name_or_path")
            source = source_of(str(base))
        count = stored_parameters(source)
        config = Path(source, "config.json")
        if count and config.is_file() and read_mapping(config).get("quantization_config"):
            # Several parameters may be packed into each number, but none takes over a byte.
            return sum(file.stat().st_size for file in Path(source).glob("model*.safetensors"))
        return count or size_in(source)

    @cached_property
    def quantisation(self) -> str | None:
        quantised = self._parts.weights.read("config.json").get("quantization_config")
        return str(quantised.get("quant_method", "an unnamed method")) if quantised else None

    def generation_config(self) -> dict[str, Any]:
        return self._parts.generation_config()

    def revisions(self) -> dict[str, str]:
        """Return the Hub's commit or a fingerprint, for each place that a part comes from."""
        parts = self._parts
        checkpoints = {self.name: parts.adapter or parts.weights}
        if parts.adapter:
            checkpoints[f"{parts.weights.source}, the base of {self.name},"] = parts.weights
        if self.settings.tokenizer:
            checkpoints[self.settings.tokenizer] = Checkpoint(source_of(self.settings.tokenizer))
        revisions = {
            name: folder_fingerprint(each.source) or each.revision or ""
            for name, each in checkpoints.items()
        }
        template_file = self.settings.chat_template
        if template_file:
            revisions[template_file] = fingerprint([Path(template_file)])
        return revisions

    def check(self, tools: bool = False) -> None:
        from ..engine.loading import check_loadable

        weights = self._weights
        device = self._engine.device
        try:
            check_loadable(weights, device)
        except _LOAD_ERRORS as error:
            raise self._cannot_load(error) from error
        self.check_template(tools)

    async def load(self) -> None:
        await self.loaded()

    async def loaded(self) -> "Loaded":
        """Wait for the weights to load, and return what the engine has made of them."""
        loading = self._loading
        try:
            if not loading.done():
                # Shielded, because other tasks are waiting for the same weights.
                await asyncio.shield(asyncio.wrap_future(loading))
            loaded = loading.result()
        except _LOAD_ERRORS as error:
            raise self._cannot_load(error) from error
        if loaded.runner.slow_because and self.name not in self.resident:
            log.warning(
                "%s runs on the slow path, as %s. That is exact, but takes one reply at a time. "
                "For speed, serve it with vLLM.",
                self.name,
                loaded.runner.slow_because,
            )
        # Only now, or an earlier run's hold would end before the engine finds its weights.
        self.resident[self.name] = loaded
        return loaded

    async def _submit(self, request: Generation | Read) -> Any:
        from ..engine.jobs import Work

        loaded = await self.loaded()
        work = Work()
        try:
            answer = await asyncio.wrap_future(self._engine.submit(request, work))
        except EngineFailure as error:
            raise Failed("engine", f"{self.name}: {error}") from None
        finally:
            self.charge(Cost(seconds=work.seconds, parameters=loaded.parameters))
        self.charge(self.token_cost(request, answer))
        return answer

    @cached_property
    def _ends(self) -> frozenset[int]:
        return self._parts.end_tokens().union(self.template.ends)

    @cached_property
    def _loading(self) -> "Future[Loaded]":
        return self._engine.load(self._weights, len(self.template.tokenizer))

    @cached_property
    def _engine(self) -> "Engine":
        from ..engine.worker import Engine

        try:
            return Engine.on(self.settings.device or "auto")
        except RuntimeError as error:
            raise InputError(f"device: {error}") from error

    @cached_property
    def _parts(self) -> Parts:
        try:
            return Parts.find(self.settings, self.role)
        except (OSError, ValueError) as error:
            raise self._cannot_load(error) from error

    @cached_property
    def _weights(self) -> "Weights":
        from ..engine.loading import Weights

        weights, adapter = self._parts.weights, self._parts.adapter
        return Weights(
            weights.source,
            weights.revision,
            adapter=adapter.source if adapter else None,
            adapter_revision=adapter.revision if adapter else None,
            dtype=self.settings.dtype or "auto",
            trust_remote_code=self.settings.trust_remote_code,
        )

    def _cannot_load(self, error: Exception) -> InputError:
        if isinstance(error, InputError):
            return error
        if "trust_remote_code" in str(error):
            return InputError(
                f"{self.name} needs to run code of its own. If you trust it, add "
                f"--set {self.role}.trust_remote_code=true."
            )
        return InputError(f"Cannot load {self.name}: {shorten(str(error), 300)}")
