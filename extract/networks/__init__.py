"""The networks under study, and their training."""
