"""A causal model that predicts what any interchange of states does."""
