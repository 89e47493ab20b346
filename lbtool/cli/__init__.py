"""The `lbtool` command."""

import os
import sys
import warnings
from collections.abc import Sequence

from lbtool.cli import console
from lbtool.cli.arguments import parse
from lbtool.cli.console import ExitCode, Report
from lbtool.errors import LbtoolError, SolverError
from lbtool.numerics.background import Job


def main(argv: Sequence[str] | None = None) -> int:
    options = parse(sys.argv[1:] if argv is None else argv)
    try:
        # Imported late, so that --help and usage errors do not wait for the readers' libraries.
        from lbtool.cli.commands import COMMANDS

        with console.keeping_interrupts(), console.stdout_to_stderr(), warnings.catch_warnings():
            warnings.showwarning = console.show_warning
            report = COMMANDS[options.command](options)
        is_read = _printed(report, options.json)
        # After printing, so that a file that cannot be written does not lose the result.
        with console.stdout_to_stderr():
            report.save()
    except LbtoolError as error:
        Job.are_abandoned = True
        print(f"lbtool: {error}", file=sys.stderr)
        return ExitCode.UNDECIDED if isinstance(error, SolverError) else ExitCode.BAD_INPUT
    except KeyboardInterrupt:
        Job.are_abandoned = True
        print("lbtool: interrupted", file=sys.stderr)
        return ExitCode.INTERRUPTED
    except BrokenPipeError:
        _drop_output()
        return ExitCode.CLOSED_PIPE
    return report.code if is_read else ExitCode.CLOSED_PIPE


def _printed(report: Report, as_json: bool) -> bool:
    """A reader that stops early, as `head` does, must not keep the file from being saved."""
    try:
        console.print_report(report, as_json=as_json)
    except BrokenPipeError:
        _drop_output()
        return False
    return True


def _drop_output() -> None:
    """Python flushes stdout again, and would complain again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
