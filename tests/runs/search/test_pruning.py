"""Pruning finds the planted roles among needless rules, and spares what rare inputs need."""

import planted
import pytest

from rolerules.runs.causal.study import Study
from rolerules.runs.schemes.diff import compare
from rolerules.runs.schemes.reading import parse_rules
from rolerules.runs.schemes.scheme import scheme_of
from rolerules.runs.search.pruning import pruned

# The network ignores rules 1 and 2, and gives the roles of 3 and 4 the same vectors. Only inputs of
# one phrase need rule 5.
PADDED = """rolerules 2
role first if phrase.word_after = "on" and position = 1
role noun if phrase.word_before = "on" and class = NOUN
role top if phrase.word_after = "on" and phrase.length = 3
role short if phrase.word_after = "on"
role other if LINK = none
role bottom if phrase.word_before = "on"
role low if phrase.word_after = "under"
role high otherwise
"""


def with_rare_inputs_only_in_training(corpus):
    if len(corpus) > 500:
        return corpus
    return corpus.take(n for n, words in enumerate(corpus.inputs) if {*words} & {*planted.LINKS})


@pytest.mark.parametrize("can_decode", [True, False])
def test_only_what_the_network_ignores_is_pruned(study_of, toy, can_decode):
    if can_decode:
        study = study_of(planted.Planted(), with_rare_inputs_only_in_training)
    else:
        study = Study(study_of(planted.Planted()).data)
    core = pruned(parse_rules(PADDED, task=toy), study)
    assert core.by_fit_alone != can_decode
    assert {1, 2} <= core.dropped.keys() and 5 not in core.dropped
    assert len(core.rules) + len(core.dropped) == 8
    train = study.data.splits.train
    difference = compare(train, core.rules.assign(train), scheme_of(planted.roles).assign(train))
    assert not [role for role in difference.merges if role.role != "other"]  # The links' is free.
    assert study.scheme_fitter.fit(core.rules).r_squared(study.data.splits.test) > 0.99
