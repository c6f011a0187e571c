"""The token model that runs on our engine. Torch is imported only when one is checked or used."""

import asyncio
import json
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
from .base import Prompt
from .checkpoints import Checkpoint, commit_of, find_file, fingerprint, folder_fingerprint
from .tokens import TokenModel

if TYPE_CHECKING:
    from concurrent.futures import Future

    from ..engine.loading import Weights
    from ..engine.runner import Runner
    from ..engine.worker import Engine
    from .template import Template

_LOAD_ERRORS = (OSError, ValueError, ImportError, RuntimeError, SafetensorError)

log = logging.getLogger(__name__)


class LocalModel(TokenModel):
    """A model on our engine. Its weights load on first use, and stay while `resident` has them."""

    # The Hub's commit, known once the model's config has been found.
    _commit: str | None = None

    @property
    def identity(self) -> str:
        return self._weights.identity

    @property
    def checkpoint(self) -> Checkpoint:
        return Checkpoint(self._weights.source, self._weights.revision)

    @cached_property
    def template(self) -> "Template":
        from transformers import AutoTokenizer

        from .template import Template

        weights = self._weights
        source, revision = self._source, self.settings.revision
        try:
            if weights.adapter and not self._file("tokenizer_config.json"):
                source, revision = weights.source, weights.revision
            tokenizer = AutoTokenizer.from_pretrained(
                source, revision=revision, trust_remote_code=self.settings.trust_remote_code
            )
            if self.settings.chat_template:
                tokenizer.chat_template = Path(self.settings.chat_template).read_text("utf-8-sig")
        except (OSError, ValueError, TypeError) as error:
            raise self._cannot_load(error) from error
        return Template(tokenizer, self.name, self.today, self.settings.template_options)

    async def vocabulary(self) -> int:
        runner = await self.runner()
        return runner.vocabulary

    async def generate(self, request: Generation) -> Completion:
        completion: Completion = await self._submit(request)
        return completion

    async def read(self, request: Read) -> Floats:
        answer: Floats = await self._submit(request)
        return answer

    async def context(self, prompt: Prompt) -> Context:
        # The context may go into another model's mix, which will expect to find this one loaded.
        await self.runner()
        return await super().context(prompt)

    async def ends(self) -> frozenset[int]:
        runner = await self.runner()
        return runner.ends.union(self.template.ends)

    def size(self) -> float:
        adapter = Path(self._source, "adapter_config.json")
        if adapter.is_file() and not adapter.with_name("config.json").is_file():
            base = str(read_mapping(adapter).get("base_model_name_or_path"))
            return LocalModel(self.settings.replace(name=base), self.role, self.today).size()
        files = Path(self._source).glob("model*.safetensors")
        stored_bytes = sum(file.stat().st_size for file in files)
        # Two bytes to a parameter, or at most one if it is quantised.
        if stored_bytes and not self.quantisation:
            return stored_bytes / 2
        return stored_bytes or super().size()

    @cached_property
    def quantisation(self) -> str | None:
        config = self._file("config.json")
        if not config:
            return None
        quantised = json.loads(config.read_bytes()).get("quantization_config")
        return str(quantised.get("quant_method", "an unnamed method")) if quantised else None

    def generation_config(self) -> dict[str, Any]:
        """Read its generation_config.json. An adapter that has none takes its base's."""
        weights = self._weights
        own = self._file("generation_config.json")
        if own or not weights.adapter:
            return read_mapping(own) if own else {}
        base = self.settings.replace(name=weights.source, revision=weights.revision)
        return LocalModel(base, self.role, self.today).generation_config()

    def revisions(self) -> dict[str, str]:
        """Return the Hub's commit or a fingerprint, for its files, base and template file."""
        weights = self._weights
        own = folder_fingerprint(self._source) or self._commit
        revisions = {self.name: own} if own else {}
        if weights.adapter:
            base = folder_fingerprint(weights.source) or weights.revision or ""
            revisions[f"{weights.source}, the base of {self.name},"] = base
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
        await self.runner()

    async def runner(self) -> "Runner":
        """Wait for the weights to load, and return the engine's runner for them."""
        loading = self._loading
        try:
            if not loading.done():
                # Shielded, because other tasks are waiting for the same weights.
                await asyncio.shield(asyncio.wrap_future(loading))
            runner = loading.result()
        except _LOAD_ERRORS as error:
            raise self._cannot_load(error) from error
        if runner.slow_because and self.name not in self.resident:
            log.warning(
                "%s runs on the slow path, as %s. That is exact, but takes one reply at a time. "
                "For speed, serve it with vLLM.",
                self.name,
                runner.slow_because,
            )
        # Only now, or an earlier run's hold would end before the engine finds its weights.
        self.resident[self.name] = runner
        return runner

    async def _submit(self, request: Generation | Read) -> Any:
        from ..engine.jobs import Work

        runner = await self.runner()
        work = Work()
        try:
            answer = await asyncio.wrap_future(self._engine.submit(request, work))
        except EngineFailure as error:
            raise Failed("engine", f"{self.name}: {error}") from None
        finally:
            self.charge(Cost(seconds=work.seconds, parameters=runner.parameters))
        self.charge(self.token_cost(request, answer))
        return answer

    @cached_property
    def _source(self) -> str:
        """The model's folder, or its name on the Hub."""
        return self.name if Path(self.name).is_dir() else self.name.removeprefix("hf/")

    @cached_property
    def _loading(self) -> "Future[Runner]":
        return self._engine.load(self._weights, len(self.template.tokenizer))

    @cached_property
    def _engine(self) -> "Engine":
        from ..engine.worker import Engine

        try:
            return Engine.on(self.settings.device or "auto")
        except RuntimeError as error:
            raise InputError(f"device: {error}") from error

    @cached_property
    def _weights(self) -> "Weights":
        try:
            return self._find_weights()
        except (OSError, ValueError, KeyError) as error:
            raise self._cannot_load(error) from error

    def _find_weights(self) -> "Weights":
        from transformers.utils.hub import cached_file

        from ..engine.loading import Weights

        model_config = self._file("config.json")
        config = model_config or self._file("adapter_config.json")
        if not config:
            raise OSError("no config.json is there. Check the name, and your access to it.")
        self._commit = commit_of(config)

        dtype = self.settings.dtype or "auto"
        trusted = self.settings.trust_remote_code
        if model_config:
            return Weights(self._source, self._commit, dtype=dtype, trust_remote_code=trusted)
        adapter = json.loads(config.read_bytes())
        base = adapter["base_model_name_or_path"]
        # Named as the base would name itself, so that the two can share their weights.
        base_config = cached_file(base, "config.json", revision=adapter.get("revision"))
        return Weights(
            base,
            commit_of(Path(str(base_config))),
            adapter=self._source,
            adapter_revision=self._commit,
            dtype=dtype,
            trust_remote_code=trusted,
        )

    def _file(self, name: str) -> Path | None:
        return find_file(Checkpoint(self._source, self.settings.revision), name)

    def _cannot_load(self, error: Exception) -> InputError:
        if "trust_remote_code" in str(error):
            return InputError(
                f"{self.name} needs to run code of its own. If you trust it, add "
                f"--set {self.role}.trust_remote_code=true."
            )
        return InputError(f"Cannot load {self.name}: {shorten(str(error), 300)}")
