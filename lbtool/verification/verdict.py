"""What `verify` returns."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from lbtool.bound import Bound
from lbtool.numerics import Floats
from lbtool.results.confusing_set import ConfusingParameter, listed


def shown(values: Floats, digits: int = 15) -> str:
    return "[" + ", ".join(f"{value + 0.0:.{digits}g}" for value in values) + "]"


def shown_rates(rates: Floats, arms: Sequence[Hashable] | None) -> str:
    """Arms that constraints give have no order, so those that are played are named."""
    if arms is None:
        return shown(rates, 6)
    played = (f"{arm!r}: {rate:.6g}" for arm, rate in zip(arms, rates, strict=True) if rate)
    return "{" + ", ".join(played) + "}"


def assigned(values: Mapping[str, float]) -> str:
    return ", ".join(f"{name} = {value:.15g}" for name, value in values.items())


def located(theta: Floats, values: Mapping[str, float]) -> str:
    return f"theta = {shown(theta, 9)}" + f" with {assigned(values)}" * bool(values)


@dataclass(frozen=True, eq=False, repr=False)
class Counterexample:
    """A θ at which the formula is wrong.

    `claimed` is the formula's bound, or the cost of its rates, and `bound` is the solver's answer.
    `witness` is a confusing λ that the rates miss, or cheaper feasible rates of `bound.arms`. It
    is None where the formula gives NaN or a negative number.
    """

    theta: Floats
    claimed: float
    bound: Bound
    witness: ConfusingParameter | Floats | None
    reason: str
    _arms: Sequence[Hashable] | None = None

    def __repr__(self) -> str:
        lines = [f"theta = {shown(self.theta)}", self.reason]
        if isinstance(self.witness, ConfusingParameter):
            effect = "wins" if self.bound.question is None else "makes the answer wrong"
            lines.append(
                f"Witness: under lambda = {shown(self.witness.parameter, 6)}, arm "
                f"{self.witness.rival!r} {effect} or is about to, and those rates gather "
                f"information {self.witness.information:.6g} against it, where 1 is needed."
            )
        elif self.witness is not None:
            lines.append(
                f"Witness: the rates {shown_rates(self.witness, self._arms)} are feasible, "
                f"and cost {self.bound.upper:.7g}."
            )
        return "\n".join(lines)


@dataclass(frozen=True, eq=False, repr=False)
class Verdict:
    """The formula `agreed` with the solver at so many θ, until the counterexample if there is one.

    `undecided` holds the θ at which the solver could not tell, and `optimal_arms` the arms that
    were optimal at some θ of agreement. It is `proved` if derived formulas that equal it cover the
    whole region.
    """

    counterexample: Counterexample | None
    agreed: int
    undecided: tuple[Floats, ...]
    optimal_arms: tuple[Hashable, ...]
    _wanted: int
    proved: bool = False
    _on_proof: tuple[str, ...] = ()
    _exception: Counterexample | None = None
    _reached: str = "Optimal arms"

    @property
    def holds(self) -> bool:
        return self.counterexample is None and self.agreed > 0

    def __bool__(self) -> bool:
        return self.holds

    def _finding(self) -> list[str]:
        samples = f"{self.agreed} sample{'s' * (self.agreed != 1)}"
        evidence = f"This is evidence from {samples}, not a proof."
        if self.counterexample:
            return [f"Refuted, after agreeing at {samples}.", str(self.counterexample)]
        if self.proved:
            return [f"Proved on the whole region. It also agreed with the solver at {samples}."]
        if self._exception:
            return [
                f"No counterexample away from ties and borders. {evidence}",
                "It is wrong on a tie or a border, which the region must exclude for a proof:",
                f"  theta = {shown(self._exception.theta)}. {self._exception.reason}",
            ]
        return [f"No counterexample. {evidence}"]

    def __repr__(self) -> str:
        lines = [*self._finding(), *self._on_proof]
        if not self.counterexample:
            lines.append(f"{self._reached} reached: {listed(self.optimal_arms)}.")
            if (found := self.agreed + len(self.undecided)) < self._wanted:
                lines.append(
                    f"Of {self._wanted} points, only {found} were found in the structure "
                    "and the region."
                )
        if self.undecided:
            lines.append(f"The solver could not decide {len(self.undecided)} more, counted apart.")
        return "\n".join(lines)
