"""Figures about a trained model: held-out metrics, copying and hidden states."""
