"""Lower bounds, closed forms, OSSB and Track-and-Stop for structured stochastic bandits.

The names in `__all__` are the public interface; the modules behind them may change.
"""

from lbtool import catalog
from lbtool.bound import Bound
from lbtool.compiler.expressions import maximum, minimum
from lbtool.errors import LbtoolError
from lbtool.families.gaussian import Gaussian
from lbtool.policies.agent import Agent
from lbtool.policies.linear import GLMUCB, LattimoreSzepesvari, LinearThompson
from lbtool.policies.ossb import OSSB
from lbtool.policies.track_and_stop import TrackAndStop
from lbtool.policies.unstructured import KLUCB, Thompson
from lbtool.questions.asked import ArmsAbove, BestArm, TopArms
from lbtool.simulation.experiment import compare, simulate
from lbtool.simulation.identification import identify
from lbtool.simulation.results import Comparison, Run
from lbtool.structure import Structure
from lbtool.verification.verifier import verify

__all__ = [
    "GLMUCB",
    "KLUCB",
    "OSSB",
    "Agent",
    "ArmsAbove",
    "BestArm",
    "Bound",
    "Comparison",
    "Gaussian",
    "LattimoreSzepesvari",
    "LbtoolError",
    "LinearThompson",
    "Run",
    "Structure",
    "Thompson",
    "TopArms",
    "TrackAndStop",
    "catalog",
    "compare",
    "identify",
    "maximum",
    "minimum",
    "simulate",
    "verify",
]
