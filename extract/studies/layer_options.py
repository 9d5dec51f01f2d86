"""The options of `layers` that are not in `MapSettings`, grouped by what they apply to."""

FOR_PROMPTS = (
    "prompts",
    "format",
    "input_column",
    "edited_column",
    "answer_column",
    "edited_answer_column",
)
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
    """Name the flag of a map's option. Repeatable flags are singular: `answers` is --answer."""
    repeated = {"answers": "answer", "chat_options": "chat_option", "variables": "variable"}
    return "--" + repeated.get(key, key).replace("_", "-")
