"""Draws some of a log's chats at random in one pass, holding only those that are drawn so far."""

import heapq
from collections.abc import Callable
from hashlib import blake2b
from typing import Any, NamedTuple

from ..errors import InputError
from .files import Rows
from .limits import MAX_ROWS


class Group(NamedTuple):
    """The rows that have one key."""

    # Its place in a random order, which depends on nothing but its key and the seed.
    rank: bytes
    key: str | None
    # The number of each row in the file, its place, and the row.
    rows: list[tuple[int, str, Any]]


def draw_groups(
    rows: Rows, key_of: Callable[[Any, str], str | None], count: int | None, seed: int
) -> tuple[list[Group], bool]:
    """Keep the `count` groups that rank first, in that order, and say whether they are all.

    A row with no key is a group by itself. The last rank that is kept only ever falls, so a group
    that is kept has all its rows, however far apart they are.
    """
    groups: dict[bytes, Group] = {}
    # With each rank negated, so that the last is on top.
    heap: list[tuple[int, bytes]] = []
    are_all = True
    salt = f"{seed} ".encode()
    passed_over = None
    for number, (where, row) in enumerate(rows, 1):
        key = key_of(row, where)
        if key is not None and key == passed_over:
            continue
        name = b"row %d" % number if key is None else b"key " + key.encode(errors="surrogatepass")
        rank = blake2b(salt + name, digest_size=16).digest()
        if rank not in groups:
            if len(groups) == count:
                are_all = False
                if rank > heap[0][1]:
                    passed_over = key
                    continue
                del groups[heapq.heappop(heap)[1]]
            heapq.heappush(heap, (-int.from_bytes(rank), rank))
            groups[rank] = Group(rank, key, [])
        groups[rank].rows.append((number, where, row))
        if len(groups[rank].rows) > MAX_ROWS:
            raise InputError(
                f"{where}: over {MAX_ROWS:,} rows are of one chat. Say where each chat's id is, "
                "with --set log.id=NAME."
            )
    return sorted(groups.values(), key=lambda group: group.rank), are_all
