"""A frontier's table, and the plot beside it."""

import io
import os
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

import polars as pl

from surefoot.formats.output import save_frame
from surefoot.formats.sources import first_rows
from surefoot.storage import OutputFiles, check_output_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DPI = 150
_LEADING_COLUMNS = ["at", "status", "holds", "value", "bound", "gap", "nominal"]
_PLOT_SIGNATURES = (b"Software\0Matplotlib", b"pHYs" + round(_DPI / 0.0254).to_bytes(4) * 2)


@dataclass(frozen=True)
class FrontierFiles:
    """Where a frontier is saved. `is_named` says that the user named `table` itself."""

    table: Path
    is_named: bool

    @classmethod
    def from_path(cls, path: Path) -> Self:
        """`path` is a table's name or a directory."""
        is_named = path.suffix.lower() in (".csv", ".tsv", ".parquet")
        return cls(path if is_named else path / "frontier.csv", is_named)

    @property
    def plot(self) -> Path:
        return self.table.with_suffix(".png")

    def _infer_names(self, directory: Path) -> Iterator[str]:
        rows = first_rows(self.table)
        if rows and rows[0][: len(_LEADING_COLUMNS)] == _LEADING_COLUMNS:
            yield self.table.name
            image = self.plot.read_bytes() if os.path.isfile(self.plot) else b""
            if all(signature in image for signature in _PLOT_SIGNATURES):
                yield self.plot.name

    def _get_files(self) -> OutputFiles:
        return OutputFiles(self.table.parent, self.table.stem + ".frontier", self._infer_names)

    def check_writes(self, overwrite: bool) -> None:
        """Raise the error that `save` would raise."""
        if not self.is_named:
            self._get_files().check_replaceable(self.table.name)
        check_output_file(self.table, overwrite)
        self._get_files().check_replaceable(self.plot.name)
        check_output_file(self.plot, overwrite)

    def save(self, frame: pl.DataFrame, figure: Figure, overwrite: bool) -> None:
        # Drawing is the slow part, so it precedes the replacement of any file.
        image = io.BytesIO()
        # A glyph that the font lacks is drawn as a box, which needs no warning.
        with warnings.catch_warnings(action="ignore"):
            figure.savefig(image, format="png", dpi=_DPI)
        self.check_writes(overwrite)
        files = self._get_files()
        with files.write_file(self.plot.name) as plot_path:
            plot_path.write_bytes(image.getvalue())
            with files.write_file(self.table.name, replace_any=self.is_named) as table_path:
                save_frame(frame, table_path, overwrite=False)
            # After a kill, the earlier plot must not be left beside the new table.
            files.remove_file(self.plot.name)
