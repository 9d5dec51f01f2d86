"""Which of the options of `layers` are for what, besides a map's own in `MapSettings`."""

FOR_PROMPTS = ("prompts", "format", "input_column", "edited_column")
FOR_GRAMMARS = (
    "grammar",
    "swappable",
    "interpreter",
    "prompt",
    "train",
    "validation",
    "test",
    "output_column",
    "lowercase",
    "skip_unparsed",
)
FOR_SCANS = ("scheduler", "workers")


def map_flag(key: str) -> str:
    """Name the flag of a map's option. One that is repeated for each value is in the singular."""
    repeated = {"answers": "answer", "chat_options": "chat_option"}
    return "--" + repeated.get(key, key).replace("_", "-")
