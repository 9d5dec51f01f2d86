"""Sizes past which input is refused at once. `docs/files.md` lists them."""

FILE_BYTES = 4 * 2**30
ROWS = 2_000_000
INPUT_WORDS = 512
NESTING = 100
PARSES = 300_000  # Partial derivations of one input, if the input has more than NESTING words.
WIDTH = 65_536
VOCABULARY = 200_000
HOSTED_WORDS = 30_000_000  # With a state for each word: the words in each state, summed over all.
TABLE_NUMBERS = 10**8  # Words × width for a run, and pairs × width for one role scheme.

# For a map
TRIALS = 2_000  # The most that the setting `trials` can ask for.
SLOT_VALUES = 10_000  # The texts that one slot can hold. There may be as many answers.
SHARED_BEGINNINGS = 128  # Token prefixes that answers share. 0 to 999, by digit, have about 100.
