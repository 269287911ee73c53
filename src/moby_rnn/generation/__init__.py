"""Text from a model: samples, new items of a list, and beam search."""
