"""Word by word: how a recurrent network builds its encoding."""
