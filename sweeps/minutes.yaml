# Bits against `minutes`, for the recipes that it sizes. Add -S corpus=PATH for another text.
defaults:
  context_size: auto
grid:
  model: [shared_rbm, lstm, mix]
  minutes: [0.1, 0.3, 1]
