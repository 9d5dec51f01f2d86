"""Tensor product representations: role schemes, ROLE, the fit and the equation."""
