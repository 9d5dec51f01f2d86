"""The code that exported programs carry, so that they run without rolerules."""
