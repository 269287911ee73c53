"""Plots, drawn from plain numbers."""
