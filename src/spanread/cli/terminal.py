"""Writing to the terminal, with the control characters in users' text made harmless."""

import re
import sys

import click

BAD_INPUT, INTERRUPTED = 2, 130  # Exit statuses.
# C0 and C1 controls but tab and line feed; direction overrides; lone surrogates.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` with each control character spelled out, as in \\x1b."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def tell(message: str, *, transient: bool = False) -> None:
    """Write a line to stderr. In a terminal, the next line replaces a `transient` one."""
    if sys.stderr.isatty():
        click.echo(f"\r\x1b[K{printable(message)}", err=True, nl=not transient)
    else:
        click.echo(printable(message), err=True)
