"""Save a rule list, load it again, and measure what was loaded."""

from __future__ import annotations

import numpy as np

from ..rules.describe import role_names
from ..rules.english import outline
from ..rules.language import RuleList
from ..rules.reading import load_rules
from ..rules.text import format_rule, format_rules
from ..rules.verify import check_language
from ..runs.folder import RunFolder
from ..runs.summary import Example, RuleDetail, RulesRecord
from ..study import Study


def save_rules(
    rules: RuleList, study: Study, folder: RunFolder, name: str, title: str
) -> tuple[RuleList, RulesRecord]:
    train = study.splits.train
    names = role_names(train, rules.assign(train), study.task, study.hidden)
    text = format_rules(rules, title=title, hidden=study.hidden, names=names)
    loaded = load_rules(folder.write(name, text), study.task)
    return loaded, measure_rules(loaded, study, names, text)


def measure_rules(rules: RuleList, study: Study, names: dict[str, str], text: str) -> RulesRecord:
    test = study.splits.test
    fitted, roles = study.fit(rules), rules.assign(test)
    surgery = {}
    if study.benches is not None:
        bench = study.benches.test
        shares = {swaps: bench.swaps(swaps).share(fitted) for swaps in bench.chain_lengths}
        surgery = {str(swaps): share for swaps, share in shares.items() if share is not None}
    return RulesRecord(
        **study.figures(fitted, "test", surgery=False).model_dump(exclude={"surgery"}),
        rules=rules.size(study.splits.train),
        tests=rules.test_count,
        content_tests=rules.content_tests(study.hidden),
        surgery=surgery,
        shared_role_inputs=roles.sharing(),
        unseen_pair_inputs=int(fitted.has_unseen(test).sum()),
        names=names,
        language=check_language(rules, study.splits.train, study.seed),
        outline=outline(rules),
        details=_details(rules, study),
        text=text,
    )


def _details(rules: RuleList, study: Study) -> list[RuleDetail]:
    """Examples come from the test inputs: the shortest, a middling one and the longest."""
    test = study.splits.test
    by_length = np.argsort(test.lengths[test.input_of], kind="stable")
    fired = rules.fired(test)[by_length]
    details = []
    for index, rule in enumerate(rules.rules):
        words = by_length[fired == index]
        picked = dict.fromkeys(words[[0, len(words) // 2, -1]].tolist() if len(words) else ())
        details.append(
            RuleDetail(
                rule=format_rule(rule),
                role=rule.role,
                on_content=any(t.is_on_content(study.task, study.hidden) for t in rule.tests),
                support=len(words),
                examples=[
                    Example(
                        input=" ".join(test.inputs[row := test.input_of[word]]),
                        position=word - test.offsets[row],
                    )
                    for word in picked
                ],
            )
        )
    return details
