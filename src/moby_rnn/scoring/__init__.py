"""The probability that a model gives to a text."""
