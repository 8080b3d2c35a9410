"""The `spanread` command: finds the subcommands, and turns failures into messages."""

import errno
import io
import logging
import pkgutil
import sys
from importlib import import_module
from typing import Any

import click

from spanread.cli import commands
from spanread.cli.data_options import ENCODING
from spanread.cli.terminal import BAD_INPUT, INTERRUPTED, tell
from spanread.errors import SpanreadError


class _TerminalHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        label = f"{record.levelname.title()}: " if record.levelno >= logging.WARNING else ""
        tell(label + record.getMessage())


def _error_message(error: Exception) -> str:
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    place = f"{error.filename2 or error.filename}: " if error.filename else ""
    advice = " Free some space and run the command again." if error.errno == errno.ENOSPC else ""
    return f"{place}{error.strerror}.{advice}"


class _Commands(click.Group):
    """Each module in `commands` gives one command, and is imported only when it is wanted."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"{commands.__name__}.{cmd_name}").command
        if ENCODING not in command.params:
            command.params.append(ENCODING)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        logger, handler = logging.getLogger("spanread"), _TerminalHandler()
        level, propagate = logger.level, logger.propagate
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        logger.propagate = False  # Some libraries give the root logger a handler of their own.
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when stdout's reader has gone.
        except (SpanreadError, OSError) as error:
            tell(f"Error: {_error_message(error)}")
            ctx.exit(BAD_INPUT)
        except MemoryError:
            tell("Error: Out of memory. Split the input into smaller files, or free some memory.")
            ctx.exit(BAD_INPUT)
        except KeyboardInterrupt:
            tell("Interrupted.")
            ctx.exit(INTERRUPTED)
        finally:
            logger.removeHandler(handler)
            logger.setLevel(level)
            logger.propagate = propagate


@click.group("spanread", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="spanread", prog_name="spanread")
def cli() -> None:
    """Ask a document a question and get its exact words back.

    \b
    Examples:
      spanread ask "When does the lease end?" lease.pdf
      spanread predict contracts/ --questions questions.txt -o answers.csv

    `spanread COMMAND --help` gives each command's options and examples.
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A pipe on Windows, or a Latin-1 locale, could not carry Chinese otherwise.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    cli(prog_name="spanread")
