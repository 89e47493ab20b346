"""Copeland dueling: no item need beat all the others, and the best one wins the most duels.

Arm (i, j) shows whether i beats j and earns the two items' mean share of wins.

Known: a linear program with one row for each tournament in which item 0 is overtaken. Reversing
a duel means moving its mean to 1/2. `lbtool.catalog.copeland` is this model, for many more items.
"""

from itertools import combinations, combinations_with_replacement, product

import numpy as np
import pyomo.environ as pyo
from scipy.optimize import linprog
from scipy.stats import entropy

import lbtool

duels = list(combinations(range(4), 2))
arms = list(combinations_with_replacement(range(4), 2))


def share(item, wins):
    return sum(wins[i, j] if i == item else 1 - wins[i, j] for i, j in duels if item in (i, j)) / 3


m = pyo.ConcreteModel()
m.theta = pyo.Var(duels, bounds=(0, 1))
m.wins = pyo.Var(duels, bounds=(0, 1))
m.outcome = pyo.Constraint(
    duels, rule=lambda m, i, j: m.wins[i, j] == pyo.Expr_if(m.theta[i, j] >= 0.5, 1, 0)
)
m.mu = pyo.Expression(arms, rule=lambda m, i, j: (share(i, m.wins) + share(j, m.wins)) / 2)

structure = lbtool.Structure(m, "bernoulli", observes={x: [x] if x in duels else [] for x in arms})
theta = [0.7, 0.65, 0.8, 0.8, 0.3, 0.75]

p = np.array(theta)
won = np.array(list(product([0, 1], repeat=6)))
shares = np.array([[share(i, dict(zip(duels, w, strict=True))) for i in range(4)] for w in won])
rows = (won != (p > 0.5))[shares.max(axis=1) > shares[:, 0]] * entropy([p, 1 - p], [[0.5], [0.5]])
now = shares[(won == (p > 0.5)).all(axis=1)][0]
known = linprog([now[0] - (now[i] + now[j]) / 2 for i, j in duels], -rows, -np.ones(len(rows))).fun
