"""Lets a vLLM server decode a mix, given `--logits-processors wilt_vllm:Steering`.

Each context of a mix is one request, and they are linked by their `wilt` argument. While all are in
the same step at the same position, one token is drawn from their mix and forced in each. Once they
are not, or the reply is over, each writes a trailer and stops. The client keeps the tokens that all
of them took together, and sends again for any that are left.

A processor can only answer in tokens, so a trailer is a list of whole numbers written in token ids:

    the tokens taken together, how it ended, and in the first request alone,
    any end token with its log-probabilities,
    and the tokens' log-probability under the mix: in all, then each one's, in the link's `steps`.

The plain model's replies have no trailer: the processor only draws their tokens, by the seed.
A link that may draw no token asks for the server's size: the most requests that it runs at
once, and the tokens in its cache. One with `given` tokens only writes those, so that vLLM reports
log-probabilities along them.

A token's own figure is what it adds to the rounded running total, so errors do not add up.
Each number is in Elias's gamma code, and their bits are one number whose digits are ids. The last
digit before the stop token says how many there are.
"""

import json
import math
import random
from collections import OrderedDict, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor

from wilt_sampling import Rule, draw_at, scores

PROTOCOL = 4
# How a request ended.
PARTED, FULL, ENDED = range(3)
# Steps to a nat, for an end token's log-probability under the target and for any under the mix.
FINE, COARSE = 2**16, 32

_MOST_CONTEXTS = 8
_MOST_NATS = 100
# vLLM does not say whether a request that left the batch is over, so the oldest are forgotten.
_REMEMBERED = 16_384
_INTERFACES = (
    "vllm.v1.sample.logits_processor.interface",
    "vllm.v1.worker.gpu.sample.logits_processor.interface",
)


@dataclass(frozen=True)
class Link:
    """A request's `wilt` argument. All but the `role` are the same throughout its group."""

    protocol: int
    group: str
    # Its place among the `weights`. The first context is the unsteered target.
    role: int
    weights: list[float]
    floor: float
    temperature: float
    top_k: int
    top_p: float
    min_p: float
    seed: int
    # Tokens of the reply that earlier groups drew, and the most that this one may.
    drawn: int
    most: int
    ends: list[int]
    # Ids from here on are padding.
    vocabulary: int
    # Steps to a nat, in each token's log-probability under the mix. Fewer make a shorter trailer.
    steps: int
    given: list[int] = field(default_factory=list)

    @property
    def rule(self) -> Rule:
        return Rule(*(getattr(self, name) for name in Rule._fields))

    @property
    def is_plain(self) -> bool:
        return self.weights == [1] and not self.floor

    @classmethod
    def of(cls, params: Any) -> "Link | None":
        """Read a request's link, or None if it has none. Raise `ValueError` for a bad one."""
        text = (params.extra_args or {}).get("wilt")
        if text is None:
            return None
        try:
            link = cls(**json.loads(text))
            is_sound = link._is_sound()
        except (TypeError, ValueError, OverflowError):
            is_sound = False
        if not is_sound:
            raise ValueError(f"wilt_vllm speaks protocol {PROTOCOL}, and this request does not.")
        return link

    def _is_sound(self) -> bool:
        """Check every field, since an error inside a step would stop the server."""
        whole = [self.role, self.top_k, self.seed, self.drawn, self.most, self.vocabulary]
        whole += [self.steps, *self.ends, *self.given]
        real = [*self.weights, self.floor, self.temperature, self.top_p, self.min_p]
        return (
            self.protocol == PROTOCOL
            and isinstance(self.group, str)
            and type(self.ends) is type(self.given) is list
            and all(type(number) is int and 0 <= number < 2**64 for number in whole)
            and all(abs(number) <= 1e6 for number in real)
            and self.role < len(self.weights) <= _MOST_CONTEXTS
            and min(self.floor, self.temperature, self.top_p) >= 0
            and 0 <= self.min_p <= 1
            and 1 <= self.steps <= COARSE
            and self.vocabulary > max(2, max(self.ends), *self.given)
        )


class _Drawn(NamedTuple):
    token: int
    logprob: float
    mix_logprob: float


@dataclass
class _Request:
    link: Link
    # What it has taken with the others.
    taken: list[_Drawn] = field(default_factory=list)
    trailer: list[int] = field(default_factory=list)
    trailer_from: int = 0
    # vLLM's own.
    config: Any = None

    def trailer_token(self, position: int) -> int | None:
        """Return the trailer's token at this position, or None if that is still undecided."""
        # vLLM drops what it samples for a prompt that is only partly read. The same position then
        # comes again, so a trailer holds only once its first token has been taken.
        written = position - self.trailer_from
        if not self.trailer or written <= 0:
            return None
        # The request is remembered long after it is over.
        self.taken = []
        return self.trailer[min(written, len(self.trailer) - 1)]

    def take(self, position: int, drawn: _Drawn) -> None:
        self.taken[position:] = [drawn]
        self.trailer = []

    def close(self, position: int, how: int, end: _Drawn | None = None) -> int:
        """Begin the request's trailer, and return its first token."""
        del self.taken[position:]
        self.trailer_from = position
        numbers = [len(self.taken), how]
        if not self.link.most:
            numbers += _size(self.config)
        elif self.link.role == 0:
            numbers += self._figures(end)
        self.trailer = as_trailer(numbers, self.link.vocabulary, stop=self.link.ends[0])
        return self.trailer[0]

    def _figures(self, end: _Drawn | None) -> list[int]:
        numbers = []
        if end:
            numbers += [
                end.token,
                round(_nats(end.logprob) * FINE),
                round(_nats(end.mix_logprob) * COARSE),
            ]
        totals = list(accumulate((_nats(drawn.mix_logprob) for drawn in self.taken), initial=0.0))
        rounded = [round(total * self.link.steps) for total in totals]
        added = [after - before for before, after in pairwise(rounded)]
        return [*numbers, round(totals[-1] * COARSE), *added]


def _size(config: Any) -> list[int]:
    cache = config.cache_config
    # The first allows for layers of several kinds, but not every process is told it.
    tokens = getattr(cache, "kv_cache_size_tokens", None)
    tokens = tokens or (cache.num_gpu_blocks or 0) * (cache.block_size or 0)
    return [config.scheduler_config.max_num_seqs, tokens]


def as_trailer(numbers: Sequence[int], vocabulary: int, stop: int) -> list[int]:
    bits = "1"
    for number in numbers:
        binary = f"{number + 1:b}"
        bits += "0" * (len(binary) - 1) + binary
    rest = int(bits, 2)
    digits = []
    while rest:
        rest, digit = divmod(rest, vocabulary - 1)
        digits.append(digit)
    digits.append(min(len(digits), vocabulary - 2))
    # No digit may be the token that stops the request.
    return [*(digit + (digit >= stop) for digit in digits), stop]


def _nats(logprob: float) -> float:
    # In this order, a NaN counts as the most.
    return max(0, min(_MOST_NATS, -logprob))


@dataclass(frozen=True)
class _Group:
    """All of a mix's requests, in one step and at one position."""

    position: int
    # Both are in the order of the roles. A row is of the step's logits.
    rows: list[int]
    requests: list[_Request]

    @property
    def link(self) -> Link:
        return self.requests[0].link


def _draw(logits: Tensor, groups: Sequence[_Group]) -> Tensor:
    """Draw a token for each of some groups of one shape, and give a row of `_Drawn` for each."""
    rows = torch.tensor([group.rows for group in groups], device=logits.device)
    vocabulary = groups[0].link.vocabulary
    terms = [logits[own].log_softmax(1, dtype=torch.float32)[:, :vocabulary] for own in rows.T]
    mixed = scores(terms, [group.link.rule for group in groups]).softmax(1)

    # Fixed by the token's place in the reply, so that drawing it again changes nothing.
    places = [(group.link.seed, group.link.drawn + group.position) for group in groups]
    ids = draw_at(mixed, [random.Random(f"{seed} {place}").random() for seed, place in places])
    return torch.cat([ids.float(), terms[0].gather(1, ids), mixed.gather(1, ids).log()], dim=1)


def _settle(group: _Group, drawn: _Drawn) -> list[int]:
    """Record a drawn token, and return the token to force in each of the group's requests."""
    if group.link.is_plain:
        return [drawn.token]
    if not math.isfinite(drawn.mix_logprob):
        return [request.close(group.position, PARTED) for request in group.requests]
    if drawn.token in group.link.ends:
        return [request.close(group.position, ENDED, drawn) for request in group.requests]
    for request in group.requests:
        request.take(group.position, drawn)
    return [drawn.token] * len(group.requests)


def _step(logits: Tensor, present: Sequence[tuple[int, _Request, int]]) -> None:
    """Force a token in each linked request. `present` has each one's row and position."""
    forced: dict[int, int] = {}
    undecided = defaultdict(list)
    width = logits.shape[1]
    for row, request, position in present:
        if request.link.vocabulary > width:
            # It has the wrong model in mind. With no trailer, its client will say so.
            forced[row] = min(request.link.ends[0], width - 1)
            continue
        given = request.link.given
        token = given[min(position, len(given) - 1)] if given else request.trailer_token(position)
        if token is None:
            undecided[request.link.group, position].append((request.link.role, row, request))
        else:
            forced[row] = token

    # Groups are drawn together if their tensors have one shape.
    alike: dict[tuple[int, int], list[_Group]] = defaultdict(list)
    for (_, position), members in undecided.items():
        roles, rows, requests = zip(*sorted(members, key=lambda member: member[0]), strict=True)
        group = _Group(position, list(rows), list(requests))
        is_whole = list(roles) == list(range(len(group.link.weights)))
        if is_whole and position < group.link.most:
            alike[len(roles), group.link.vocabulary].append(group)
            continue
        for row, request in zip(rows, requests, strict=True):
            forced[row] = request.close(position, FULL if is_whole else PARTED)
    if alike:
        # The step's one copy to the host.
        drawn = torch.cat([_draw(logits, groups) for groups in alike.values()]).tolist()
        for group, (token_id, *logprobs) in zip(chain(*alike.values()), drawn, strict=True):
            settled = _settle(group, _Drawn(int(token_id), *logprobs))
            forced.update(zip(group.rows, settled, strict=True))

    if forced:
        forced_rows, tokens = torch.tensor(list(forced.items()), device=logits.device).T
        logits[forced_rows] = -math.inf
        logits[forced_rows, tokens] = 0


def _interfaces() -> list[type]:
    """Find this vLLM's processor base classes. Each runner takes only a subclass of its own."""
    found = []
    for name in _INTERFACES:
        with suppress(ImportError):
            found.append(import_module(name).LogitsProcessor)
    return found


class Steering(*_interfaces()):  # type: ignore[misc]
    """The logits processor that decodes mixes. vLLM calls the methods, and fixes their names."""

    def __init__(self, vllm_config: Any, *runner: Any) -> None:
        if getattr(vllm_config, "speculative_config", None):
            raise ValueError("wilt_vllm does not work with speculative decoding.")
        self._config = vllm_config
        # Only the V2 runner passes its requests' lengths.
        self._lengths = runner[0]
        self._known: OrderedDict[tuple[str, int], _Request] = OrderedDict()
        # By row for the V1 runner, with its running list of output tokens. By slot for V2.
        self._running: dict[int, tuple[_Request, list[int]]] = {}

    @classmethod
    def validate_params(cls, sampling_params: Any) -> None:
        Link.of(sampling_params)

    def is_argmax_invariant(self) -> bool:
        return False

    def update_state(self, batch_update: Any) -> None:
        """Track the requests that the V1 runner adds, moves and removes."""
        if batch_update is None:
            return
        for row in batch_update.removed:
            self._running.pop(row, None)
        for row, params, _, output in batch_update.added:
            self._admit(row, params, output)
        for source, destination, direction in batch_update.moved:
            moved = self._running.pop(source, None)
            displaced = self._running.pop(destination, None)
            if moved:
                self._running[destination] = moved
            if displaced and direction.name == "SWAP":
                self._running[source] = displaced

    def add_request(self, req_idx: int, sampling_params: Any) -> bool:
        """Track a request that the V2 runner adds, and say whether it is linked."""
        self._admit(req_idx, sampling_params, [])
        return req_idx in self._running

    def apply(self, logits: Tensor, ctx: Any = None) -> Tensor:
        if ctx is None:
            running = self._running.items()
            _step(logits, [(row, request, len(output)) for row, (request, output) in running])
        else:
            _step(logits, self._present_in(ctx))
        return logits

    def _present_in(self, ctx: Any) -> list[tuple[int, _Request, int]]:
        present = []
        for row, slot in enumerate(ctx.idx_mapping_np.tolist()):
            seen = int(ctx.seq_lens_upper_bound_np[row])
            if slot in self._running and seen >= self._lengths.prefill_len.np[slot]:
                request, _ = self._running[slot]
                present.append((row, request, seen - int(self._lengths.prompt_len.np[slot])))
        return present

    def _admit(self, place: int, params: Any, output: list[int]) -> None:
        self._running.pop(place, None)
        link = Link.of(params)
        if not link:
            return
        # A request that was preempted comes back with its state.
        key = link.group, link.role
        request = self._known.pop(key, None)
        if not request or request.link != link:
            request = _Request(link, config=self._config)
        self._known[key] = request
        if len(self._known) > _REMEMBERED:
            self._known.popitem(last=False)
        self._running[place] = request, output
