"""Means with few modes on a path, where a dynamic programme stands in for the branching."""
