"""Branch and bound over disjunctions, integers, and means whose divergence is not convex."""
