"""Splits a step into passes for a model with recurrent layers, whose state cannot be trimmed."""

from collections.abc import Sequence
from itertools import pairwise

from .prefixes import Segment


def passes(segments: Sequence[Segment]) -> list[list[Segment]]:
    """The forward passes that cover `segments`, in the order in which they must run.

    A segment is cut wherever its row wants a snapshot. The layers cannot keep apart segments
    that are laid end to end, so only decoding is batched.
    """
    decoding = []
    alone = []
    for segment in segments:
        if segment.start and segment.length == segment.last == 1:
            decoding.append(segment)
        else:
            alone += [[piece] for piece in _cut_at_stops(segment)]
    return [decoding, *alone] if decoding else alone


def _cut_at_stops(segment: Segment) -> list[Segment]:
    if segment.length == 1:
        return [segment]
    stops = sorted(stop for stop in segment.row.stops if segment.start < stop < segment.end)
    first_wanted = segment.end - segment.last
    pieces = []
    for start, end in pairwise([segment.start, *stops, segment.end]):
        last = max(0, end - max(start, first_wanted))
        pieces.append(Segment(segment.row, start, end, last))
    return pieces
