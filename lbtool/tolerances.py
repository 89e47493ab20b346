"""Every numerical tolerance, with its reason. The checker keeps its own, to stay independent.

None has a unit. Each is a share of a size that `model/scales.py` finds, of a move from θ, or of an
amount of information.
"""

# Floating point

# What a short sum or product may lose, relative to its terms: about two roundings.
ARITHMETIC = 4e-16
# What a long computation, such as a factorisation, may lose.
ACCUMULATED = 1e-12
# Stands in for zero where zero would be divided by.
TINY = 1e-300
# Below this relative step a divergence is summed as a series, since its formula cancels.
SERIES = 1e-3
# How close a mean may come to an end of its range where the divergence is infinite, relative to
# its distance from there: in a formula, and in a local solve.
OPEN_END, LOCAL_OPEN_END = 1e-15, 1e-12

# θ and the model

# The relative error that an exact θ is taken to carry. Rewards this close are tied.
ROUNDING = 1e-14
# The same for a θ that the kernel projected, and for one that clipping brings into range.
SOLVED_ROUNDING = 1e-12
# The most that θ may miss Θ by: that of eight digits.
MOST_ROUNDING = 1e-8
# θ is placed at the first of these errors that fits, so that it lands in the nearest piece.
PLACING = (ROUNDING, SOLVED_ROUNDING, 1e-10, MOST_ROUNDING)
# A last digit worth more than this share of a typical move is meant, not rounded.
COARSEST_TYPING = 1e-6
# A tie may swallow a gap of this share of the other gaps, or of an observation's noise.
HARMLESS_TIE = 1e-6
# A level must be this many times the noise of the rewards from an end of the family's range.
# That noise is taken to be at least as many times that of an exact θ.
CLEAR_LEVEL = 20.0
# How far a curve is taken to magnify the error of θ in the latent values that it gives.
CURVE_MAGNIFICATION = 1e3
# No mean's unit is below this share of the largest mean's.
LEAST_UNIT = 1e-12
# A mean within this many times its error of the end of its range may be at that end.
AT_AN_END = 100.0
# A coefficient this far below the others of its sum is rounding, like cos(π/2).
ROUNDING_COEFFICIENT = 1e-12
# A number this close to a whole one, such as 0.3 / 0.1, is whole.
WHOLE = 1e-9
# Two entries of a table that must be equal may differ by this, having been computed apart.
TABLE_ROUNDING = 1e-9
# The least eigenvalue of a convex quadratic with a unit diagonal, allowing for rounding.
FLATNESS = 1e-13
# μ is not determined if it can differ by this share at the same θ: by the kernel, and by SCIP.
UNDETERMINED, CURVED_UNDETERMINED = 1e-9, 1e-4
# An integer's share in the size of a constraint. It is exact, and its big M says nothing.
INTEGER_SHARE = 1e-2

# Ranks

# A singular value below this share of the largest is zero.
SINGULAR = 1e-13
# The least singular value of features of full rank, and of features that have zero ones too.
# Anything between these and SINGULAR hides where the rank ends.
CLEAR_FULL_RANK, CLEAR_RANK = 1e-9, 1e-5
# A subspace is recognised only if no singular value lies between ROUNDING and this.
RECOGNISED_RANK = 1e-4
# A direction that moves a mean by less than this, per unit moved in all, does not move it.
NO_MOVE = 1e-11
# A direction that no arm samples gets this share of the least precision, to keep its λ finite.
UNSEEN_PRECISION = 1e-5

# The bracket

# The default widths, relative to C. The global route's is what SCIP reaches in seconds.
EXACT_RTOL, GLOBAL_RTOL = 1e-6, 1e-3
# HiGHS has no finer tolerance than this, so neither has a bracket.
FINEST_RTOL = 1e-10
# For an LP that is solved whole, and for the rates from which formulas or proofs are read.
SHARP_RTOL = 1e-9
# Enough for a policy's rates, which change with each estimate, and for the line in a plot.
ROUGH_RTOL = 1e-2
# Ends that cross by more than this contradict each other.
CROSSING = 1e-7
# A λ that is returned may miss Θ or the tie by this share of its move from θ.
CONFIRMED_MISS = 1e-9
# The boxes of the relaxation stop this share of the gap short of a tie, so rounding cannot win.
RELAXATION_MARGIN = 1e-7
# Two means that meet stop this share of their distance short of an end of the family's range.
MEETING_END = 1e-9
# The shares of the bracket's width that go to the error of the interior-point method, and to
# dropping the arms that it leaves with next to no rate.
INTERIOR_SHARE, INTERIOR_DUST = 0.1, 0.5

# The master LP

# The least that HiGHS accepts for its feasibility tolerances, and for a coefficient.
LP_FEASIBILITY, LP_COEFFICIENT = 1e-10, 1e-12
# The preference for earlier arms that breaks ties; it must be above LP_FEASIBILITY.
LP_TIE_BREAK = 1e-8
# A share of the regret below this is the simplex method's rounding.
LP_NOTHING = 1e-13
# A share of the samples below this part of the bracket's width goes to an arm in use, if it can.
LP_DUST = 2e-3
# A cut this close to its limit is tight, and making up so small a shortfall costs nothing.
LP_TIGHT = 1e-9
# An entry below this share of its cut's largest is faint. A mistake only costs time.
LP_FAINT = 1e-3
# The share of the bracket's width that averaged rates spend on a margin.
STEADYING_HEDGE = 1 / 3

# Arms given by constraints

# The default width of the bracket. Each further digit takes several more MILPs.
GENERATED_RTOL = 1e-4
# HiGHS's tolerance for rows, whole numbers and reduced costs, and the size of its largest cost.
MILP_FEASIBILITY, MILP_OBJECTIVE = 1e-9, 1e3
# What a continuous helper may miss a constraint by, as a share of its least coefficient.
ARM_MISS = 100 * MILP_FEASIBILITY
# A constraint with coefficients further apart could be met by a binary that is not quite whole.
WIDEST_ROW = 1e7
# With steeper slopes, in units of the information, a row's rounding exceeds that tolerance.
STEEPEST_MINORANT = 1e6
# A gap below this share of the largest reward of an item is too near HiGHS's tolerances to trust.
MILP_TIE = 1e-8
# HiGHS's bound on the information is lowered by this share, for its tolerances.
MILP_MARGIN = 1e-7
# An arm that is not listed only ties if it cannot win by this share of the least gap.
LEAST_WIN = 1e-9
# An arm may be overcharged by this share of rtol without joining the master; the lower end pays.
PRICING_SHARE = 0.05
# What the equations leave of an item's tilt on a column is rounding below this share of it.
TILT_CANCELLED = 1e-11
# A direction with less than this share of the largest precision is not sampled at all.
UNSEEN_SPREAD = 1e-12
# A long cascade's gaps are multiples of the chance of reaching its last slot, and get squared.
LEAST_REACHED = 1e-100

# The kernel

# A parameter with no weight gets this share of the least weight, so that it stays as near θ as it
# can and the cut is strong. A latent variable gets a still weaker pull to where it last was.
WEIGHT_FLOOR, LATENT_PULL = 1e-6, 1e-8
# A weight of this share of the least changes no bound, and still gives a block of arms a mean.
VANISHING_WEIGHT = 1e-100
# Stands in for a curvature that is not positive, to keep Newton's step finite. For a linear term
# it falls to the second, if the steps are too short to arrive.
LEAST_CURVATURE, FLATTEST = 1e-3, 1e-7
# A step of fewer units than this is what cancellation leaves of none. θ's noise is far larger.
STEP_DUST = 1e-22
# A piece is solved once its bound is this close to its value, and its rows hold to this share of
# the move.
PIECE_GAP = 1e-10
# Newton's method has converged once its decrement is below these shares of the value, of what the
# floor adds to it, and of the pull.
NEWTON_VALUE, NEWTON_FLOOR, NEWTON_PULL = 1e-9, 1e-4, 1e-20
# Refining the multipliers stops once the bound gains less than this share.
REFINED = 1e-13
# Multipliers cancel along a column if they leave less than this share of their sizes. Below the
# second, no refining can do better.
CANCELLED, FULLY_CANCELLED = 1e-12, 1e-15
# A proof of no strict point must put at least this share of its multipliers on strict rows.
STRICT_SHARE = 1e-7
# A row is tight within this share of the move. Each finer one is tried if the last was no proof.
TIGHTNESS = (1e-7, 1e-10, 1e-13)
# A row may be left out of a solve if its slack is above this share of the move, plus this many
# times its noise. Both exceed what makes a row tight.
ROW_NEAR, CLEAR_OF_NOISE = 1e-6, 100.0
# A point meets a curve within the first share of the move. Within the second it is near enough for
# its multipliers to be worth a bound.
CURVE_HOLDS, CURVE_NEAR = 1e-12, 1e-4
# A point is inside a curve, or wins, if its slack is this many times its noise. Where two curves
# only touch, no point has more slack than its noise.
CLEAR_INSIDE = 1e3
# A direction keeps a row that it leaves by less than this share of its length.
DIRECTION_HOLDS = 1e-12
# A way into a piece that is this much longer than its gain comes from rounding.
LONGEST_WAY_IN = 1e11
# In the active-set method: a row that is violated by less than this share of the move holds; one
# with a remainder this small depends on the active rows; and one is taken up at the start only
# with this remainder.
ROW_HOLDS, ROW_DEPENDENT, ROW_INDEPENDENT = 1e-13, 4e-15, 1e-11
# For its start, where a mistake only costs time: a row is taken up if the earlier point lies on it
# within this share of the move; earlier multipliers are no guide below this share of the new ones;
# and rows leave together if their multipliers reach zero within this share of the same step.
ROW_TIGHT, STALE_MULTIPLIERS, TOGETHER = 1e-12, 0.1, 1e-3
# An entry of the factors below this is dropped, since its square could underflow.
NEGLIGIBLE_ENTRY = 1e-140

# Branching

# A node whose bound is this close to the best piece's value is pruned.
PRUNING = 1e-9
# The share of the bracket's width by which an envelope may stay below its divergence.
ENVELOPE_SHARE = 0.125
# A disjunct holds if it is violated by less than this share of the move, and a move is at least
# the second's share of the point. A mistake only costs time, since the piece is then solved.
DISJUNCT_HOLDS, LEAST_MOVE = 1e-8, 1e-6
# Latent values have settled once a search from them moves them by less than this many units.
SETTLED_LATENTS = 1e-7
# A closed form's λ is placed in a piece that lies within this share of it.
PLACED = 1e-7

# Local solves

# A point is feasible if it misses by the first; Gauss-Newton steps go on down to the second.
LOCAL_FEASIBLE, RESTORED = 1e-13, 4e-15
# Singular values that a Gauss-Newton step ignores, relative to the largest.
RESTORING_RANK = 1e-10
# Linearising has converged once the value changes by the first and the point misses by the second.
LINEARISED_VALUE, LINEARISED_MISS = 1e-8, 1e-6
# A policy takes a point that misses its curves by this share of its distance from the centre.
FOLLOWED_MISS = 0.01
# SLSQP needs a start that misses by less than the first, and equations independent by the second.
SLSQP_START, SLSQP_RANK = 1e-4, 1e-7
# Stands in for the variance of a mean of 0 or 1, in choosing SLSQP's scales.
LEAST_VARIANCE = 1e-4
# A cut wins by this share of its gap: far above rounding, and far below the bracket's width.
USUAL_WIN = 1e-5
# A win must be this many times what the errors of the other constraints could account for.
WIN_SAFETY = 30
# Next to a curve with no slope, Newton's correction is no guide beyond this many units.
LARGEST_CORRECTION = 1e-3

# SCIP

# Its feasibility tolerance: to find a start, to bound the information, and to rule out a win.
SCIP_LOOSE, SCIP_FEASIBILITY, SCIP_FINEST = 1e-7, 1e-8, 1e-9
# It takes a coefficient, a gap or the argument of a logarithm below this for zero.
SCIP_SMALLEST = 1e-9
# A tenth of its infinity, and the largest weight that it is given.
SCIP_LARGEST, SCIP_HEAVIEST = 1e19, 1e12
# A variable with no bound is taken to stay within this many units, in judging what can overflow.
SCIP_FARTHEST = 1e3
# Beyond this exponent a sigmoid is constant to well within SCIP's tolerance.
SCIP_SATURATED = 30.0
# It proves nothing about a mean whose range is below this many units. A Bernoulli mean's unit
# counts as at least the second, since ln(1 - λ) hardly varies where λ is tiny.
SCIP_RESOLUTION, SCIP_BERNOULLI_UNIT = 1e-6, 1e-2
# It cannot tell a tie from a win by less than this share of the rewards' moves. The second, a
# share of the gap, is the most that is ever taken for a tie.
SCIP_LEAST_WIN, SCIP_LEAST_WIN_OF_GAP = 5e-8, 1e-4

# Formulas

# A model's coefficient stands for a simple fraction this close to it, since sums such as
# 0.1 + 0.2 were rounded before lbtool saw them.
SIMPLE_FRACTION = 1e-14
# A rate or a dual weight is negative beyond the first share, and a sum is not 0 beyond the second.
FORMULA_NOISE, FORMULA_BORDER = 1e-12, 1e-11
# A row is active, or a remainder is none, within this share in the formulas' linear algebra.
FORMULA_ZERO = 1e-9
# How exactly the solvers find a λ: the kernel, a local solve, and one on a curved model.
EXACT_POINT, LOCAL_POINT, CURVED_POINT = 1e-8, 1e-5, 1e-4
# An arm or a λ with less than this share of the regret takes no part in a formula.
FORMULA_SHARE = 1e-6
# A λ with less than this share of the dual weight, or of information 1, makes no new constraint.
FORMULA_CUT = 1e-7
# The same on a curved model, whose λ come from local solves.
CURVED_CUT = 1e-4
# θ is moved by this share to pick among optimal bases, and a basis must be conditioned so well.
NUDGE, BASIS_CONDITION = 1e-7, 1e8
# A formula is checked this near θ; at the second if it has caveats, as it may stop holding sooner.
NEARBY, VERY_NEARBY = 1e-2, 1e-4

# Verification

# A claim may miss the bracket by this share of C, since formulas have rounding errors too.
CLAIM_SLACK = 1e-5
# Agreement with a wider bracket would not rule out an error of 0.1%.
WIDEST_AGREEMENT = 5e-4
# A claimed rate may be below zero by this share of the largest.
CLAIMED_ZERO = 1e-9
# A projection on a curved Θ lands on ties only to within this share of the rewards.
BLURRED_TIE = 1e-3
# A symbolic Param is sampled within this much of its value, on a logarithmic scale.
PARAM_SPREAD = 0.25

# Policies

# The relative accuracy of KL-UCB's index.
INDEX_ACCURACY = 1e-7
# A spanner's coefficients may exceed 1 by rounding.
SPANNER_SLACK = 1e-9
# Numbers of samples read at a round's outcomes must keep their expectations this closely.
FAITHFUL_COUNTS = 1e-10

# Reports

# A bracket this narrow is printed as one number, since its six digits agree.
PRINTED_AS_ONE = 2e-6
# A move, a rate or a saving below this share of the largest is not shown.
NOT_SHOWN = 1e-6
# A rival with less than this share of an arm's information is not given as a reason to play it.
MINOR_REASON = 1e-3
# A constraint is reported as tight if its slack is below this share of the move from θ to λ.
REPORTED_TIGHT = 1e-5
# A bound takes part in a proof if the multipliers leave this share of their sizes to it.
REPORTED_PRESSURE = 1e-8
# A saving is printed to three digits if the bracket settles it this closely.
SETTLED_SAVING = 1e-5

# Two entries of a covariance that should be equal may differ by this much, as correlations.
ASYMMETRY = 1e-9
# A correlation matrix with a smaller eigenvalue would magnify rounding beyond a bracket's width.
LEAST_CORRELATION_EIGENVALUE = 1e-6
# An estimated variance is at least this share of the squared mean, or rounding would exceed it.
LEAST_VARIANCE_SHARE = 1e-24
# A policy's search keeps the variances that it has until an estimate has moved by this share.
STALE_VARIANCE = 0.1
# A reported sum of squares may have lost this share of itself, as in single precision.
SUMMED_SQUARES = 1e-6
