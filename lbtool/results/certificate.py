"""The evidence for a bracket, as users hold it."""

import math
from dataclasses import dataclass
from typing import Any

from lbtool import checker
from lbtool.results.uncertified import CAVEAT, check_uncertified, is_uncertified

_CAVEATS = {
    "SCIP": (
        "The upper end rests on SCIP's word for {count} of the {total} pieces: the check takes "
        "SCIP's bounds as they are recorded. The lower end is proved in full."
    ),
    "closed form": (
        "The upper end rests on the closed form, since the divergence is not convex and "
        "multipliers did not bound it. The lower end is proved in full."
    ),
}
_OF_OPTIMAL = (
    "Both ends rest on HiGHS's word, or on a matroid the greedy algorithm's, for linear problems "
    "over all the arms: that none is better than the optimal ones listed, that those hold every "
    "item of any optimal arm, and that the dual weights overcharge none. The listed arms and "
    "every confusing parameter are checked."
)
_OF_MILP = (
    "The upper end rests on HiGHS's word for the MILP that bounds the information of the rivals "
    "not listed, and for how many related items an arm can change at once. The rows of that MILP, "
    "and the listed rivals, are checked."
)
_OF_MATROID = (
    "Both ends rest on the matroid's formula, by which each item need only be told from the "
    "weakest that it can replace. Both are checked against it."
)


@dataclass(frozen=True, eq=False, repr=False)
class Certificate:
    _record: dict[str, Any]

    def check(self) -> None:
        """Prove both ends again with NumPy alone, but for the `caveats`; raise if that fails."""
        (check_uncertified if is_uncertified(self._record) else checker.check)(self._record)

    @property
    def caveats(self) -> tuple[str, ...]:
        """What `check` takes on trust; empty when it proves everything."""
        if is_uncertified(self._record):
            return (CAVEAT,)
        words = [leaf["authority"] for leaf in self._record["leaves"]]
        return self._of_unlisted + tuple(
            caveat.format(count=words.count(authority), total=len(words))
            for authority, caveat in _CAVEATS.items()
            if authority in words
        )

    @property
    def _of_unlisted(self) -> tuple[str, ...]:
        if (choose := self._record.get("choose")) is None:
            return (str(self._record["caveat"]),) if "caveat" in self._record else ()
        word = (choose["unlisted"] or {}).get("authority")
        if word == "matroid" and float(self._record["upper"]) < math.inf:
            return (_OF_MATROID,)
        return (_OF_OPTIMAL, _OF_MILP) if word == "HiGHS" else (_OF_OPTIMAL,)

    def __repr__(self) -> str:
        confusing, leaves = len(self._record["confusing"]), len(self._record["leaves"])
        summary = f"Certificate: {confusing} confusing parameters, {leaves} pieces."
        return "\n".join([summary, *self.caveats])
