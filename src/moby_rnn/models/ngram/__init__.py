"""The Kneser-Ney n-gram."""
