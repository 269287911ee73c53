"""Recurrent networks: layers of tanh, GRU or LSTM cells."""
