"""The limits that keep a file from using up memory or the stack."""

from pathlib import Path

from ..errors import InputError

MEBIBYTE = 2**20
MAX_BYTES = 64 * MEBIBYTE
MAX_YAML_BYTES = MEBIBYTE
MAX_YAML_VALUES = 100_000
MAX_DEPTH = 50
MAX_ROWS = 100_000
MAX_COLUMNS = 1000
# For a file that is streamed. Each of its lines is still held to `MAX_BYTES`.
NO_LIMIT = 2**62


class TooLarge(InputError):
    """A file has too many bytes or rows to be read whole."""


def check_row_count(count: int, path: Path) -> None:
    if count > MAX_ROWS:
        raise TooLarge(f"{path}: has more than the limit of {MAX_ROWS:,} rows")


def too_deep(place: str) -> InputError:
    return InputError(f"{place}: is nested more than {MAX_DEPTH} deep")


def too_large(path: Path, limit: int) -> InputError:
    return TooLarge(f"{path}: is larger than the limit of {limit // MEBIBYTE} MiB")
