"""Compiled building blocks that know nothing of language models: vectors, products, softmax.

One legend serves the whole package: T steps, B streams, N = T·B characters, H hidden units,
V symbols, L layers, P positions with weights of their own.
"""
