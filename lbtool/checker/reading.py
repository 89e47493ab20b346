"""What every part of the check needs to read a record, or to reject it."""

from typing import Any

import numpy as np

from lbtool.checker.functions import Array
from lbtool.errors import CertificateError

AT_MOST, EQUAL, BELOW = 0, 1, 2


def require(condition: Any, otherwise: str) -> None:
    if not np.all(condition):
        raise CertificateError(f"the certificate fails: {otherwise}.")


class Sparse:
    def __init__(self, record: dict[str, Any], width: int) -> None:
        self.starts, self.width = np.array(record["starts"], int), width
        self.columns = np.array(record["columns"], int)
        self.entries = np.array(record["entries"], float)
        require(np.isfinite(self.entries), "a coefficient is not finite")
        self.rows = np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))
        require((self.columns >= 0) & (self.columns < width), "a coefficient has no variable")
        cells = np.unique(self.rows * width + self.columns)
        require(len(cells) == len(self.entries), "a coefficient is given twice")

    def dense(self, rows: Array) -> Array:
        lengths = self.starts[rows + 1] - self.starts[rows]
        within = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        picked = np.repeat(self.starts[rows], lengths) + within
        result = np.zeros((len(rows), self.width))
        owners = np.repeat(np.arange(len(rows)), lengths)
        result[owners, self.columns[picked]] = self.entries[picked]
        return result
