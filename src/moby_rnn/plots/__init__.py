"""Figures, drawn from plain numbers. Only this folder imports matplotlib."""
