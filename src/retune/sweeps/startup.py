"""What the kit's own processes leave out, so that they start sooner. A user's Python is left as it is."""

import sys

# A kernel's imports make a million objects that all stay. So it collects no garbage in its first five seconds.
_PAUSE = "import gc, threading; gc.disable(); threading.Timer(5, gc.enable).start(); del gc, threading"
_WATCH = "__import__('retune.identity.ipython_startup')"  # in case IPython's own startup folder lacks it
KERNEL_ARGUMENTS = [f"--IPKernelApp.exec_lines={_PAUSE}; {_WATCH}"]
STRICT_SHELL = "--InteractiveShellApp.extra_extensions=retune.sweeps.strict_shell"


def start_quickly() -> None:
    """nbformat imports jsonschema, which would spend over a second on a parser for a format that no notebook has."""
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
