"""Chooses the route for each θ."""

from contextlib import suppress
from dataclasses import replace

from lbtool.errors import LbtoolError, SizeError, SolverError
from lbtool.geometry.curved import Following
from lbtool.model.revealed import require_nothing_revealed
from lbtool.numerics import Floats
from lbtool.numerics.deadline import UNLIMITED, Deadline
from lbtool.questions.asked import Asked, require_question
from lbtool.questions.identification import identification
from lbtool.questions.question import Question
from lbtool.questions.regret import REGRET
from lbtool.routes.declaration import Declaration
from lbtool.routes.problem import Problem
from lbtool.solving.warm_start import WarmStart


class Solver:
    """One line of solves of one question on one structure, which share a warm start."""

    def __init__(self, declaration: Declaration, question: Question = REGRET) -> None:
        self.declaration, self.signature = declaration, declaration.signature
        self.question, self.warm = question, WarmStart()

    def asking(self, asked: Asked | None) -> "Solver":
        """For a user's question, with the same warm start."""
        if asked is None:
            return self
        require_question(asked)
        self.declaration.require_listed(type(asked).__name__, "Only regret is bounded there.")
        solver = Solver(self.declaration, identification(asked, self.signature.arms))
        solver.warm = self.warm
        return solver

    def posed(self, problem: Problem) -> Problem:
        """The problem with this question, on the general route if its own declines that."""
        if problem.instance.question == self.question:
            return problem
        route, instance = problem.route, problem.instance
        if not route.knows(self.question):
            route = self.declaration.general
            instance = route.place(instance.theta)
        return Problem(route, replace(instance, question=self.question), self.warm)

    def locate(
        self, theta: Floats, method: str = "auto", deadline: Deadline = UNLIMITED
    ) -> Problem:
        """The problem at a true θ, at which the bound must account for all that the arms show."""
        problem = self.place(theta, method, deadline)
        if self.signature.observations.dependent:
            model, instance = self.declaration.model, problem.instance
            known = instance.pinned | (model.lower == model.upper)[: len(theta)]
            require_nothing_revealed(self.signature, theta, instance.samples, known)
        return problem

    def place(self, theta: Floats, method: str = "auto", deadline: Deadline = UNLIMITED) -> Problem:
        declaration = self.declaration
        try:
            if declaration.choice is not None:
                route = declaration.generating(declaration.choice, method)
                return Problem(route, route.place(theta, deadline), self.warm)
            shape = declaration.shape if method == "auto" else declaration.subspace
            if shape and shape.knows(self.question):
                # Where the closed form refuses θ, a user's own model can say why in its own names.
                with suppress(*[LbtoolError] * (declaration.blueprint is None)):
                    return self.posed(Problem(shape, shape.place(theta), self.warm))
            if shape and declaration.blueprint is not None:
                # Its refusals speak of the structure, where the model's would name its rows.
                shape.place(theta)
            general = declaration.quickest if method == "auto" else declaration.general
            return self.posed(Problem(general, general.place(theta, deadline), self.warm))
        except (SizeError, SolverError):
            declaration.require_plausible(theta)
            raise

    def project(
        self, means: Floats, counts: Floats, prove: bool = False, following: Following | None = None
    ) -> Problem:
        """The problem at the θ of greatest likelihood: a local optimum, unless `prove` is set.

        Its question is regret, so that a closed form can serve; `posed` asks this solver's.
        """
        shape = self.declaration.shape
        if shape and (
            instance := (shape.estimate if prove else shape.quick_estimate)(means, counts)
        ):
            return Problem(shape, instance, self.warm)
        general = self.declaration.quickest
        point, piece = general.membership.nearest(
            means, counts, self.warm.projection, prove, following=following
        )
        if shape:
            return Problem(shape, shape.place(point[: len(means)]), self.warm)
        return Problem(general, general.membership.instance(point, piece, solved=True), self.warm)
