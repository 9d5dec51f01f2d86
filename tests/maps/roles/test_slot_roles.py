import pytest

from rolerules.maps.prompts.prompt import Part
from rolerules.maps.roles.slot_roles import bound


@pytest.mark.parametrize("asked", ["John", "Mary"])
def test_an_unknown_feature_is_refused_whether_or_not_the_slot_repeats(asked):
    words = [Part("John", slot="first", kind="name"), Part(asked, slot="asked", kind="name")]
    with pytest.raises(ValueError, match="unknown feature 'piared'"):
        bound(["first"], [("piared", "asked")], words, 0)
