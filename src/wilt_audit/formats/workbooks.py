"""Reads a sheet of an Excel or OpenDocument workbook as the lines of a table."""

import csv
import zipfile
from io import StringIO
from pathlib import Path

from ..core.text import unknown
from ..errors import InputError
from .limits import MAX_BYTES, too_large

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def sheet_lines(path: Path, sheet: str | None) -> list[str]:
    """Give the named sheet, or else the only one with anything in it, as tab-separated lines."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if _unpacked_size(path) > MAX_BYTES:
            raise too_large(path, MAX_BYTES)
        workbook = CalamineWorkbook.from_path(path)
        names = workbook.sheet_names
        if sheet and sheet not in names:
            raise InputError(f"{path}: {unknown('sheet', sheet, names)}")
        wanted = [sheet] if sheet else names
        sheets = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in wanted)
        filled = [each for each in sheets if each.height]
    except (CalamineError, OSError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: cannot be read as a workbook ({error})") from None
    if len(filled) > 1:
        listed = ", ".join(f"'{each.name}'" for each in filled)
        raise InputError(f"{path}: has the sheets {listed}. Name one with --set log.sheet=NAME.")

    text = StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    for each in filled:
        writer.writerows(map(_as_typed, row) for row in each.to_python(skip_empty_area=False))
    return StringIO(text.getvalue()).readlines()


def _as_typed(cell: object) -> object:
    # A workbook holds every number as a float.
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _unpacked_size(path: Path) -> int:
    if not zipfile.is_zipfile(path):
        return path.stat().st_size
    with zipfile.ZipFile(path) as packed:
        return sum(member.file_size for member in packed.infolist())
