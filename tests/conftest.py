"""Report the optional libraries whose tests are skipped."""

import sys
from importlib.util import find_spec

OPTIONAL_LIBRARIES = ("torch", "lightgbm", "h5py", "onnxruntime", "ray", "cvxpy", "Box2D")


def pytest_terminal_summary(terminalreporter):
    if missing := [name for name in OPTIONAL_LIBRARIES if find_spec(name) is None]:
        terminalreporter.write_line(
            f"Tests that need {', '.join(missing)} are skipped: not installed for Python "
            f"{sys.version_info.major}.{sys.version_info.minor}."
        )
