"""Parquet files, and folders of them."""

import io
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from collaboost._messages import listed, quoted
from collaboost._warnings import warn
from collaboost.io._dates import read_dates
from collaboost.io._layout import CELLS_PER_BATCH, Batch, check_width

PARQUET = b"PAR1"
ROWS_PER_PART = 250_000
# pandas and Dask store row labels that have no name under these.
STORED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)
MISSING_IN_FOLDER = "__HIVE_DEFAULT_PARTITION__"
FOLDER_TYPES = {
    r"^-?(0|[1-9]\d{0,14})$": pl.Int64(),
    r"^-?(0|[1-9]\d{0,14})(\.\d+)?(e[-+]?\d+)?$": pl.Float64(),
}


@dataclass(frozen=True, eq=False)
class ParquetFile:
    content: Path | io.BytesIO
    from_folders: tuple[pl.Series, ...] = ()  # one value each, as region=north gives

    def __str__(self) -> str:
        return str(self.content) if isinstance(self.content, Path) else "the input"


@dataclass(frozen=True)
class ParquetPart:
    """A run of one file's rows, for one task of a cluster."""

    file: ParquetFile
    first: int
    length: int


def parquet_files(path: str | os.PathLike[str]) -> list[ParquetFile]:
    """Those that PyArrow reads: it passes over names that start with a dot or an underscore."""
    if not Path(path).is_dir():
        return [ParquetFile(Path(path).absolute())]
    import pyarrow.dataset

    found = pyarrow.dataset.dataset(Path(path).absolute(), pyarrow.schema([]), "parquet").files
    is_part = {file: is_parquet(file) for file in sorted(map(Path, found))}
    files = [file for file in is_part if is_part[file]]
    if not files:
        raise ValueError(f"{path} is a folder with no .parquet files.")
    if strays := [quoted(file.name) for file in is_part if not is_part[file]]:
        warn(f"In {path}, left out what is not Parquet: {listed(strays)}.")
    named = [_named_in(file.relative_to(Path(path).absolute()).parent) for file in files]
    columns = {
        name: _folder_column([own.get(name) for own in named]).alias(name)
        for name in {name for own in named for name in own}
    }
    return [
        ParquetFile(file, tuple(columns[name].slice(index, 1) for name in own))
        for index, (file, own) in enumerate(zip(files, named))
    ]


def _named_in(folder: Path) -> dict[str, str]:
    splits = (part.partition("=") for part in folder.parts if "=" in part)
    return {unquote(name): unquote(value) for name, _, value in splits}


def _folder_column(texts: list[str | None]) -> pl.Series:
    """Folder names have no types, so the values decide. A code such as 007 stays text."""
    cells = pl.Series(texts, dtype=pl.String).replace(MISSING_IN_FOLDER, None)
    for pattern, dtype in FOLDER_TYPES.items():
        if cells.str.contains(pattern).all():
            return cells.cast(dtype)
    if cells.str.contains("(?i)^(true|false)$").all():
        return cells.str.to_lowercase() == "true"
    if cells.str.contains(r"^\d{4}-\d\d-\d\d").all():
        dates = read_dates(cells).day_first
        return dates if dates.count() == cells.count() else cells
    return cells


def is_parquet(file: Path) -> bool:
    with file.open("rb") as stream:
        return file.suffix.lower() == ".parquet" or stream.read(4) == PARQUET


@contextmanager
def _errors_of(file: ParquetFile) -> Iterator[None]:
    import pyarrow

    try:
        yield
    except (
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        pyarrow.ArrowException,
        UnicodeError,
        OSError,
    ) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(f"The Parquet data in {file} is damaged: {reason}.") from None


def _scan(file: ParquetFile) -> pl.LazyFrame:
    stored = pl.scan_parquet(file.content, glob=False, hive_partitioning=False)
    added = (each for each in file.from_folders if each.name not in stored.collect_schema())
    return stored.with_columns(pl.lit(each).first() for each in added)


def _with_orders(file: ParquetFile, schema: pl.Schema) -> dict[str, pl.DataType]:
    """polars reads the ordered categories of pandas, R and Arrow as unordered ones."""
    types = dict(schema)
    if names := [name for name, dtype in types.items() if dtype == pl.Categorical]:
        import pyarrow.parquet

        stored = pyarrow.parquet.ParquetFile(file.content)
        for name in names:
            if getattr(stored.schema_arrow.field(name).type, "ordered", False):
                chunks = stored.read([name]).column(name).chunks
                types[name] = _in_one_order(name, (each.dictionary.to_pylist() for each in chunks))
    return types


def _in_one_order(name: str, orders: Iterable[Sequence[str]]) -> pl.Enum:
    levels = TopologicalSorter[str]()
    for order in orders:
        for level in order:
            levels.add(level)
        for lower, higher in pairwise(order):
            levels.add(higher, lower)
    try:
        return pl.Enum(list(levels.static_order()))
    except CycleError:
        raise ValueError(
            f"The Parquet parts are inconsistent: they put the levels of column {quoted(name)} "
            "in different orders."
        ) from None


def parquet_parts(path: str | os.PathLike[str]) -> list[ParquetPart]:
    parts, files = [], parquet_files(path)
    shared_schema(files)
    for file in files:
        with _errors_of(file):
            n_rows = _scan(file).select(pl.len()).collect().item()
        firsts = range(0, n_rows, ROWS_PER_PART)
        parts += [ParquetPart(file, i, min(ROWS_PER_PART, n_rows - i)) for i in firsts]
    if not parts:
        raise ValueError(f"{path} has no rows.")
    return parts


def distinct_in_column(files: Iterable[ParquetFile], name: str, most: int) -> pl.Series:
    columns = [
        scan.select(pl.nth(scan.collect_schema().names().index(name))) for scan in map(_scan, files)
    ]
    distinct = pl.concat(columns, how="vertical_relaxed").drop_nulls().unique().head(most)
    return distinct.collect(engine="streaming").to_series()


def shared_schema(files: Sequence[ParquetFile]) -> dict[str, pl.DataType]:
    """Parts may differ within a kind, as where one had no fraction in a column of numbers."""
    types: dict[str, set[pl.DataType]] = {}
    for file in files:
        with _errors_of(file):
            schema = _with_orders(file, _scan(file).collect_schema())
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
    orders = sorted(dtype.categories.to_list() for dtype in found if isinstance(dtype, pl.Enum))
    if len(orders) == len(found):
        return _in_one_order(name, orders)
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
    files: Sequence[ParquetFile],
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
