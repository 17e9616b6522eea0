"""The `surefoot` program: what concerns the process as a whole."""

import gc
import os
import sys
import threading

_INTERRUPTED = 130
_SECONDS_WITHOUT_COLLECTING = 2.0


def main() -> int:
    """Run the command line, and give its exit code."""
    # Importing Numba makes many objects and no garbage, so collecting would only slow the start.
    gc.disable()
    try:
        resume = threading.Timer(_SECONDS_WITHOUT_COLLECTING, gc.enable)
        resume.daemon = True
        resume.start()
        sys.unraisablehook = _unraisable
        sys.path.append(os.getcwd())  # where `module:factory` finds the user's own code
        from surefoot.cli.app import run

        return run(sys.argv[1:])
    except BaseException as error:
        if _from_interrupt(error):
            return _INTERRUPTED
        raise
    finally:
        gc.freeze()  # spares the last collection, at exit


def _from_interrupt(error: BaseException | None) -> bool:
    """Compiled code reports Ctrl-C as the cause of some other error."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error is not None


def _unraisable(unraisable: sys.UnraisableHookArgs) -> None:
    """Ctrl-C inside a finaliser or a compiler's callback would print a traceback and be lost."""
    if _from_interrupt(unraisable.exc_value):
        os._exit(_INTERRUPTED)
    sys.__unraisablehook__(unraisable)


if __name__ == "__main__":
    sys.exit(main())
