"""Read the inputs, outputs and encodings that the settings name."""

from collections.abc import Mapping
from typing import Any

from ...data.corpus import Corpus
from ...data.encodings import encoded_files, with_array, with_encodings
from ...data.inputs import read_quietly, show_first, with_targets
from ...data.splits import SPLITS
from ...data.states import is_per_word
from ...data.vector_tables import read_encoded_inputs
from ...support.errors import RoleRulesError
from ..settings import Settings


def read_splits(
    settings: Settings, objects: Mapping[str, Any], sources: list[str | None]
) -> dict[str, Corpus]:
    """Read the splits that are given, and add the names of their files to `sources`."""
    files = {
        split: (getattr(settings, split), getattr(settings, f"{split}_encodings"))
        for split in SPLITS
    }
    if settings.encodings is not None:
        if any(inputs or array for inputs, array in files.values()):
            raise RoleRulesError(
                "--encodings finds its own inputs. To pair files yourself, give --train with "
                "--train-encodings, and likewise for the other splits."
            )
        files.update(encoded_files(settings.encodings))
    corpora = {}
    for split, (inputs, array) in files.items():
        targets = getattr(settings, f"{split}_targets")
        if inputs is None:
            if array or targets:
                option = "encodings" if array else "targets"
                raise RoleRulesError(f"--{split}-{option} needs --{split}")
            continue
        if split in objects:
            corpus = Corpus.of(objects[split])
        else:
            file_holds_vectors = settings.encodings is not None and array is None
            read = read_encoded_inputs if file_holds_vectors else read_quietly
            corpus = read(inputs, settings.format, settings.input_column, settings.output_column)
        if targets is not None:
            corpus = with_targets(corpus, targets)
        if split not in objects:
            show_first(corpus)
        elif corpus.sizes is None and is_per_word(corpus.encodings):
            corpus = with_array(corpus, corpus.encodings, split)
        if f"{split}_encodings" in objects:
            corpus = with_array(corpus, objects[f"{split}_encodings"], f"{split}_encodings")
        elif array is not None:
            corpus = with_encodings(corpus, array)
        corpora[split] = corpus
        sources += [inputs, array, targets]
    # Each split's names of word features, such as a treebank's columns, must be the same.
    features = {frozenset(c.word_features[0] if c.word_features else ()) for c in corpora.values()}
    if len(features) > 1:
        names = ", ".join(str(corpus.source) for corpus in corpora.values())
        raise RoleRulesError(f"the splits must all have the same kind of parse, or none: {names}")
    return corpora
