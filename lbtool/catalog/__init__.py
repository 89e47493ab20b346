"""Ready structures. Each is an ordinary Pyomo model, which `structure.model` gives back."""

from lbtool.catalog.categorical import assortment, finite_support, partial_monitoring
from lbtool.catalog.combinatorial import cascade, semi_bandit, top_m
from lbtool.catalog.copeland import copeland
from lbtool.catalog.finite import finite
from lbtool.catalog.graphs import lipschitz, unimodal
from lbtool.catalog.latent import logistic, rank_one
from lbtool.catalog.networks import matchings, paths, position_based, spanning_trees
from lbtool.catalog.shapes import concave, multimodal, sparse
from lbtool.catalog.side_observations import side_observations
from lbtool.catalog.standard import classical, dueling, linear

__all__ = [
    "assortment",
    "cascade",
    "classical",
    "concave",
    "copeland",
    "dueling",
    "finite",
    "finite_support",
    "linear",
    "lipschitz",
    "logistic",
    "matchings",
    "multimodal",
    "partial_monitoring",
    "paths",
    "position_based",
    "rank_one",
    "semi_bandit",
    "side_observations",
    "spanning_trees",
    "sparse",
    "top_m",
    "unimodal",
]
