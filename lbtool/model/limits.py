"""How large a model the general routes take."""

from lbtool.errors import SizeError
from lbtool.model.signature import Signature

MOST_VARIABLES = 3_000


def past_the_limit(size: str, limit: int) -> str:
    return (
        f"the model has {size}, past the limit of {limit:,} on the general routes, which "
        "method='exchange', projections and certificates use."
    )


def require_general_size(arms: int, variables: int, rows: int) -> None:
    """The general routes keep multipliers for each rival, and factors that may be dense."""
    limits = {
        "arms": (arms, 20_000),
        "variables": (variables, MOST_VARIABLES),
        "for the lesser of variables and constraints": (min(variables, rows), 2_000),
        "for arms × (variables + constraints)": (arms * (variables + rows), 50_000_000),
    }
    for what, (size, limit) in limits.items():
        if size > limit:
            raise SizeError(past_the_limit(f"{size:,} {what}", limit))


class OversizedError(SizeError):
    """Compiling stopped early, since no route could take the model. Only its signature was read."""

    signature: Signature
