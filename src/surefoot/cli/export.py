"""`surefoot export`."""

from pathlib import Path
from typing import Annotated

from surefoot.cli import output
from surefoot.cli.files import read_run
from surefoot.cli.options import Network, Overwrite, argument


def export(
    *,
    run: Annotated[str, argument("RUN", "The folder of a run from train.")],
    file: Annotated[Path, argument("FILE.onnx", "Where to write the policy.")],
    network: Network = None,
    overwrite: Overwrite = False,
) -> int:
    """Write a trained policy as ONNX, with its normaliser and its clipping."""
    from surefoot.api.export import export_onnx

    solution = read_run(run, network)
    output.check_new_file("FILE", file, overwrite)
    output.saving(file, lambda: export_onnx(solution, file, overwrite=overwrite))
    return output.HOLDS
