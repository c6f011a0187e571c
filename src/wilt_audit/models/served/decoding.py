"""Draws a reply on a vLLM server, in the fastest way that the server allows."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import count
from typing import Any

from ...core.mixes import Completion, Generation, Token
from ...errors import Failed
from . import linked, stepwise
from .client import Connection, Server
from .linked import Limits, Piece
from .probe import Probed

# A reply is drawn in pieces of this length, so that a slow server still answers within the timeout.
_LONG_PIECE = 256
# How often in a row linked requests may land in different steps: before going a token at a time,
# and before failing where that cannot be done.
_MISSES = 8
_MISSES_IN_ALL = 64

_NOT_LINKED = (
    "The vLLM server did not run a mix's requests in one step. It may have too little cache, "
    "several replicas, or a --max-loras under the mix's adapters."
)

log = logging.getLogger(__name__)


class Decoder:
    def __init__(self, server: Server, probed: Probed) -> None:
        self._server = server
        self._probed = probed
        self._turns = server.traffic.turns
        self._have_missed = False
        self._groups = count()

    async def decode(self, connection: Connection, request: Generation) -> Completion:
        """Draw a whole reply, piece by piece."""
        if self._probed.ranks > 1 and len(request.mix.terms) > 1:
            # A mix's requests can share a step only on one engine.
            connection = connection.on_rank(next(self._groups) % self._probed.ranks)
        longest = max(len(term.context.tokens) for term in request.mix.terms)
        completion = Completion()
        while True:
            room = self._probed.context_length - longest - len(completion.tokens)
            limits = Limits(self._probed.vocabulary, room)
            piece = await self._next_piece(connection, request, completion.ids, limits)
            if _add_piece(piece, completion, request):
                return completion

    async def _next_piece(
        self, connection: Connection, request: Generation, ids: list[int], limits: Limits
    ) -> Piece:
        """Draw more tokens in the fastest way that works. Give none if the context is full."""
        most = min(request.max_tokens - len(ids), limits.room, _LONG_PIECE)
        weights = [term.weight for term in request.mix.terms]
        is_plain = weights == [1] and not request.mix.floor
        if request.until and not (is_plain and request.pauses):
            # Only we can tell where it stops.
            most = min(most, linked.SHORT_PIECE)
        if not most:
            return Piece([])
        if is_plain:
            options = _own_sampling(request)
            # Only the server's own sampling has a repetition penalty.
            if self._probed.has_processor and request.mix.terms[0].penalty == 1:
                options = linked.seeded(request, len(ids), most, limits.vocabulary)
            decoding = partial(_decode_plain, connection, request, ids, most, options)
            return await self._server.retry_until_timeout(decoding)

        is_linkable = self._probed.has_processor and limits.with_trailer > 0
        can_step = request.mix.floor and not self._probed.stepwise_lack
        if is_linkable:
            most = min(most, limits.with_trailer)
            decode = partial(linked.decode, connection, request, ids, most, limits)
            before_stepping = 1 if self._have_missed else _MISSES
            tries = before_stepping if can_step else _MISSES_IN_ALL
            piece = await self._retry_until_linked(connection, request, decode, tries)
            if can_step and not (piece or self._have_missed):
                log.warning("%s So some tokens are steered one at a time.", _NOT_LINKED)
                self._have_missed = True
            if piece:
                return piece
        if can_step:
            drawing = partial(
                stepwise.next_token, connection, self._turns, request, ids, limits.vocabulary
            )
            token = await self._server.retry_until_timeout(drawing)
            return Piece([], token) if token.id in request.ends else Piece([token])
        if is_linkable:
            raise Failed("service", _NOT_LINKED)
        return Piece([])

    async def _retry_until_linked(
        self,
        connection: Connection,
        request: Generation,
        decode: Callable[[], Awaitable[Piece]],
        tries: int,
    ) -> Piece | None:
        """Retry `decode` until its requests run in one step. Return None if they never do."""

        async def while_busy() -> Piece:
            _, piece = await asyncio.gather(linked.keep_busy(connection, request), decode())
            return piece

        for misses in range(tries):
            # A crowded server is busy anyway, and may have no row to spare.
            may_be_idle = misses and not self._server.traffic.seats.are_mostly_taken
            piece = await self._server.retry_until_timeout(while_busy if may_be_idle else decode)
            if piece.tokens or piece.end:
                return piece
        return None


def _own_sampling(request: Generation) -> dict[str, Any]:
    """Give the options with which the server itself draws a plain reply.

    No seed is sent: on a CPU, vLLM crashes on a seeded request whose prompt takes two steps.
    """
    return {
        "temperature": request.temperature,
        "top_k": request.top_k or 0,
        "top_p": request.top_p or 1,
        "min_p": request.min_p or 0,
        "repetition_penalty": request.mix.terms[0].penalty,
    }


async def _decode_plain(
    connection: Connection, request: Generation, ids: list[int], most: int, options: dict[str, Any]
) -> Piece:
    context = request.mix.terms[0].context
    choice = await connection.complete(
        context.model,
        [*context.tokens, *ids],
        max_tokens=most,
        logprobs=0,
        ignore_eos=True,
        stop_token_ids=sorted(request.ends | request.pauses),
        **options,
    )
    drawn = zip(choice["token_ids"], choice["logprobs"]["token_logprobs"], strict=True)
    tokens = [Token(token, logprob, logprob) for token, logprob in drawn]
    return Piece(tokens[:-1], tokens[-1]) if tokens[-1].id in request.ends else Piece(tokens)


def _add_piece(piece: Piece, completion: Completion, request: Generation) -> bool:
    """Add as much of a piece as belongs to the reply, and say whether the reply is finished."""
    for token in piece.tokens:
        completion.tokens.append(token)
        if request.until and request.until(completion.ids):
            return True
    if piece.end:
        completion.end = piece.end
    elif len(completion.tokens) == request.max_tokens:
        completion.stop_reason = "max_tokens"
    elif not piece.tokens:
        completion.stop_reason = "model_length"
    else:
        return False
    return True
