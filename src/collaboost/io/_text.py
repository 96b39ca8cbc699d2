"""Text files as rows of strict CSV, whatever their encoding, line ends, separator and quotes."""

import codecs
import gzip
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain, islice

from collaboost.io._layout import Records, too_long
from collaboost.io._options import MAX_CELL_LENGTH, MAX_LINE_LENGTH, ReadOptions
from collaboost.io._rows import Rows, has_strict_quotes

SEPARATORS = ",;\t|"
LINES_TO_JUDGE = 50
CHARACTERS_PER_BLOCK = 1 << 18  # They stay in the cache.


def text_records(
    stream: io.BufferedReader | gzip.GzipFile, options: ReadOptions, stack: ExitStack
) -> Records:
    encoding = "utf-8-sig" if codecs.lookup(options.encoding).name == "utf-8" else options.encoding
    # A byte that cannot be decoded is let through, to be refused once its row is known.
    text = stack.enter_context(io.TextIOWrapper(stream, encoding, errors="surrogateescape"))
    head = list(islice(_lines(text, 0, options.encoding), LINES_TO_JUDGE))
    separator = {"tab": "\t", "\\t": "\t"}.get(options.separator or "", options.separator)
    if head and (declared := re.fullmatch(r'"?sep=(.)"?\s*', head[0])):
        head[0], separator = "\n", separator or declared[1]
    separator = separator or max(SEPARATORS, key=lambda mark: _regularity(head, mark))
    blocks = chain(["".join(head) or "\n"], _lines(text, CHARACTERS_PER_BLOCK, options.encoding))
    return Records(_rows(blocks, separator, options.encoding), separator)


def _lines(text: io.TextIOWrapper, n_characters: int, encoding: str) -> Iterator[str]:
    """So many characters at a time, and the rest of their last line."""
    try:
        while lines := text.read(n_characters) + text.readline(MAX_LINE_LENGTH):
            if len(lines) == n_characters + MAX_LINE_LENGTH:
                raise ValueError(f"A line is past the limit of {MAX_LINE_LENGTH:,} characters.")
            yield lines if lines.endswith("\n") else lines + "\n"
    except UnicodeError:
        raise _not_text("The file", encoding) from None


def _not_text(what: str, encoding: str) -> ValueError:
    return ValueError(
        f"{what} is not {encoding.upper()} text. Name the file's encoding with --encoding, "
        "such as cp1252 or utf-16."
    )


def _regularity(lines: list[str], separator: str) -> tuple[int, bool]:
    """How many lines split alike. A comma loses ties, since it is often within cells too."""
    outside_quotes = re.sub(r'"[^"]*"', "", "".join(lines)).split("\n")
    widths = Counter(line.count(separator) for line in outside_quotes if separator in line)
    return max(widths.values(), default=0), (separator == ",") != bool(widths)


def _rows(blocks: Iterator[str], separator: str, encoding: str) -> Iterator[Rows]:
    # polars needs one byte, and does not take a run of spaces for one separator.
    new_separator = separator if separator.isascii() and separator not in ' "\r\n' else ","
    first, content, unclosed = 1, b"", ""

    def row_after(start: bytes) -> int:
        return first + len(Rows(start, new_separator).numbers)

    for block in blocks:
        closed, unclosed = _strict(unclosed + block, separator, new_separator)
        try:
            content += closed.encode()
            unclosed.encode()
        except UnicodeEncodeError as error:
            row = row_after(content + error.object[: error.start].encode())
            raise _not_text(f"Row {row}", encoding) from None
        if len(unclosed) > 2 * MAX_CELL_LENGTH:  # Even if it is all doubled quotes.
            raise too_long(row_after(content))
        if not unclosed:
            yield (rows := Rows(content, new_separator, first))
            first, content = first + len(rows.numbers), b""
    if unclosed:
        raise ValueError(f"Row {row_after(content)} opens a quote that is never closed.")


def _strict(text: str, separator: str, new_separator: str) -> tuple[str, str]:
    """If a quote is stray, as in 5'10", or has a space beside it, every cell is quoted anew.

    The second result is the unchanged text of a last cell whose quote is still open.
    """
    if separator == new_separator and (
        '"' not in text or has_strict_quotes(text.encode(errors="replace"), separator)
    ):
        return text, ""
    ends = re.escape(separator) + r"\n"
    cell = rf' *+(?:"([^"]*+(?:""[^"]*+)*)")?(?!")([^{ends}]*+)([{ends}])'
    found = re.findall(rf"{cell}|(?s:(.+))", text)
    cells = (
        '"' + quoted + bare.replace('"', '""') + '"' + (end if end == "\n" else new_separator)
        for quoted, bare, end, _ in found
        if end
    )
    return "".join(cells), found[-1][-1]
