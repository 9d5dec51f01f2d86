"""The rules language, its English and its exports."""
