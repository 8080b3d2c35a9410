"""Showing other people's text in a terminal without letting it act there."""

import re
import sys

import click

# C0 and C1 controls but tab and line feed; direction overrides; lone surrogates.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` with each control character spelled out, as in \\x1b."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def tell(message: str, *, passing: bool = False) -> None:
    """Write a line to stderr. In a terminal, the next line replaces a `passing` one."""
    if sys.stderr.isatty():
        click.echo(f"\r\x1b[K{printable(message)}", err=True, nl=not passing)
    else:
        click.echo(printable(message), err=True)
