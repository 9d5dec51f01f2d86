"""The bundled lark grammars."""
