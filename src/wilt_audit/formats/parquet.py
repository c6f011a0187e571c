"""Parquet files, as data sets are published."""

from pathlib import Path

from ..errors import InputError
from .files import Rows
from .limits import MAX_BYTES, check_row_count, too_large

_BATCH = 256


def read_parquet(path: Path) -> Rows:
    from pyarrow import ArrowException, parquet

    try:
        file = parquet.ParquetFile(path)
        check_row_count(file.metadata.num_rows, path)
        number = 0
        size = 0
        for batch in file.iter_batches(_BATCH):
            size += batch.nbytes
            if size > MAX_BYTES:
                raise too_large(path, MAX_BYTES)
            for row in batch.to_pylist():
                number += 1
                yield f"{path}, row {number}", row
    except (ArrowException, OSError) as error:
        raise InputError(f"{path}: cannot be read as Parquet ({error})") from None
