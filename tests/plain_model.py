"""The least that a `TokenModel` can be: an uncached transformers forward for every token."""

from functools import cache, cached_property

import numpy as np
import tiny
from transformers import AutoTokenizer

from wilt_audit.core.mixes import Completion
from wilt_audit.engine.sampler import Draw, as_token, sample
from wilt_audit.models.template import Template
from wilt_audit.models.tokens import TokenModel

weights = cache(tiny.plain)


class PlainModel(TokenModel):
    @property
    def identity(self):
        return self.name

    @cached_property
    def template(self):
        return Template(AutoTokenizer.from_pretrained(self.name), self.name, self.today)

    def check(self, tools=False):
        """Nothing can be wrong."""

    async def vocabulary(self):
        return len(self.template.tokenizer)

    async def logprobs(self, context, last=1):
        rows = tiny.logprobs(weights(context.model), context.tokens)
        return rows[-last:, : await self.vocabulary()]

    async def generate(self, request):
        draw, completion = Draw.start(request), Completion()
        while len(completion.tokens) < request.max_tokens:
            contexts = [term.context.then(completion.ids) for term in request.mix.terms]
            (row,) = sample([await self.logprobs(context) for context in contexts], [draw])
            token = as_token(row, request)
            if token.id in request.ends:
                return Completion(completion.tokens, end=token)
            completion.tokens.append(token)
            if request.until and request.until(completion.ids):
                return completion
        return Completion(completion.tokens, stop_reason="max_tokens")

    async def read(self, request):
        rows = (await self.logprobs(request.context, request.last)).numpy()
        columns = []
        if request.ids is not None:
            columns.append(np.take_along_axis(rows, np.array(request.ids), axis=1))
        if request.weights is not None:
            columns.append((rows * request.weights).sum(1, keepdims=True))
        return np.hstack(columns or [rows])
