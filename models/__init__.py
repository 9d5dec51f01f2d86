"""The bundled trained networks, each beside the record of its training."""
