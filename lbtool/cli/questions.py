"""From --question and its options to a question of pure exploration."""

from argparse import Namespace
from collections.abc import Hashable, Sequence

from lbtool import ArmsAbove, BestArm, Structure, TopArms
from lbtool.cli.readers.cells import to_label
from lbtool.errors import InputError
from lbtool.questions.asked import Asked

_OPTIONS = {"epsilon": "best-arm", "among": "best-arm", "count": "top-arms", "level": "arms-above"}


def read_question(options: Namespace, structure: Structure) -> Asked | None:
    """None stands for regret."""
    for option, question in _OPTIONS.items():
        is_given = getattr(options, option) is not None
        if is_given and options.question != question:
            raise InputError(f"--{option} applies only with --question {question}.")
        if not is_given and options.question == question != "best-arm":
            raise InputError(f"--question {question} needs --{option}.")
    if options.question == "top-arms":
        return TopArms(options.count)
    if options.question == "arms-above":
        return ArmsAbove(options.level)
    if options.question == "best-arm":
        among = options.among and _arms(options.among, structure.items or structure.arms)
        return BestArm(options.epsilon or 0.0, among)
    return None


def _arms(lists: Sequence[str], arms: Sequence[Hashable]) -> list[Hashable]:
    """Each text is one arm as the table prints it, or else several with commas between."""
    printed = {str(arm): arm for arm in arms}
    printed = {text.replace(", ", ","): arm for text, arm in printed.items()} | printed
    cells = (text for each in lists for text in ([each] if each in printed else each.split(",")))
    return [printed.get(cell.strip(), to_label(cell.strip())) for cell in cells]
