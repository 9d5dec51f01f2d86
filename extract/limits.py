"""Sizes past which input is refused at once. `docs/files.md` lists them."""

FILE_BYTES = 4 * 2**30
ROWS = 2_000_000
INPUT_WORDS = 512
NESTING = 100
WIDTH = 65_536
VOCABULARY = 200_000
# A run holds a vector for each (filler, role) pair, so it takes fewer words than the rules do.
RUN_VOCABULARY = 5_000
TABLE_NUMBERS = 10**8  # Pairs × width, for one role scheme.
