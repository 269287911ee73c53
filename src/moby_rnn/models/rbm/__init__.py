"""The recurrent RBM."""
