"""What each command does, as a Report."""

import warnings
from argparse import Namespace
from contextlib import ExitStack
from typing import Any

import numpy as np

import lbtool
from lbtool.cli.console import ExitCode, Report
from lbtool.cli.problems import Problem, load_problem
from lbtool.cli.questions import read_question
from lbtool.cli.readers.theta import read_points
from lbtool.cli.saving import BOUND_WRITERS, RUN_WRITERS, check_destinations, save
from lbtool.cli.scripts import blaming, run_script
from lbtool.errors import CertificateError, InputError
from lbtool.verification.verdict import Verdict


def bound(options: Namespace) -> Report:
    check_destinations(options, BOUND_WRITERS)
    problem = load_problem(options)
    settings = _given(options, "method", "rtol", "time_limit")
    question = read_question(options, problem.structure)
    result = problem.structure.lower_bound(problem.theta, question=question, **settings)
    text, fields = str(result), _bound_fields(result)
    if options.explain:
        fields["explanation"] = str(result.explain())
        text += f"\n\n{fields['explanation']}"
    return Report(text, fields, save=lambda: save(result, options.save, BOUND_WRITERS))


def run(options: Namespace) -> Report:
    check_destinations(options, RUN_WRITERS)
    problem = load_problem(options)
    policies = {"ossb": lbtool.OSSB(), "klucb": lbtool.KLUCB(), "thompson": lbtool.Thompson()}
    result = lbtool.simulate(
        problem.structure,
        problem.theta,
        policies[options.policy],
        **_given(options, "horizon", "trials", "seed", "workers", "checkpoint"),
        **_given(options, "batch_size", "delay"),
    )
    fields = {
        **_given(options, "horizon", "trials", "seed"),
        **_attributes(result, "policy", "arms", "theta", "bound", "rates"),
        **_attributes(result, "times", "mean", "interval", "median", "worst"),
        **_attributes(result, "regret", "pulls", "solver_failures"),
        **_attributes(result, "batch_size", "delay", "earlier_trials", "by_item"),
    }
    return Report(str(result), fields, save=lambda: save(result, options.save, RUN_WRITERS))


def verify(options: Namespace) -> Report:
    sampling = _given(options, "samples", "seed")
    if options.points is not None and sampling:
        raise InputError(f"--{min(sampling)} does not apply with --points, which draws nothing.")
    problem = load_problem(options)
    question = read_question(options, problem.structure)
    source, formula, region = _find_formula(options, problem)
    if options.points is not None:
        sampling["points"] = read_points(options.points, problem.structure.parameters)
    with ExitStack() as stack:
        for script in {source, options.model} if problem.names else {source}:
            stack.enter_context(blaming(script))
        verdict = lbtool.verify(
            problem.structure, formula, region=region, question=question, **sampling
        )
    text = str(verdict)
    if region is not None:
        text += f"\nOnly the `region` of {source} was tested."
    code = ExitCode.OK if verdict.holds else ExitCode.REFUTED
    return Report(text, _verdict_fields(verdict), code)


def check(options: Namespace) -> Report:
    result = lbtool.Bound.load(options.file)
    try:
        result.certificate.check()
    except CertificateError as error:
        fields = {"valid": False, "reason": str(error)}
        return Report(f"Rejected: {error}", fields, ExitCode.REFUTED)
    caveats = result.certificate.caveats
    verdict = "The certificate checks" + (", with the caveats below" if caveats else "")
    lines = [str(result), "", f"{verdict}.", *(f"Caveat: {caveat}" for caveat in caveats)]
    return Report("\n".join(lines), {"valid": True, "caveats": caveats, **_bound_fields(result)})


COMMANDS = {command.__name__: command for command in (bound, run, verify, check)}


def _find_formula(options: Namespace, problem: Problem) -> tuple[str, Any, Any]:
    """The file that defines the formula, the formula, and the region that the same file sets."""
    given = options.formula or "formula"
    file, _, name = given.rpartition(":")
    if given.lower().endswith(".py"):
        file, name = given, "formula"
    if not file and not problem.names:
        raise InputError(f"{options.model} has no model file, so give --formula FILE.py[:NAME].")
    source = file or options.model
    names = run_script(file, structure=problem.structure) if file else problem.names
    if names.get(name) is None:
        raise InputError(
            f"{source} does not define `{name}`: a SymPy expression, or a function from the "
            "array theta to C or to the rates. --formula names another variable or file."
        )
    if "region" in problem.names and "region" not in names:
        warnings.warn(f"the `region` of {options.model} does not apply to {file}.", stacklevel=1)
    return source, names[name], names.get("region")


def _bound_fields(result: lbtool.Bound) -> dict[str, Any]:
    asked = {}
    if (question := result.question) is not None:
        answer = result.answer
        if not isinstance(question, lbtool.BestArm):
            answer = [arm for arm in result.arms if arm in answer]
        asked = {"question": {"name": type(question).__name__, **vars(question)}, "answer": answer}
    return {
        **asked,
        **_attributes(result, "value", "upper", "rates", "method", "status", "reason"),
        **_attributes(result, "arms", "gaps", "parameters", "theta"),
        "confusing": [_attributes(c, "parameter", "rival", "weight") for c in result.confusing],
    }


def _verdict_fields(verdict: Verdict) -> dict[str, Any]:
    fields = _attributes(
        verdict, "holds", "proved", "agreed", "undecided", "optimal_arms", "counterexample"
    )
    if found := verdict.counterexample:
        witness: dict[str, Any] | None = None
        if isinstance(found.witness, np.ndarray):
            witness = {"arms": found.bound.arms, "rates": found.witness}
        elif found.witness is not None:
            witness = _attributes(found.witness, "parameter", "rival", "information")
        fields["counterexample"] = {
            **_attributes(found, "theta", "claimed", "reason"),
            **_attributes(found.bound, "value", "upper"),
            "witness": witness,
        }
    return fields


def _attributes(holder: Any, *names: str) -> dict[str, Any]:
    return {name: getattr(holder, name) for name in names}


def _given(options: Namespace, *names: str) -> dict[str, Any]:
    """The options that are set: the others keep the library's defaults."""
    return {name: given for name in names if (given := getattr(options, name)) is not None}
