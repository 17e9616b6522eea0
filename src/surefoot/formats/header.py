"""Which row of a table is its header, and what each column is for."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from surefoot.errors import InputError, listing
from surefoot.formats.quoting import unprotected

MOST_COLUMNS = 5_000
MOST_TITLE_LINES = 1_000

_FILLER = re.compile(r"""[\s_\-."'\ufeff\u200b]+""")
# What pandas calls a column that had no name, and its own index.
_NAMELESS = re.compile(r"|Unnamed: \d+|__index_level_\d+__")


def folded(name: str) -> str:
    """A header cell without its case, spaces and punctuation: `Next State` is `next_state`."""
    return _FILLER.sub("", name).casefold()


def is_nameless(cell: str) -> bool:
    return _NAMELESS.fullmatch(cell) is not None


@dataclass(frozen=True)
class Columns:
    """The columns that one kind of table has. Any other column holds numbers."""

    required: tuple[str, ...]
    optional: tuple[str, ...]
    text: tuple[str, ...]
    """Those that do not hold numbers."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    advice: Mapping[str, str] = field(default_factory=dict)
    """What to add to the error when a required column is missing."""

    def role(self, cell: str) -> str | None:
        """The known column that a header cell names, if any."""
        name = folded(cell)
        known = (own for own in self.required + self.optional if own.replace("_", "") == name)
        return next(known, self.aliases.get(name))

    def missing(self, cells: Sequence[str]) -> list[str]:
        """The required columns that a row does not name."""
        roles = {self.role(cell) for cell in set(cells[:MOST_COLUMNS])}
        return [name for name in self.required if name not in roles]

    def names(self, cells: Sequence[str], place: str) -> list[str]:
        """A name for each cell of the header: its role, the user's own text, or `""`."""
        refuse_wide(len(cells), place)
        names: dict[str, int] = {}
        for position, cell in enumerate(cells):
            name = self.role(cell) or unprotected(cell.strip())
            if name in names:
                raise InputError(
                    f"{place}: columns {names[name] + 1} and {position + 1} are both {name!r}. "
                    "Rename or remove one."
                )
            if not is_nameless(name):
                names[name] = position
        by_position = {position: name for name, position in names.items()}
        return [by_position.get(position, "") for position in range(len(cells))]

    def narrowing(self, names: Sequence[str], typed: bool) -> Mapping[str, Callable[[Any], Any]]:
        """For some columns, what makes a run of their cells take less room as a file is read."""
        return {}

    def no_header(
        self, rows: Iterable[tuple[str, Sequence[str]]], source: str, typed: bool = False
    ) -> InputError:
        """The error for a table with no header, given its first rows and their places."""
        needed = f"The header must name the columns {', '.join(self.required)}"
        filled = [(place, cells) for place, cells in rows if "".join(cells).strip()]
        if not filled:
            return InputError(f"{source} is empty. {needed}.")
        place, cells = min(filled, key=lambda row: (len(self.missing(row[1])), -len(row[1])))
        missing, found = self.missing(cells), listing(cell.strip()[:40] for cell in cells)
        advice = "".join(f" {self.advice[name]}" for name in missing if name in self.advice)
        if typed or len(missing) < len(self.required):
            cause = f"no column {listing(missing)} among {found}"
            return InputError(f"{place}: {cause}. {needed}.{advice}")
        return InputError(
            f"{source}: found no header. {needed}, within the first {MOST_TITLE_LINES:,} lines, "
            f"in text apart by commas, semicolons, tabs or |. The widest line has {found}." + advice
        )


def refuse_wide(width: int, place: str) -> None:
    if width > MOST_COLUMNS:
        raise InputError(f"{place}: there are {width:,} columns; the most is {MOST_COLUMNS:,}.")


def refuse_data_above(titles: Iterable[tuple[str, Sequence[str]]], header: Sequence[str]) -> None:
    """Sorting a file can move its header down, and the rows above it are then no titles."""
    named = [position for position, cell in enumerate(header) if cell.strip()]
    for place, cells in titles:
        under = [cells[position].strip() for position in named if position < len(cells)]
        if len(under) == len(named) and all(under) and re.fullmatch(r"[-+\d.,eE]+", under[-1]):
            raise InputError(
                f"{place} looks like a row of data, but lies above the header. "
                "Move the header up, or remove that row."
            )
