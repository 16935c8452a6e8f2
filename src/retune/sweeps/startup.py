"""What the kit's own processes leave out, so that they start sooner. A user's Python is left as it is."""

import gc
import sys

# A kernel imports a million objects that all stay, and the collector would walk through them again and again.
KERNEL_ARGUMENTS = ["--IPKernelApp.exec_lines=__import__('gc').set_threshold(100_000)"]


def start_quickly() -> None:
    gc.set_threshold(100_000)
    # nbformat imports jsonschema, which would spend over a second on a parser for a format that no notebook has.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
