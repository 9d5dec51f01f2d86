"""Choose the word vectors of a run, and keep them in its folder."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from ...data.text import read_bytes
from ...data.word_vectors import WordVectors, read_word_vectors
from ...support.arrays import as_numpy
from ...support.errors import RoleRulesError
from ...support.wording import counted, percent
from ..causal.study import Study
from ..fit.lexicon import UNKNOWN

WORD_VECTORS = "word_vectors.safetensors"
NO_VECTORS = "none"


def with_word_vectors(
    study: Study, given: str | Mapping[str, Any] | None
) -> tuple[Study, list[str]]:
    """Return the study with the given word vectors, and a note if its fit is low-rank.

    If none are given, a pretrained encoder's own are used where they help on validation data.
    """
    splits = study.data.splits
    if study.data.task.hosting and given not in (None, NO_VECTORS):
        raise RoleRulesError("word vectors need one state for each input, but each word has one")
    words = sorted({str(word) for _, part in splits.items() for word in part.words.values})
    source = f"the vectors of {given}" if isinstance(given, str) else "the given vectors"
    if isinstance(given, Mapping):
        study = replace(study, word_vectors=_checked(given, words))
    elif given not in (None, NO_VECTORS):
        study = replace(study, word_vectors=read_word_vectors(str(given), words))
    bag = study.scheme_fitter.bag
    if bag is None:  # The scheme fitter has a `bag` only if its fit is low-rank.
        return study, []
    offered = study.network.word_vectors(words) if given is None and study.network else None
    if offered:
        other = replace(study, word_vectors=offered)
        if (other_bag := other.scheme_fitter.bag) and other_bag.error < bag.error:
            study = other
            bag = other_bag
            source = "the model's input embeddings"
    lexicon = bag.lexicon
    unknown = np.mean(lexicon.codes(splits.test) == lexicon.words.index(UNKNOWN))
    known = counted(len(lexicon.words) - 1, "word")
    if study.word_vectors is None:
        how = f"{known} that training shows twice have a free filler"
    else:
        how = f"the fillers of {known} are a linear map of {source}"
    return study, [
        f"The fit is low-rank: {how}. All other words, {percent(float(unknown))} of those in the "
        "test inputs, share one filler."
    ]


def vector_bytes(vectors: WordVectors) -> bytes:
    words = sorted(vectors)
    names = np.frombuffer(json.dumps(words).encode(), np.uint8)
    return save({"words": names, "vectors": np.stack([vectors[word] for word in words])})


def stored_vectors(folder: Path) -> WordVectors:
    try:
        arrays = load(read_bytes(folder / WORD_VECTORS))
        return dict(zip(json.loads(arrays["words"].tobytes()), arrays["vectors"], strict=True))
    except (SafetensorError, KeyError, ValueError) as error:
        raise RoleRulesError(f"{folder / WORD_VECTORS} is damaged: {error}") from None


def _checked(given: Mapping[str, Any], words: list[str]) -> WordVectors:
    """Take the vectors of these words from a user's dict, which must be finite and of one size."""
    vectors = {word: as_numpy(given[word]).astype(np.float32) for word in words if word in given}
    shapes = {vector.shape for vector in vectors.values()}
    are_of_one_size = len(shapes) == 1 and all(len(shape) == 1 for shape in shapes)
    if not are_of_one_size or not np.isfinite(list(vectors.values())).all():
        raise RoleRulesError(
            "word_vectors must map some of the inputs' words to finite vectors of one size"
        )
    return vectors
