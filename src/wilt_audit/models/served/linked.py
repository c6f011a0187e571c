"""Decodes a mix through `wilt_vllm`, whose docstring has the protocol."""

import asyncio
import json
import math
import sys
import uuid
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...core.mixes import Context, Generation, Mix, Token
from ...errors import Failed
from .client import Connection
from .traffic import Capacity

PROTOCOL = 4
_PARTED, _FULL, _ENDED = range(3)
_FINE, _COARSE = 2**16, 32
# A long piece's odds need only its tokens' total, and other uses are rough. So each token gets this
# many steps to a nat. A short one may be cut anywhere, so gets `_COARSE`.
_ROUGH = 2
SHORT_PIECE = 16

# The most bits that a trailer takes for each token, and apart from those.
_TOKEN_BITS = 23
_OTHER_BITS = 208


class Piece(NamedTuple):
    """The tokens that one try added to a reply."""

    tokens: list[Token]
    end: Token | None = None


class Limits(NamedTuple):
    vocabulary: int
    # Tokens that still fit in the longest context.
    room: int

    @property
    def with_trailer(self) -> int:
        """The most tokens that one try may draw, and still have room for its trailer."""
        digit_bits = math.log2(self.vocabulary - 1)
        # Two tokens close it. One of those counts its digits, so they are fewer than the ids.
        spare = min(self.room - 2, self.vocabulary - 2) - math.ceil(_OTHER_BITS / digit_bits)
        return int(spare / (1 + _TOKEN_BITS / digit_bits))


async def decode(
    connection: Connection, request: Generation, ids: list[int], most: int, limits: Limits
) -> Piece:
    """Draw up to `most` tokens after `ids`: fewer if the server runs the requests apart."""
    target, trailers = await _send(connection, request, ids, most, limits)
    return _shared_piece(target, trailers, _steps(most))


async def capacity(
    connection: Connection, context: Context, ends: frozenset[int], limits: Limits
) -> Capacity:
    """Ask the processor how large its server is."""
    asking = Generation(Mix.plain(context), 1, 0, ends)
    _, [[_, _, rows, tokens]] = await _send(connection, asking, [], 0, limits)
    return Capacity(rows, tokens or sys.maxsize)


def seeded(request: Generation, drawn: int, most: int, vocabulary: int) -> dict[str, Any]:
    """Give the options with which the processor draws a plain completion's tokens."""
    link = _link(request, drawn, most, vocabulary) | {"role": 0}
    return {"temperature": 0, "vllm_xargs": {"wilt": json.dumps(link)}}


def writing(tokens: Sequence[int], vocabulary: int) -> dict[str, Any]:
    """Give the options with which a completion is made to write these tokens, and no others."""
    unused = Generation(Mix.plain(Context("", [0])), 1, 0, frozenset([0]))
    link = _link(unused, 0, 0, vocabulary) | {"role": 0, "given": list(tokens)}
    return {"max_tokens": len(tokens), "ignore_eos": True, "vllm_xargs": {"wilt": json.dumps(link)}}


def _link(request: Generation, drawn: int, most: int, vocabulary: int) -> dict[str, Any]:
    return {
        "protocol": PROTOCOL,
        "group": uuid.uuid4().hex,
        **request.rule,
        "seed": request.seed,
        "drawn": drawn,
        "most": most,
        "ends": sorted(request.ends),
        "vocabulary": vocabulary,
        "steps": _steps(most),
    }


def _steps(most: int) -> int:
    return _COARSE if most <= SHORT_PIECE else _ROUGH


async def _send(
    connection: Connection, request: Generation, ids: list[int], most: int, limits: Limits
) -> tuple[dict[str, Any], list[list[int]]]:
    """Send a request for each term. Return the first one's answer, and every trailer."""
    ends = sorted(request.ends)
    link = _link(request, len(ids), most, limits.vocabulary)
    sending = []
    for role, term in enumerate(request.mix.terms):
        completing = connection.complete(
            term.context.model,
            [*term.context.tokens, *ids],
            max_tokens=limits.room,
            temperature=0,
            logprobs=None if role else 0,
            ignore_eos=True,
            stop_token_ids=ends[:1],
            vllm_xargs={"wilt": json.dumps(link | {"role": role})},
        )
        sending.append(completing)
    choices = await asyncio.gather(*sending)
    trailers = [_trailer(choice["token_ids"], limits.vocabulary, ends[0]) for choice in choices]
    return choices[0], trailers


async def keep_busy(connection: Connection, request: Generation) -> None:
    """Send a small request, so that the server starts the linked ones together.

    An idle server starts on the first request alone. A busy one takes all that have come.
    """
    context = request.mix.terms[0].context
    await connection.complete(context.model, context.tokens[:1], max_tokens=4, ignore_eos=True)


def _shared_piece(target: dict[str, Any], trailers: list[list[int]], steps: int) -> Piece:
    """Keep the tokens that all requests took together. Later ones came from half-read prompts."""
    count = min(trailer[0] for trailer in trailers)
    _, how, *numbers = trailers[0]
    end = None
    if how == _ENDED:
        end_id, fine_steps, coarse_steps, *numbers = numbers
        if all(trailer[:2] == [count, _ENDED] for trailer in trailers):
            end = Token(end_id, -fine_steps / _FINE, -coarse_steps / _COARSE)

    logprobs = mixed = target["logprobs"]["token_logprobs"][:count]
    if count:
        total, *added = numbers
        mixed = [-each / steps for each in added]
        # The least likely makes up the total, which is more exact.
        mixed[mixed.index(min(mixed))] += -total / _COARSE - sum(mixed)
    columns = target["token_ids"], logprobs, mixed
    return Piece([Token(*each) for each in zip(*columns, strict=False)], end)


def _trailer(written: Sequence[int], vocabulary: int, stop: int) -> list[int]:
    """Decode the numbers at the end of what a request wrote."""
    digits = [token - (token > stop) for token in written[:-1]]
    length = digits.pop() if digits else 0
    taken = len(digits) - length
    whole = 0
    for digit in reversed(digits[taken:]):
        whole = whole * (vocabulary - 1) + digit
    numbers = list(_decode_gamma(f"{whole:b}"[1:]))
    if written[-1:] != [stop] or len(numbers) < 2 or numbers[0] != taken:
        raise Failed(
            "service", "The vLLM server did not steer. Was it restarted without wilt_vllm?"
        )
    return numbers


def _decode_gamma(bits: str) -> Iterator[int]:
    while "1" in bits:
        zeros = bits.index("1")
        yield int(bits[zeros : 2 * zeros + 1], 2) - 1
        bits = bits[2 * zeros + 1 :]
