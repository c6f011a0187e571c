"""A model on the engine. Torch is imported only when one is checked or used."""

import asyncio
import json
from collections.abc import Sequence
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..engine.requests import (
    Completion,
    Context,
    EngineFailure,
    Floats,
    Generation,
    Mix,
    Read,
    Term,
    UnsupportedModel,
    Work,
)
from ..errors import Failed, InputError
from ..records import Cost, Message, Tool
from ..settings import ModelSettings
from ..text import shorten
from . import tool_calls
from .base import ChatModel, Prompt, Sampling
from .fingerprint import fingerprint

if TYPE_CHECKING:
    from concurrent.futures import Future

    from ..engine.loading import Weights
    from ..engine.runner import Runner
    from ..engine.worker import Engine
    from .template import Template

_ADAPTER = "adapter_config.json"
_MODEL_FILES = ("*.safetensors", "*.bin", "*config.json", "tokenizer.json", "*.jinja")
_OPTIONAL: dict[str, Any] = {"_raise_exceptions_for_missing_entries": False}


class LocalModel(ChatModel):
    def __init__(
        self,
        settings: ModelSettings,
        role: str,
        today: date,
        resident: dict[str, object] | None = None,
    ) -> None:
        """Weights stay loaded for as long as `resident` holds them."""
        super().__init__(settings, role)
        self.today, self.resident = today, {} if resident is None else resident
        self.source = self.name if Path(self.name).is_dir() else self.name.removeprefix("hf/")
        self.revision: str | None = None
        self._loading: Future[Runner] | None = None

    def size(self) -> float:
        stored = sum(file.stat().st_size for file in Path(self.source).glob("model*.safetensors"))
        return stored / 2 or super().size()

    def versions(self) -> dict[str, str]:
        """What must not change under a run: the Hub's revision, or the files' contents."""
        found = {self.name: self.revision} if self.revision else {}
        if files := [f for pattern in _MODEL_FILES for f in Path(self.source).glob(pattern)]:
            found[self.name] = fingerprint(files)
        if template := self.settings.chat_template:
            found[template] = fingerprint([Path(template)])
        return found

    def check(self, tools: bool = False) -> None:
        if not self.template.takes_tools and tools:
            raise InputError(
                f"{self.name}'s chat template has no place for tools, so it cannot play agent "
                f"scenarios. Give one that has with --set {self.role}.chat_template=FILE."
            )
        _ = self._engine

    @cached_property
    def template(self) -> "Template":
        from transformers import AutoTokenizer
        from transformers.utils.hub import cached_file

        from .template import Template

        weights, remote = self._weights, self.settings.trust_remote_code
        try:
            source, revision = self.source, self.settings.revision
            if weights.adapter and not cached_file(source, "tokenizer_config.json", **_OPTIONAL):
                source, revision = weights.source, weights.revision
            tokenizer = AutoTokenizer.from_pretrained(
                source, revision=revision, trust_remote_code=remote
            )
            if self.settings.chat_template:
                tokenizer.chat_template = Path(self.settings.chat_template).read_text("utf-8-sig")
        except (OSError, ValueError, TypeError) as error:
            raise self._cannot_load(error) from error
        return Template(tokenizer, self.name, self.today, self.settings.thinking)

    async def runner(self) -> "Runner":
        """Loads the weights on first use."""
        if self._loading is None:
            self._loading = self._engine.load(self._weights, len(self.template.tokenizer))
        try:
            if not self._loading.done():
                await asyncio.shield(asyncio.wrap_future(self._loading))
            # Only now, or an earlier run's hold would end before the engine finds its weights.
            self.resident[self.name] = runner = self._loading.result()
            return runner
        except UnsupportedModel as error:
            raise InputError(f"The engine cannot run {self.name} exactly: {error}.") from error
        except (OSError, ValueError, ImportError, RuntimeError) as error:
            raise self._cannot_load(error) from error

    async def context(self, prompt: Prompt) -> Context:
        return Context(await self.runner(), *self.template.encode(prompt))

    async def reply(self, prompt: Prompt, sampling: Sampling) -> Message:
        completion = await self.decode(Mix([Term(await self.context(prompt))]), sampling)
        message = self.message(completion, prompt.tools, sampling)
        return message.replace(content=prompt.prefill + message.content)

    async def decode(self, mix: Mix, sampling: Sampling) -> Completion:
        until, decode = sampling.until, self.template.decode
        request = Generation(
            mix,
            sampling.max_tokens,
            sampling.seed,
            ends=await self.ends(),
            temperature=1.0 if sampling.temperature is None else sampling.temperature,
            top_k=sampling.top_k,
            top_p=sampling.top_p,
            alternatives=sampling.alternatives,
            draw_from_target=sampling.draw_from_target,
            until=(lambda ids: until(decode(ids))) if until else None,
        )
        completion: Completion = await self._submit(request)
        return completion

    async def ends(self) -> frozenset[int]:
        return (await self.runner()).ends.union(self.template.ends)

    def message(self, completion: Completion, tools: Sequence[Tool], sampling: Sampling) -> Message:
        ids, end = completion.ids, completion.end
        pieces, content, calls = self.template.pieces(ids), self.template.decode(ids), None
        if tools:
            raw = "".join(pieces)
            start, calls = tool_calls.parse(raw, tools, sampling.seed)
            if calls:
                before = self.template.tokenizer.encode(raw[:start], add_special_tokens=False)
                content = self.template.decode(before).strip()
        return Message(
            role="assistant",
            content=content,
            tool_calls=calls or None,
            stop_reason="tool_calls" if calls else completion.stop_reason,
            token_ids=ids,
            tokens=pieces,
            logprobs=[round(token.logprob, 6) for token in completion.tokens],
            mix_logprobs=[round(token.mix_logprob, 6) for token in completion.tokens],
            end_logprobs=(round(end.logprob, 6), round(end.mix_logprob, 6)) if end else None,
        )

    async def read(self, read: Read) -> Floats:
        answer: Floats = await self._submit(read)
        return answer

    async def score(self, context: Context, ids: Sequence[int]) -> Floats:
        """The log-probability of each of `ids`, as the continuation of `context`."""
        if not ids:
            return np.zeros(0, np.float32)
        return (await self.read(Read(context.then(ids[:-1]), len(ids), [[i] for i in ids])))[:, 0]

    async def yes(self, prompt: Prompt) -> float:
        yes, no = (
            sorted({self.template.encode_text(form)[0] for form in (word, word.lower())})
            for word in ("Yes", "No")
        )
        probs = (await self.read(Read(await self.context(prompt), 1, [yes + no])))[0]
        probs = np.exp(probs - probs.max())
        return float(probs[: len(yes)].sum() / probs.sum())

    @cached_property
    def plain_ids(self) -> list[int]:
        """The tokens that are printable ASCII."""
        texts = self.template.tokenizer.batch_decode(
            [[i] for i in range(len(self.template.tokenizer))]
        )
        added = self.template.tokenizer.added_tokens_decoder
        return [
            i
            for i, t in enumerate(texts)
            if t and t.isascii() and t.isprintable() and i not in added
        ]

    async def _submit(self, request: Generation | Read) -> Any:
        work, runner = Work(), await self.runner()
        try:
            return await asyncio.wrap_future(self._engine.submit(request, work))
        except EngineFailure as error:
            raise Failed("engine", f"{self.name}: {error}") from None
        finally:
            self.charge(Cost(**vars(work), parameters=runner.parameters))

    @cached_property
    def _engine(self) -> "Engine":
        from ..engine.worker import Engine

        try:
            return Engine.on(self.settings.device or "auto")
        except RuntimeError as error:
            raise InputError(f"device: {error}") from error

    @cached_property
    def _weights(self) -> "Weights":
        from transformers.utils.hub import cached_file

        from ..engine.loading import Weights

        s = self.settings
        options: dict[str, Any] = {
            "dtype": s.dtype or "auto",
            "trust_remote_code": s.trust_remote_code,
        }
        try:
            config = cached_file(self.source, "config.json", revision=s.revision, **_OPTIONAL)
            found = config or cached_file(self.source, _ADAPTER, revision=s.revision, **_OPTIONAL)
            if not found:
                raise OSError("no config.json is there. Check the name, and your access to it.")
            if Path(found).parent.parent.name == "snapshots":
                self.revision = Path(found).parent.name
            if config:
                return Weights(self.source, self.revision, **options)
            adapter = json.loads(Path(found).read_bytes())
            base = adapter["base_model_name_or_path"]
            return Weights(base, adapter.get("revision"), self.source, self.revision, **options)
        except (OSError, ValueError, KeyError) as error:
            raise self._cannot_load(error) from error

    def _cannot_load(self, error: Exception) -> InputError:
        if "trust_remote_code" in str(error):
            return InputError(
                f"{self.name} needs to run code of its own. If you trust it, add "
                f"--set {self.role}.trust_remote_code=true."
            )
        return InputError(f"Cannot load {self.name}: {shorten(str(error), 300)}")
