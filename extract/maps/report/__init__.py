"""A map's terminal text, page, picture, tables and equations."""
