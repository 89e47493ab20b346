"""The `lbtool` command."""

import os
import sys
import warnings
from collections.abc import Sequence

from lbtool.cli import console
from lbtool.cli.arguments import parse
from lbtool.cli.console import ExitCode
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
        console.print_report(report, as_json=options.json)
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
        # Python flushes stdout once more on exit, and would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return ExitCode.CLOSED_PIPE
    return report.code
