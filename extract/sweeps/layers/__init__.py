"""A pretrained model, layer by layer: a map of its sites, or a run for each layer."""
