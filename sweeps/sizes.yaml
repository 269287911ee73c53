# What the width, the window and the number of Gibbs steps do to the default model.
runs:
  width:
    grid:
      context_size: [32, 64, 128, 256, 512]
  depth:
    grid:
      temporal_depth: [8, 16, 32, 64, 128]
    seeds: [0, 1, 2]
  gibbs:
    grid:
      n_gibbs: [1, 3, 10, 30, 100]
