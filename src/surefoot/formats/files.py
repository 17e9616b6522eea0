"""What every reader checks about its path and options."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from surefoot.errors import InputError


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Require a local file, and turn the system's errors in reading it into messages."""
    try:
        if not path.is_file():
            cause = "it is a folder or a pipe" if path.exists() else "there is no such file"
            raise InputError(f"Cannot read {path}: {cause}.")
        yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error


def refuse_options(source: str, **options: object) -> None:
    for name, given in options.items():
        if given is not None:
            raise InputError(f"{name}: this option does not apply to {source}.")


def not_utf8(path: Path) -> InputError:
    return InputError(
        f"{path} is not UTF-8 text. Save it again with the encoding UTF-8 "
        "(in a spreadsheet, as 'CSV UTF-8')."
    )
