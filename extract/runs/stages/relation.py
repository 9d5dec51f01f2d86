"""How the roles that ROLE learned relate to the factors of the formula."""

from collections.abc import Callable
from functools import reduce

import numpy as np
from pydantic import BaseModel

from ...data.corpus import Assignment
from ...data.splits import Splits
from ...support.arrays import Ints, joint_codes
from ...support.wording import listed, percent
from ..features.parsed import Parsed
from ..role.induction.problem import majorities
from ..schemes.formula import Formula
from ..schemes.rule_list import RuleList
from ..stage import Job, Stage
from . import fitted, role

_AGREE = 0.99  # One scheme's roles follow from another's if they do for this share of the words.
_KINSHIP = {  # By whether the formula's roles follow from these, and these from the formula's.
    (True, True): "the same distinctions as",
    (True, False): "finer distinctions than",
    (False, True): "coarser distinctions than",
    (False, False): "other distinctions than",
}


class RelationRecord(BaseModel):
    """Shares of the test words for which a guess, learned on training words, is right.

    Every guess also sees the word, since a role need not repeat what its word already says.
    """

    factor_from_role: dict[str, float] = {}
    factor_from_word: dict[str, float] = {}
    formula_from_role: float | None = None
    role_from_formula: float | None = None
    role_from_word: float | None = None
    statement: str = ""


STAGE = Stage("relation", RelationRecord, revision=3, after=(role.STAGE, fitted.STAGE))


@STAGE.stored
def relate(
    job: Job, rules: RuleList, roles: Splits[Assignment], learned: role.RoleRecord
) -> RelationRecord:
    return relation(job, rules, roles, learned, "ROLE's roles")


def relation(
    job: Job, rules: RuleList, roles: Splits[Assignment], learned: role.RoleRecord, subject: str
) -> RelationRecord:
    """Measure how well `roles` predict the formula's roles and each factor, and the reverse."""
    if rules.formula is None:
        return RelationRecord()
    splits = job.study.data.splits
    train_words = splits.train.word_count

    def coded(labels_of: Callable[[Parsed], Assignment]) -> Ints:
        """[training words + test words]: the code of each one's label."""
        return Assignment.of(labels_of(splits.train).rows() + labels_of(splits.test).rows()).codes

    words = coded(lambda parsed: parsed.as_roles(parsed.words))

    def accuracy(target: Ints, *clues: Ints) -> float:
        """Guess a test word's target as the commonest in training for that word and clues."""
        groups = reduce(joint_codes, clues, words)
        seen, numbers = np.unique(groups[:train_words], return_inverse=True)
        guesses = np.full(groups.max() + 1, np.bincount(target[:train_words]).argmax())
        guesses[seen] = majorities(numbers, target[:train_words])
        return float(np.mean(guesses[groups[train_words:]] == target[train_words:]))

    snapped = Assignment.of(roles.train.rows() + roles.test.rows()).codes
    factors = {f.feature: coded(Formula((f,), ((0,),)).assign) for f in rules.formula.factors}
    of_formula = coded(rules.assign)
    forward, back = accuracy(of_formula, snapped), accuracy(snapped, of_formula)
    record = RelationRecord(
        factor_from_role={name: accuracy(codes, snapped) for name, codes in factors.items()},
        factor_from_word={name: accuracy(codes) for name, codes in factors.items()},
        formula_from_role=forward,
        role_from_formula=back,
        role_from_word=accuracy(snapped),
    )
    predicted = [
        f"{name} for {percent(share)} ({percent(record.factor_from_word[name])})"
        for name, share in record.factor_from_role.items()
    ]
    record.statement = (
        f"{subject} make {_KINSHIP[forward >= _AGREE, back >= _AGREE]} the formula's, once the "
        f"word is known. Among the test words, a word and its role tell the formula's "
        f"{listed(predicted)}; in brackets is what the word tells alone. A word and the formula "
        f"tell the role for {percent(back)} ({percent(record.role_from_word)})."
    )
    if learned.features:
        record.statement += f" ROLE was told {listed(learned.features)}, so this confirms nothing."
    return record
