"""Policies that keep their limits when the world differs from the model.

The public names are listed in `__init__.pyi`. Each loads on first use, so a program pays only for
the libraries that it needs.
"""

import lazy_loader

# It records whether Polars is loaded, so it must precede every module that imports Polars.
from surefoot import fork_guard  # noqa: F401

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
