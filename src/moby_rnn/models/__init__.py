"""The models: each maps inputs and an explicit state to log-probabilities of the next symbol."""
