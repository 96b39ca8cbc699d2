"""Parquet files, and folders of them."""

import io
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from collaboost._messages import listed, quoted
from collaboost._warnings import warn
from collaboost.io._layout import CELLS_PER_BATCH, Batch, check_width

PARQUET = b"PAR1"
ROWS_PER_PART = 250_000
# pandas and Dask store row labels that have no name under these.
STORED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)


@dataclass(frozen=True)
class ParquetPart:
    """A run of one file's rows, for one task of a cluster."""

    path: Path
    first: int
    length: int


def parquet_files(path: str | os.PathLike[str]) -> list[Path]:
    """Those that PyArrow reads: it passes over names that start with a dot or an underscore."""
    if not Path(path).is_dir():
        return [Path(path)]
    import pyarrow.dataset

    found = pyarrow.dataset.dataset(Path(path).absolute(), pyarrow.schema([]), "parquet").files
    is_parquet = {file: _is_parquet(file) for file in sorted(map(Path, found))}
    files = [file for file in is_parquet if is_parquet[file]]
    if not files:
        raise ValueError(f"{path} is a folder with no .parquet files.")
    if strays := [quoted(file.name) for file in is_parquet if not is_parquet[file]]:
        warn(f"In {path}, left out what is not Parquet: {listed(strays)}.")
    if any("=" in str(file.relative_to(Path(path).absolute()).parent) for file in files):
        warn(f"In {path}, folder names such as region=north are not read as columns.")
    return files


def _is_parquet(file: Path) -> bool:
    with file.open("rb") as stream:
        return file.suffix.lower() == ".parquet" or stream.read(4) == PARQUET


@contextmanager
def _errors_of(file: Path | io.BytesIO) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        where, reason = f" in {file}" * isinstance(file, Path), str(error).splitlines()[0]
        raise ValueError(f"The Parquet data{where} is damaged: {reason}.") from None


def _scan(file: Path | io.BytesIO) -> pl.LazyFrame:
    return pl.scan_parquet(file, glob=False, hive_partitioning=False)


def parquet_parts(path: str | os.PathLike[str]) -> list[ParquetPart]:
    parts, files = [], parquet_files(path)
    shared_schema(files)
    for file in files:
        with _errors_of(file):
            n_rows = _scan(file).select(pl.len()).collect().item()
        firsts = range(0, n_rows, ROWS_PER_PART)
        parts += [ParquetPart(file.resolve(), i, min(ROWS_PER_PART, n_rows - i)) for i in firsts]
    if not parts:
        raise ValueError(f"{path} has no rows.")
    return parts


def distinct_in_column(files: Iterable[Path], name: str, most: int) -> pl.Series:
    columns = [
        scan.select(pl.nth(scan.collect_schema().names().index(name))) for scan in map(_scan, files)
    ]
    distinct = pl.concat(columns, how="vertical_relaxed").drop_nulls().unique().head(most)
    return distinct.collect(engine="streaming").to_series()


def shared_schema(files: Sequence[Path | io.BytesIO]) -> dict[str, pl.DataType]:
    """Parts may differ within a kind, as where one had no fraction in a column of numbers."""
    types: dict[str, set[pl.DataType]] = {}
    for file in files:
        with _errors_of(file):
            schema = _scan(file).collect_schema()
        check_width(len(schema))
        names = [name for name in schema if not STORED_INDEX.fullmatch(name)]
        if types and (odd := sorted(types.keys() ^ set(names))):
            raise ValueError(
                f"The Parquet parts are inconsistent: only one of {files[0]} and {file} has "
                f"column {quoted(odd[0])}."
            )
        for name in names:
            types.setdefault(name, set()).add(schema[name])
    if not types:
        raise ValueError("The Parquet data has no columns.")
    return {name: _shared_type(name, found) for name, found in types.items()}


def _shared_type(name: str, types: set[pl.DataType]) -> pl.DataType:
    found = [dtype for dtype in types if dtype != pl.Null] or list(types)
    if len(found) == 1:
        return found[0]
    if all(dtype in TEXT_TYPES for dtype in found):
        return pl.String()
    zones = {getattr(dtype, "time_zone", None) for dtype in found}
    are_dates = all(dtype in (pl.Date, pl.Datetime) for dtype in found) and len(zones) == 1
    if not are_dates and not all(dtype.is_numeric() for dtype in found):
        raise ValueError(
            f"The Parquet parts are inconsistent: column {quoted(name)} is "
            f"{' in some and '.join(sorted(map(str, found)))} in others."
        )
    empty = [pl.DataFrame(schema={name: dtype}) for dtype in found]
    return pl.concat(empty, how="vertical_relaxed").dtypes[0]


def parquet_batches(
    files: Sequence[Path | io.BytesIO],
    schema: dict[str, pl.DataType],
    skipped: Collection[int],
    part: ParquetPart | None,
) -> Iterator[Batch]:
    n_before, size = part.first if part else 0, max(1, 8 * CELLS_PER_BATCH // len(schema))
    for file in files:
        table, start = _scan(file).slice(part.first, part.length) if part else _scan(file), 0
        while True:
            with _errors_of(file):
                stored = table.slice(start, size).collect()
                cells = pl.DataFrame([stored[name].cast(kind) for name, kind in schema.items()])
            rows = pl.int_range(len(cells), eager=True) + (n_before + 1)
            start, n_before = start + size, n_before + len(cells)
            if len(cells):
                kept = ~rows.is_in(list(skipped))
                yield Batch(cells.filter(kept), rows.filter(kept))
            if len(cells) < size:
                break
