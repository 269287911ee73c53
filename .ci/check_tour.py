"""examples/tour.ipynb has no outputs, runs outside the checkout, and shows what it should."""

import shutil
import tempfile
from pathlib import Path

import nbclient
import nbformat

checkout = Path(__file__).parents[1]
tour = nbformat.read(checkout / "examples/tour.ipynb", as_version=4)
cells = [cell for cell in tour.cells if cell.cell_type == "code"]
assert not any(cell.outputs for cell in cells), "clear the notebook's outputs"

with tempfile.TemporaryDirectory() as scratch:
    for folder in "data", "examples":
        Path(scratch, folder).mkdir()
    shutil.copy(checkout / "data/moby.txt", Path(scratch, "data"))
    nbclient.execute(tour, cwd=str(Path(scratch, "examples")), timeout=600)

outputs = [output for cell in cells for output in cell.outputs]
shown = [kind for output in outputs for kind in output.get("data", {})]
assert any("100%|" in output.get("text", "") for output in outputs), "training shows no bar"
assert (shown.count("image/png"), shown.count("text/html")) == (4, 1), shown
