"""Models from the Hugging Face hub or a folder. They need the `hf` extra."""
