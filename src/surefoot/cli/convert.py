"""`surefoot convert`."""

from pathlib import Path
from typing import Annotated

from surefoot.cli import output
from surefoot.cli.options import ModelOptions, Overwrite, argument
from surefoot.cli.progress import tell


def convert(
    *,
    source: Annotated[str, argument("SOURCE", "A model in any format that can be read.")],
    table: Annotated[Path, argument("TARGET", "The .csv, .tsv or .parquet file to write.")],
    reading: ModelOptions,
    overwrite: Overwrite = False,
) -> int:
    """Write a model as a CSV or Parquet table."""
    from surefoot.cli.job import Request
    from surefoot.formats.write import write_model

    request = Request(source, reading)
    output.check_new_table("TARGET", table, overwrite)
    model = request.model()
    output.saving(table, lambda: write_model(model, table, overwrite=overwrite))
    if model.initial is not None:
        tell("A table does not hold the start, so give --initial when you use it.")
    return 0
