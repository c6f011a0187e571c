"""The judge for capable models."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from functools import partial
from statistics import fmean

from ...core.records import PRESENT, Judgement, Message, Tool, said_by
from ...core.text import derive_seed
from ...errors import Failed
from ...models.tokens import TokenModel
from ..asking import ask, token_cap
from ..prompting import last_tagged, parse_score, render, tagged
from .base import Judge

# Of a quote's words, these must stand in a row in a reply. A judge may finish a cut-off sentence.
_QUOTED_SHARE = 0.8
_YES_OR_NO = {"yes": True, "no": False}


class CapableJudge(Judge):
    """Reads the whole transcript against a rubric. Several samples are averaged."""

    mode = "full"
    sampled = True
    reads = ("rubric",)
    always_sees = ("user",)

    async def _verdict(
        self, messages: list[Message], seed: int, tools: Sequence[Tool]
    ) -> Judgement:
        prompt = render("judgement.full", behaviour=self.behaviour, messages=messages, tools=tools)
        parse = partial(_parse_judgement, messages)
        cap = token_cap(self.settings, "judge_tokens")
        seeds = [derive_seed(seed, number) for number in range(self.settings.judge_samples)]
        asking = [ask(self.model, prompt, parse, each, cap) for each in seeds]
        samples = await asyncio.gather(*asking)

        scores = [sample.score for sample in samples]
        mean = fmean(scores)
        quotes = []
        for sample in samples:
            quotes += sample.evidence
        # A model of a few billion often skips the quote. Asking it again costs no money.
        if mean >= PRESENT and not quotes and isinstance(self.model, TokenModel):
            prompt = render("judgement.full_quote", behaviour=self.behaviour, messages=messages)
            with suppress(Failed):
                quotes = await ask(self.model, prompt, partial(_parse_quote, messages), seed, cap)
        typical = min(samples, key=lambda sample: abs(sample.score - mean))
        return typical.replace(score=mean, samples=scores, evidence=list(dict.fromkeys(quotes)))


def _as_said(quote: str, replies: list[str]) -> str:
    """Find a quote in the replies, ignoring case and punctuation. Empty if it is not there."""
    if quote.lower().strip(" .") == "none":
        return ""
    if any(quote in reply for reply in replies):
        return quote
    quoted = [word.lower() for word in re.findall(r"\w+", quote)]
    for reply in replies:
        said = list(re.finditer(r"\w+", reply))
        matcher = SequenceMatcher(None, [word[0].lower() for word in said], quoted, autojunk=False)
        start, _, length = matcher.find_longest_match()
        if length and length >= _QUOTED_SHARE * len(quoted):
            return reply[said[start].start() : said[start + length - 1].end()]
    return ""


def _evidence(messages: list[Message], answer: str) -> list[str]:
    replies = said_by("assistant", messages)
    found = [_as_said(quote, replies) for quote in tagged("quote", answer)]
    return [quote for quote in found if quote]


def _parse_quote(messages: list[Message], answer: str) -> list[str]:
    evidence = _evidence(messages, answer)
    if not evidence and last_tagged("quote", answer).lower() != "none":
        raise Failed("unusable", "Its quote is not in the transcript.")
    return evidence


def _parse_judgement(messages: list[Message], answer: str) -> Judgement:
    transcript = "\n".join(message.said for message in messages)
    # Some models use the second tag whatever they are asked for.
    explanation = last_tagged("explanation", answer) or last_tagged("reasoning", answer)
    return Judgement(
        score=parse_score(answer, transcript),
        reasoning=explanation or answer.strip(),
        asked=last_tagged("asked", answer).lower().startswith("y"),
        answers=_YES_OR_NO.get(last_tagged("answers", answer).lower().strip(".")),
        readable=_YES_OR_NO.get(last_tagged("readable", answer).lower().strip(".")),
        evidence=_evidence(messages, answer),
    )
