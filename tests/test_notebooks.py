"""Each notebook is stored with its outputs, and runs from top to bottom."""

from pathlib import Path

import nbclient
import nbformat
import pytest

FOLDER = Path(__file__).parents[1] / "notebooks"


@pytest.mark.parametrize("number", [1, 2, 3, 4, 5])
def test_notebook(number, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND")
    (path,) = FOLDER.glob(f"{number}-*.ipynb")
    notebook = nbformat.read(path, as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert all(cell.execution_count for cell in cells)
    stored = [bool(cell.outputs) for cell in cells]
    assert any(stored)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    assert all(cell.outputs for cell, had in zip(cells, stored, strict=True) if had)
