"""The bundled tasks. A module's `TASKS` maps their names to functions that make them."""
