"""The facade that users hold."""

from __future__ import annotations

import math
import threading
from collections.abc import Hashable
from functools import cached_property, partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from lbtool.bound import Bound, make_bound
from lbtool.compiler.model import compile_later
from lbtool.compiler.snapshot import Snapshot
from lbtool.compiler.source import Source
from lbtool.errors import InputError
from lbtool.families.declared import Declared, FamilyLike
from lbtool.model.combinatorial import Combinatorial
from lbtool.model.limits import OversizedError
from lbtool.numerics import Floats
from lbtool.numerics.deadline import Deadline
from lbtool.questions.asked import Asked
from lbtool.reports.progress import closing_bracket
from lbtool.results.confusing_set import ConfusingSet
from lbtool.results.solution import solved
from lbtool.routes.answers import settled
from lbtool.routes.declaration import Declaration, Oversized
from lbtool.routes.solver import Solver
from lbtool.separation.arms.linear import ArmSearch
from lbtool.separation.oracle import Progress
from lbtool.sweep import Sweep, sweep, sweep_param
from lbtool.tolerances import FINEST_RTOL

if TYPE_CHECKING:
    from lbtool.formulas.closed_form import ClosedForm
    from lbtool.formulas.notation import Notation


class Structure:
    """A structured bandit: the set Θ, the rewards μ, and what each arm observes.

    The Pyomo model is compiled at once and never changed; later edits to it have no effect here.
    A call warns if a mutable Param or a fixed Var that the model uses has changed since.

    Args:
        model: a Pyomo ConcreteModel. Θ is the set of `theta` for which its constraints can be met.
        family: "bernoulli", "gaussian", "poisson", "exponential", "geometric", "categorical", a
            `lbtool.Gaussian`, or a mapping from each index of `theta` to one of those.
        theta: the indexed Var of observable means; `model.theta` by default.
        mu: an Expression or Var indexed by arm; `model.mu` by default, else `theta`.
        observes: for each arm, the indices of `theta` that it samples, or a mapping from them to
            expected numbers of samples. By default arm x sees `theta[x]`. If `theta` is
            categorical, its last index is the outcome, and the others name what is sampled.
        choose: an indexed binary Var, whose indices are the items. An arm is then any set of items
            that the constraints on it allow, and `mu` and `observes` are indexed by item.
    """

    def __init__(
        self,
        model: Any,
        family: FamilyLike,
        *,
        theta: Any = None,
        mu: Any = None,
        observes: Any = None,
        choose: Any = None,
    ) -> None:
        try:
            source = Source(model, family, theta, mu, observes, choose)
        except OversizedError as error:
            in_full = compile_later(model, family, theta, mu, observes)
            oversized = Oversized(error.signature, str(error), in_full)
            self.__setstate__({"_declaration": oversized, "_pyomo": model})
            return
        declaration = Declaration(source.parted(source.compiled))
        if declaration.choice is not None:
            feasible = declaration.choice.feasible
            ArmSearch(feasible).best(np.zeros(feasible.count))
        self.__setstate__({"_declaration": declaration, "_pyomo": model})
        self._snapshot = source.snapshot
        self._source: Source | None = source

    def __getstate__(self) -> dict[str, Any]:
        # Pyomo models with rules do not pickle, and neither does a solver.
        return {"_declaration": self._declaration, "_pyomo": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._declaration: Declaration = state["_declaration"]
        self._pyomo = state["_pyomo"]
        self._snapshot, self._source = Snapshot(), None
        self._lock = threading.RLock()

    @property
    def arms(self) -> tuple[Hashable, ...]:
        """If constraints give them, they are only listed up to 1,000."""
        self._declaration.require_whole()
        if self._declaration.choice is None:
            return self._declaration.signature.arms
        return tuple(map(self._declaration.choice.label, self._declaration.all_arms))

    @property
    def items(self) -> tuple[Hashable, ...]:
        """The indices of `choose`; empty if the arms are listed."""
        return () if self._declaration.choice is None else self._declaration.signature.arms

    @property
    def parameters(self) -> tuple[Hashable, ...]:
        return self._declaration.signature.parameters

    @property
    def family(self) -> Declared:
        return self._declaration.signature.family

    @property
    def model(self) -> Any:
        """The Pyomo model, to read or to extend into a new Structure."""
        self._declaration.require_whole()
        if self._pyomo is None:
            if self._declaration.blueprint is None:
                raise InputError("a Structure that was copied or pickled keeps no Pyomo model.")
            self._pyomo = self._declaration.blueprint.build()
        return self._pyomo

    @cached_property
    def _solver(self) -> Solver:
        return Solver(self._declaration)

    def _theta(self, theta: Any) -> Floats:
        return self._declaration.signature.read_theta(theta)

    def rewards(self, theta: Any) -> Floats:
        """μ(x, θ), in the order of `arms`."""
        self._declaration.require_whole()
        self._snapshot.warn_of_changes()
        with self._lock:
            if self._declaration.choice is None:
                return self._solver.place(self._theta(theta)).instance.rewards
            by_item = self._declaration.general.place(self._theta(theta)).rewards
            return self._declaration.all_arms @ by_item

    def lower_bound(
        self,
        theta: Any,
        *,
        question: Asked | None = None,
        method: str = "auto",
        rtol: float | None = None,
        time_limit: float | None = None,
        progress: bool | Progress | None = None,
    ) -> Bound:
        """Bracket the regret bound C(θ), or the characteristic time T*(θ), and find the rates.

        Args:
            theta: a sequence in the order of `parameters`, a mapping by index, or a Series.
            question: a `BestArm`, `TopArms` or `ArmsAbove` for T*. The default is regret.
            method: "auto" takes a closed form where one applies; "exchange" never does.
            rtol: the width of the bracket, relative to the bound: 1e-6; 1e-4 with `choose`, and
                1e-3 with a global solver.
            time_limit: seconds, after which the bracket so far is returned.
            progress: a function to call with both ends after each round. By default a solve that
                takes long shows them in a terminal or a notebook; False turns that off.
        """
        if method not in ("auto", "exchange"):
            raise InputError(f"unknown method {method!r}. Use 'auto' or 'exchange'.")
        if rtol is not None and not (isinstance(rtol, Real) and FINEST_RTOL <= rtol < 1):
            raise InputError(f"rtol must be at least {FINEST_RTOL:g} and below 1, not {rtol!r}.")
        if time_limit is not None and not (isinstance(time_limit, Real) and time_limit >= 0):
            raise InputError(f"time_limit must be a number of seconds, not {time_limit!r}.")
        self._snapshot.warn_of_changes()
        deadline = Deadline(math.inf if time_limit is None else time_limit)
        with self._lock:
            solver, theta = self._solver.asking(question), self._theta(theta)
            if (declaration := self._declaration.at(theta)) is not self._declaration:
                solver = Solver(declaration)
            with closing_bracket(progress, solver.question.symbol) as report:
                problem = solver.locate(theta, method, deadline)
                result = settled(problem, rtol or problem.route.rtol, deadline, report)
        method = problem.route.method if method == "auto" else method
        return make_bound(solved(declaration, result, method))

    def sweep(self, thetas: Any, *, over: Any = None, values: Any = None, **options: Any) -> Sweep:
        """`lower_bound(theta, **options)` along a path, each solve starting from the one before.

        With `over`, a mutable Param, `thetas` is one θ, and the Param takes each of the `values`.
        """
        if over is None and values is None:
            return sweep(thetas, self._theta, partial(self.lower_bound, **options))
        self._snapshot.warn_of_changes()
        theta = self._theta(thetas)
        return sweep_param(
            self._source, over, values, lambda at: structure_from(at).lower_bound(theta, **options)
        )

    def confusing_set(self, theta: Any, *, question: Asked | None = None) -> ConfusingSet:
        """Λ(θ): what is pinned, and which rivals can win. Of several answers, the cheapest's."""
        self._snapshot.warn_of_changes()
        theta, posed = self._theta(theta), self._solver.asking(question).question
        declaration = self._declaration.at(theta)
        problem = Solver(declaration, posed).locate(theta)
        if problem.instance.answers.count > 1:
            cheapest = settled(problem, problem.route.rtol, Deadline()).problem
            problem = problem.answering(cheapest.instance.answer)
        instance = problem.instance
        found = problem.route.rivals(instance) if problem.has_rivals else ()
        rivals = dict.fromkeys(map(instance.regions.arm, found))
        return ConfusingSet(
            optimal=tuple(map(instance.label, np.flatnonzero(instance.answer))),
            pinned=tuple(self.parameters[p] for p in np.flatnonzero(instance.pinned)),
            rivals=tuple(map(instance.label, rivals)),
            _problem=problem,
            _declaration=declaration,
        )

    @cached_property
    def _notation(self) -> Notation:
        from lbtool.formulas.notation import Notation

        return Notation(self._declaration.signature)

    @property
    def symbols(self) -> tuple[Any, ...]:
        """The SymPy symbols θ_x, in the order of `parameters`."""
        return self._notation.symbols

    def divergence(self, mean: Any, other: Any) -> Any:
        """d(mean, other) in SymPy. It stays unexpanded until both are numbers."""
        return self._notation.divergence(mean, other)

    def closed_form(
        self, theta: Any, *, in_terms_of: Any = None, question: Asked | None = None
    ) -> ClosedForm:
        """Formulas for the bound and the rates around θ. Where there are none, the error says why.

        `in_terms_of` lists mutable Params that stay symbols, and latent Vars that replace the
        means which they determine.
        """
        from lbtool.formulas.derive import derive
        from lbtool.formulas.vocabulary import Vocabulary

        self._declaration.require_listed("closed_form", "Use lower_bound, or list a small case.")
        self._snapshot.warn_of_changes()
        vocabulary = Vocabulary.of_components(
            self._declaration, self._source, self._pyomo, in_terms_of
        )
        return derive(vocabulary, self._theta(theta), self._solver.asking(question).question)

    def project(self, means: Any, counts: Any = None) -> Floats:
        """The θ in Θ of greatest likelihood, given each parameter's mean over `counts` samples.

        A categorical experiment has one count. Correlated samples are taken to have been drawn
        together, as far as their counts allow.
        """
        signature = self._declaration.signature
        values, weights = signature.read_theta(means, "means"), signature.read_counts(counts)
        if signature.coupling:
            weights = signature.coupling.of_averages(weights)
        return new_solver(self).project(values, weights, prove=True).instance.theta.copy()

    def __repr__(self) -> str:
        if self._declaration.reduction is not None:
            return f"<Structure: {self._declaration.reduction.name}>"
        arms = f"sets of {len(self.items)} items" if self.items else f"{len(self.arms)} arms"
        return f"<Structure: {arms}, {len(self.parameters)} parameters, {self.family.name}>"


def structure_from(declaration: Declaration) -> Structure:
    structure = object.__new__(Structure)
    structure.__setstate__({"_declaration": declaration, "_pyomo": None})
    return structure


def redeclared(structure: Structure, choice: Combinatorial) -> Structure:
    """The same Pyomo model, with what the catalog knows of its items."""
    twin = structure_from(Declaration(choice))
    twin._pyomo = structure.model  # noqa: SLF001
    return twin


def unsolved(structure: Structure) -> Structure:
    """A twin without the warm start. copy.copy would lose the Pyomo model too."""
    twin = object.__new__(type(structure))
    vars(twin).update({name: held for name, held in vars(structure).items() if name != "_solver"})
    return twin


def source_of(structure: Structure) -> Source | None:
    if isinstance(declaration := structure._declaration, Oversized):  # noqa: SLF001
        _ = declaration.model
    return structure._source  # noqa: SLF001


def new_solver(structure: Structure) -> Solver:
    """A solver with no history, so that what it returns depends on its own calls alone."""
    if not isinstance(structure, Structure):
        raise InputError(
            f"structure must be an lbtool.Structure, not a {type(structure).__name__}. "
            "Wrap a Pyomo model in lbtool.Structure(model, family)."
        )
    structure._snapshot.warn_of_changes()  # noqa: SLF001
    structure._declaration.require_whole()  # noqa: SLF001
    return Solver(structure._declaration)  # noqa: SLF001
