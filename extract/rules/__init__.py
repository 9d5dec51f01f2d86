"""The rule language, and how rules are induced, verified and exported."""
