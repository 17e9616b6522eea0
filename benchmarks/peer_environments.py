"""Build the environments of the peers whose requirements clash with ours.

    python -m benchmarks.peer_environments [d3rlpy] [omnisafe]

They go under $XDG_CACHE_HOME/surefoot/peers (by default ~/.cache). Each links to this
environment's PyTorch, so both sides of a comparison run the same build and none is downloaded.
"""

import importlib.metadata
import os
import re
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

HOME = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "surefoot" / "peers"

_FOR_TORCH = "filelock typing-extensions sympy networkx jinja2 fsspec"

# What each peer imports, and then the peer itself, whose own pins are left out.
RECIPES = {
    "d3rlpy": (
        "numpy gymnasium==1.0.0 gym==0.26.2 h5py tqdm click structlog colorama dataclasses-json "
        "scikit-learn",
        "d3rlpy==2.8.1",
    ),
    "omnisafe": (
        "numpy==1.26.4 gymnasium==0.28.1 mujoco==2.3.3 pandas==2.0.3 moviepy<2 tensorboard wandb "
        "pyyaml typer rich seaborn matplotlib gdown xmltodict imageio pygame pettingzoo==1.24.3",
        "omnisafe==0.5.0 safety-gymnasium==1.0.0 gymnasium-robotics==1.2.2",
    ),
}


def python(peer: str) -> Path:
    """The interpreter of the peer's environment, which is built on first use."""
    folder = HOME / peer
    interpreter, stamp = folder / "bin" / "python", folder / "recipe.txt"
    recipe = repr((RECIPES[peer], importlib.metadata.distribution("torch").locate_file("")))
    if stamp.exists() and stamp.read_text() == recipe:
        return interpreter
    print(f"Building {folder}", file=sys.stderr, flush=True)
    venv.create(folder, clear=True, symlinks=True, with_pip=True)
    imports, packages = RECIPES[peer]
    install = [interpreter, "-m", "pip", "install", "-qq", "--no-compile"]
    subprocess.run([*install, *_FOR_TORCH.split(), *imports.split()], check=True)
    subprocess.run([*install, "--no-deps", *packages.split()], check=True)
    site = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    _link_torch(site)
    _repair_dataclasses(site / "safety_gymnasium")
    subprocess.run([interpreter, "-c", f"import {peer}"], check=True, env=variables())
    stamp.write_text(recipe)
    return interpreter


def variables() -> dict[str, str]:
    """The environment variables to run a peer with: it logs nothing to the network."""
    return {**os.environ, "WANDB_MODE": "disabled", "WANDB_ERROR_REPORTING": "false"}


def _link_torch(site: Path) -> None:
    torch = importlib.metadata.distribution("torch")
    for name in {file.parts[0] for file in torch.files} - {".."}:
        (site / name).symlink_to(torch.locate_file(name))


def _repair_dataclasses(package: Path) -> None:
    """Python 3.11 refuses an array as a field's default, which Safety-Gymnasium has throughout."""
    default = re.compile(r"^(    \w+: np\.(?:nd)?array = )((?:COLOR\[|GROUP\[|np\.).*)$", re.M)
    for path in package.rglob("*.py"):
        text, count = default.subn(r"\1field(default_factory=lambda: \2\n    )", path.read_text())
        if count:
            path.write_text(text.replace("import dataclass", "import field, dataclass"))


if __name__ == "__main__":
    for name in sys.argv[1:] or RECIPES:
        print(python(name))
