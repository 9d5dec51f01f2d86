"""What rules may ask about a word. `docs/rules.md` lists the features."""
