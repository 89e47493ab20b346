"""The checker's tolerances. They are its own, so that no change to a solver can loosen them."""

# What one row or tree may lose in floating point, relative to its terms: about four roundings.
ARITHMETIC = 8e-16
# The relative error that an exact θ is taken to carry, and the most that θ may miss Θ by.
ROUNDING, MOST_ROUNDING = 2e-14, 1e-7
# A θ may claim the rounding of its last digit only if it shows the first number of them. Entries
# with the second number then share that rounding.
FEWEST_DIGITS, SHORTEST_DIGITS = 8, 5
# No mean is smaller than this share of the largest; an exponential one may be this much larger
# than its own value, if its sums ask for that.
LEAST_SIZE, MOST_GROWTH = 1e-12, 1e3
# A mean below this share of the largest may be in a unit of its own.
APART = 1e-3
# Slopes that differ by more than the first factor give each other's columns a size only if nothing
# else does. Those within the second factor of the mildest then go together.
LOPSIDED, AS_LOPSIDED = 1e8, 1e2
# Beyond the first factor, terms below the second are rounding, and give no size.
BEYOND_UNITS, DUST = 2e12, 1e-9
# A coefficient this far below the others of its row, as written and as a term, is rounding.
ROUNDING_COEFFICIENT = 2e-12
# A mean within this many times its error of the end of its range may be at that end.
AT_AN_END = 10
# Terms this many times their usual size would hide a violation in their rounding.
LARGEST_TERMS = 1e7
# A sum of divergences may be off by the first. A small gap magnifies the rounding of θ, and that
# is added, up to the second.
INFORMATION, MOST_INFORMATION = 1e-8, 1e-4
# Two sums of the same numbers, in another order.
SUMMATION = 1e-12
# λ may miss a constraint by this share of its move from θ, and the tie by this share of the gap.
MISS, SHORTFALL = 1e-9, 1e-3
# How far a model's rows are taken to magnify a violation, and the same beyond what the normals
# of curved constraints show.
MAGNIFIED, WIN_SAFETY = 30, 10
# Normals that are independent by less than this are dependent.
DEPENDENT_NORMALS = 1e-13
# Curves whose normals are independent by more than this cross, and do not merely touch.
INDEPENDENT_NORMALS = 1e-4
# Next to a curve with no slope, Newton's correction is no guide beyond this share of a column.
LARGEST_CORRECTION = 2e-4
# A bound that is further than this share of its column is beyond every correction and rounding.
NEAR_BOUND = 1e-2
# A direction keeps a row if it leaves it by less than this share of its length.
DIRECTION = 1e-12
# Multipliers cancel along a column if they leave less than this share of their own sizes.
CANCELLATION = 1e-10
# A piece holds only ties if its rival wins by less than this share of a typical move.
TIE = 1e-9
# The least eigenvalue of a convex quadratic with a unit diagonal, allowing for rounding.
FLATNESS = 1e-12
# How close a mean may come to the end of its range, relative to its distance from there.
OPEN_END = 1e-15
# A mean with no samples weighs this share of the most, so that a block of such means has a level.
NO_WEIGHT = 1e-200
# Any other mean must weigh far more than that.
LEAST_WEIGHT = 1e-150
# Below this relative step, a divergence is summed as a series, since its formula cancels.
SERIES = 1e-2
# A tangent taken the first number of sizes away from θ is moved outwards by its own rounding. At
# the second, θ itself is lost in that.
FAR_TANGENT, FARTHEST_TANGENT = 1e4, 1e16
# An arm may miss a constraint by this share of its least coefficient: a MILP solver's tolerance.
ARM_MISS = 1e-6
# The two ends are each exact only to their tolerances, and contradict each other beyond this.
CONTRADICTION = 1e-7
