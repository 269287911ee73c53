"""How each recipe is fitted. `run.training` is the way in."""
