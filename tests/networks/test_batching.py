"""Batches of texts, and the cache of what was read."""

from cachetools import LRUCache

from rolerules.networks.pretrained.batching import batches, through_cache


def test_a_batch_fits_its_limit_when_padded_and_is_never_empty():
    assert list(batches(["a", "b", "cc", "dd", "eeeee"], len, 4)) == [
        ["a", "b"],
        ["cc", "dd"],
        ["eeeee"],
    ]
    assert list(batches([], len, 4)) == []


def test_only_items_with_one_key_share_a_batch():
    assert list(batches(["a", "cc", "b"], len, 99, key=len)) == [["a", "b"], ["cc"]]


def test_the_cache_drops_what_was_used_longest_ago_and_passes_on_what_is_too_large():
    cache, asked = LRUCache(4, getsizeof=len), []

    def read(missing):
        asked.extend(missing)
        return [(text, text.upper()) for text in missing]

    assert through_cache(cache, ["aa", "bb", "aa"], read) == ["AA", "BB", "AA"]
    assert through_cache(cache, ["cc", "aa", "large"], read) == ["CC", "AA", "LARGE"]
    assert asked == ["aa", "bb", "cc", "large"]
    assert set(cache) == {"aa", "cc"}
