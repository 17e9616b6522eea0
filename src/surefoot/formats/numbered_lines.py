"""The lines of a text file as a column, parsed all at once, with errors that name the line."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from surefoot.arrays import Floats, Indices, Integers
from surefoot.errors import InputError

# Polars holds no single string of over 4 GiB, and small blocks stay in the processor's cache.
_BLOCK_BYTES = 1 << 22


@dataclass(frozen=True)
class Lines:
    """Some lines of one file. Each column that a method takes has one entry for each line."""

    path: Path
    number: Indices
    text: pl.Series

    @classmethod
    def read(cls, path: Path) -> Lines:
        """Every line of a UTF-8 file, as it stands."""
        blocks = [pl.Series([], dtype=pl.String)]
        try:
            with path.open("rb") as file:
                while block := file.read(_BLOCK_BYTES) + file.readline():
                    if b"\r" in block:
                        block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
                    text = block.removesuffix(b"\n").decode("utf-8-sig")
                    blocks.append(pl.Series([text]).str.split("\n").explode())
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}.") from None
        except UnicodeDecodeError as error:
            line = sum(map(len, blocks)) + error.object.count(b"\n", 0, error.start) + 1
            raise InputError(f"{path}, line {line}: this is not UTF-8 text.") from None
        lines = pl.concat(blocks)
        return cls(path, np.arange(1, len(lines) + 1, dtype=np.uint32), lines)

    def __len__(self) -> int:
        return len(self.number)

    def __getitem__(self, part: slice) -> Lines:
        return Lines(self.path, self.number[part], self.text[part])

    def where(self, kept: pl.Series) -> Lines:
        """The lines that are flagged."""
        return Lines(self.path, self.number[kept.to_numpy()], self.text.filter(kept))

    def content(self, comment: str | None = None) -> Lines:
        """The lines that are neither blank nor comments, without the space around them."""
        text = self.text.str.strip_chars()
        kept = text != "" if comment is None else (text != "") & ~text.str.starts_with(comment)
        return Lines(self.path, self.number, text).where(kept)

    @property
    def place(self) -> Callable[[int], str]:
        """Names the file and the line at a position, and does not keep the text alive."""
        path, number = self.path, self.number
        return lambda position: f"{path}, line {number[position]}"

    def error(self, position: int, cause: str) -> InputError:
        """An error about one line. Past the last line, it is about the end of the file."""
        place = self.place(position) if position < len(self) else f"{self.path}, at its end"
        return InputError(f"{place}: {cause}.")

    def refuse(self, wrong: Any, cause: str, found: pl.Series | None = None) -> None:
        """Raise for the first line that is flagged. `{}` in `cause` quotes what was found."""
        if wrong.any():
            position = int(np.asarray(wrong).argmax())
            text = str((self.text if found is None else found)[position]).strip()
            quoted = repr(text if len(text) <= 60 else text[:60] + "...")
            raise self.error(position, cause.replace("{}", quoted))

    def fields(self, pattern: str, form: str) -> list[pl.Series]:
        """The groups of a pattern that every line must match. Its first group is not optional."""
        extracted = pl.first().str.extract_groups(f"^{pattern}$").struct.unnest()
        # A lazy query spreads the lines over threads.
        groups = self.text.to_frame().lazy().select(extracted).collect().get_columns()
        self.refuse(groups[0].is_null(), f"expected {form}, but found {{}}")
        return groups

    def counts(self, form: str) -> list[int]:
        """The whole numbers on the first line."""
        if not len(self):
            raise self.error(0, f"expected {form}")
        (counts,) = self[:1].fields(r"([0-9]{1,18}(?:\s+[0-9]{1,18})*)", form)
        return [int(count) for count in counts[0].split()]

    def check_count(self, declared: int, found: int, things: str) -> None:
        """Hold the count that the first line declares against what the file has."""
        if declared != found:
            hint = "; it may be cut short" if found < declared else ""
            cause = f"this declares {declared:,} {things}, but the file has {found:,}{hint}"
            raise self.error(0, cause)

    def ids(self, column: pl.Series, size: int, kind: str) -> Integers:
        """Whole numbers below `size`."""
        ids = column.cast(pl.Int64, strict=False).fill_null(-1).to_numpy()
        cause = f"the {kind} {{}} is not a whole number from 0 to {size - 1}"
        self.refuse((ids < 0) | (ids >= size), cause, column)
        return ids

    def numbers(self, column: pl.Series) -> Floats:
        """Decimals and fractions."""
        numbers = _decimals(column)
        if numbers.has_nulls():
            above, below = column.str.splitn("/", 2).struct.unnest()
            numbers = numbers.fill_null(_decimals(above) / _decimals(below))
        self.refuse(~numbers.is_finite().fill_null(False), "{} is not a finite number", column)
        return numbers.to_numpy()

    def laws(self, column: pl.Series) -> dict[str, Floats]:
        """`probability`; or, if any entry is an interval such as `[0.1, 0.2]`, `low` and `high`."""
        bracketed = column.str.starts_with("[")
        if not bracketed.any():
            return {"probability": self.numbers(column)}
        inside = column.str.strip_prefix("[").str.strip_suffix("]")
        low, high = inside.str.splitn(",", 2).struct.unnest()
        wrong = (bracketed != column.str.ends_with("]")) | (bracketed == high.is_null())
        self.refuse(wrong, "{} is neither a number nor an interval such as [0.1, 0.2]", column)
        return {"low": self.numbers(low), "high": self.numbers(high.fill_null(low))}

    def amounts(self, column: pl.Series) -> Floats:
        """Rewards. In interval models Storm writes a reward of 2 as `[2, 2]`."""
        amount, *upper = self.laws(column).values()
        for high in upper:
            self.refuse(amount != high, "the reward {} is an interval, not one amount", column)
        return amount


def _decimals(column: pl.Series) -> pl.Series:
    return column.str.strip_chars().cast(pl.Float64, strict=False)
