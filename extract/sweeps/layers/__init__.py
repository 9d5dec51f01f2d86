"""A run for each layer of a pretrained model, and what changes between them."""
