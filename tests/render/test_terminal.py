"""Text for a terminal."""

from rolerules.render.terminal import wrap


def test_a_quoted_token_keeps_its_leading_space_at_the_end_of_a_line():
    start = "word " * 19 + "say"
    assert wrap(f'{start} " is" now') == f'{start}\n" is" now'
