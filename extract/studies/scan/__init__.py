"""The scan over layers: a run for each layer of a pretrained model."""
