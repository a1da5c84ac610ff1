"""Printing. Users' text is shown, and never obeyed."""

import re
import sys

#: Control characters, but for tabs and line ends, and the marks that reorder text.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def harmless(text: str) -> str:
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def say(*lines: str) -> None:
    print(harmless("\n".join(lines)))


def tell(message: str) -> None:
    """On standard error, where it does not mix with rows or JSON."""
    print(harmless(message), file=sys.stderr)
