"""The commands and their options."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from decimal import Decimal, InvalidOperation
from importlib.metadata import version
from typing import Any

from lbtool.families.registry import NAMED

STANDARD_STRUCTURES = ("classical", "unimodal", "lipschitz", "dueling", "copeland", "linear")
POLICIES = ("ossb", "klucb", "thompson")
QUESTIONS = ("regret", "best-arm", "top-arms", "arms-above")
_SIGNED = ("--theta", "--coefficients", "--epsilon", "--among", "--level")


def parse(argv: Sequence[str]) -> Namespace:
    parser = ArgumentParser(
        prog="lbtool",
        description="Regret lower bounds, closed forms and OSSB for structured bandits.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"lbtool {version('lbtool')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary, add_options in (
        ("bound", "compute the lower bound C(theta), or T*(theta), and its rates", _bound),
        ("run", "simulate OSSB or a baseline, and compare its regret with the bound", _run),
        ("verify", "test a conjectured formula for the bound or for the rates", _verify),
        ("check", "recheck the certificate of a saved bound, running no model file", _check),
    ):
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        add_options(command)
        command.add_argument("--json", action="store_true", help="print one JSON object")
    return parser.parse_args(_attach_negative_lists(argv))


def _bound(command: ArgumentParser) -> None:
    _theta(_structure(command))
    _question(command)
    add = command.add_argument
    add("--method", choices=("auto", "exchange"), default="auto", help="exchange: no closed form")
    add("--rtol", type=_positive, help="relative width of the bracket at which to stop")
    add("--time-limit", type=_positive, metavar="SECONDS", help="stop with the bracket so far")
    add("--explain", action="store_true", help="say which arms are explored, and why")
    _save(command, ".json for `lbtool check`, a .csv or .tex table, or a .pdf, .png or .svg plot")


def _run(command: ArgumentParser) -> None:
    _theta(_structure(command))
    add = command.add_argument
    add("--policy", choices=POLICIES, type=str.lower, default="ossb", help="(default: ossb)")
    add("--horizon", type=_whole(1), default=10**6, metavar="T", help="rounds (default: 1e6)")
    add("--trials", type=_whole(1), default=20, metavar="N", help="independent runs (default: 20)")
    add("--seed", type=_whole(0), default=0, help="(default: 0)")
    add("--batch-size", type=_whole(1), default=1, metavar="N", help="plays chosen at once")
    add("--delay", type=_whole(0), default=0, metavar="N", help="plays before a result is known")
    add("--workers", type=_whole(1), default=1, metavar="N", help="processes (default: 1)")
    add("--checkpoint", metavar="FOLDER", help="keep finished trials here, and resume from them")
    _save(command, ".json with every trial, or a .pdf, .png or .svg plot")


def _verify(command: ArgumentParser) -> None:
    group = _structure(command)
    group.add_argument("--arms", type=_whole(2), metavar="N", help="how many; duels: items")
    _question(command)
    add = command.add_argument
    add(
        "--formula",
        metavar="NAME|FILE.py[:NAME]",
        help="where the formula is (default: `formula` in the model file)",
    )
    add("--samples", type=_whole(1), metavar="N", help="how many theta to draw (default: 200)")
    add("--seed", type=_whole(0), help="(default: 0)")
    add("--points", metavar="FILE", help="test at these theta, one in each row, and draw none")


def _check(command: ArgumentParser) -> None:
    command.add_argument("file", metavar="FILE", help="written by `lbtool bound --save FILE.json`")


def _structure(command: ArgumentParser) -> Any:
    command.add_argument(
        "model",
        metavar="MODEL",
        help="a Python file that defines `structure`, which is run as code; "
        f"or one of {', '.join(STANDARD_STRUCTURES)}",
    )
    group = command.add_argument_group("structure and data (files: CSV, TSV, JSON, .npy or .npz)")
    add = group.add_argument
    add(
        "--family",
        choices=[name for name, family in NAMED.items() if not family.cell],
        type=str.lower,
        help="(default: bernoulli; linear: gaussian)",
    )
    add("--variance", type=_positive, help="of gaussian observations (default: 1)")
    add(
        "--unknown-variance",
        action="store_true",
        default=None,
        help="the learner is not told that variance",
    )
    add("--graph", metavar="FILE", help="unimodal, lipschitz: an edge list")
    add("--distances", metavar="FILE", help="lipschitz: a square matrix")
    add("--features", metavar="FILE", help="linear: one row for each arm")
    return group


def _theta(group: Any) -> None:
    add = group.add_argument
    add("--theta", metavar="LIST|FILE", help="the means, as in 0.4,0.3,0.2; dueling: a matrix")
    add("--coefficients", metavar="LIST|FILE", help="linear: theta is features @ coefficients")


def _question(command: ArgumentParser) -> None:
    add = command.add_argument_group("the samples that an answer takes, T*(theta)").add_argument
    add("--question", choices=QUESTIONS, type=str.lower, help="(default: regret)")
    add("--epsilon", type=_number, help="best-arm: any arm this near the best will do")
    add("--among", action="append", metavar="ARM,ARM", help="best-arm: the candidates; repeatable")
    add("--count", type=_whole(1), metavar="N", help="top-arms: how many")
    add("--level", type=_number, help="arms-above: the reward to exceed")


def _save(command: ArgumentParser, kinds: str) -> None:
    command.add_argument(
        "--save", action="append", default=[], metavar="FILE", help=f"write {kinds}; repeatable"
    )


def _attach_negative_lists(argv: Sequence[str]) -> list[str]:
    """argparse takes `-0.5,1` for an option, unless it is joined to its own by `=`."""
    joined: list[str] = []
    for word in argv:
        if joined and joined[-1] in _SIGNED and re.match(r"-[\d.]", word):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def _decimal(text: str) -> Decimal:
    try:
        number = Decimal(text)
    except InvalidOperation:
        raise ArgumentTypeError(f"{text!r} is not a number") from None
    if not number.is_finite() or abs(number.adjusted()) > 300:
        raise ArgumentTypeError(f"{text} is out of range")
    return number


def _number(text: str) -> float:
    return float(_decimal(text))


def _positive(text: str) -> float:
    if (number := _decimal(text)) <= 0:
        raise ArgumentTypeError(f"{text} is not positive")
    return float(number)


def _whole(least: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if (number := _decimal(text)) != int(number) or number < least:
            raise ArgumentTypeError(f"{text} is not a whole number of at least {least}")
        return int(number)

    return read
