"""A network, an n-gram and counts of the recent text under one gate."""
