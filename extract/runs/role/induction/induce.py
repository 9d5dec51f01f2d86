"""From given roles to the shortest rule list that the search can find."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from ....data.corpus import Assignment, Corpus
from ....support.arrays import Bools
from ....support.wording import listed
from ...features.catalogue import feature_named
from ...features.parsed import Parsed, feature_names
from ...schemes.language import Rule, Test
from ...schemes.precedence import in_reading_order
from ...schemes.rule_list import RuleList
from ...schemes.verify import coverage
from .candidates import candidates, telling_values
from .outlines import outline
from .quality import SHORT_LIST, Quality, quality_of
from .shortest import NOISE_PRICE, RuleOptions, flat_list

_BY_FEATURE = "by feature"  # One label for all the words whose role is some feature's value.


@dataclass(frozen=True)
class Induction:
    """An induced rule list, with how good it is."""

    rules: RuleList
    quality: Quality

    def __str__(self) -> str:
        return f"{self.rules}\n\n{self.quality.statement}"

    __repr__ = __str__


def induce_rules(
    parsed: Parsed, roles: Assignment, content_classes: Collection[str], options: RuleOptions
) -> Induction:
    """Find and judge a short list that gives these roles. A rule may take a feature's value."""
    feature, is_equal = _equal_feature(parsed, roles)
    lists = []
    if feature is not None:  # Search as if those words had one role, then give them the feature.
        labels = np.where(is_equal, _BY_FEATURE, np.array(roles.roles, dtype=object)[roles.codes])
        joined = Assignment.of(map(list, np.split(labels, roles.offsets[1:-1])))
        unjoined = (
            replace(rule, role=feature, from_feature=True) if rule.role == _BY_FEATURE else rule
            for rule in search_rules(parsed, joined, content_classes, options).rules
        )
        lists.append(RuleList(tuple(unjoined), parsed.task))
    if not is_equal.all():
        lists.append(search_rules(parsed, roles, content_classes, options))

    def cost(rules: RuleList) -> float:
        return len(rules) + int((~rules.assign(parsed).agrees_with(roles)).sum()) / NOISE_PRICE

    rules = in_reading_order(min(lists, key=cost), parsed)
    quality = quality_of(rules, parsed, roles, options)
    rare = telling_values(parsed, roles, content_classes, options.max_rules)
    cut = [name for name, values in rare.items() if values.left_out]
    if cut and not quality.proved_minimal:
        quality.statement += (
            f" Some rare values of {listed(cut)} were not tried; a higher --max-rules tries more."
        )
    return Induction(rules, quality)


def search_rules(
    parsed: Parsed, roles: Assignment, content_classes: Collection[str], options: RuleOptions
) -> RuleList:
    """Search for a list in the style of the options, each of whose rules names one role."""
    rare = telling_values(parsed, roles, content_classes, options.max_rules)
    tests = candidates(parsed, content_classes, rare, options.features)
    if options.style == "outline":
        outlined = RuleList(outline(parsed, roles, tests, options), parsed.task)
        # Roles that were made of a formula's features may need more tests than a line holds.
        if not options.features or coverage(outlined, parsed, roles).exact_match >= SHORT_LIST:
            return outlined
    rules = flat_list(parsed, roles, tests, options)
    return RuleList(tuple(_with_sets(rule, parsed) for rule in rules), parsed.task)


def in_fixed_order(corpus: Corpus, roles: Assignment) -> tuple[Corpus, Assignment]:
    """Sort the inputs with their roles, so that a file's order cannot break the search's ties."""
    labels = roles.rows()
    order = sorted(range(len(corpus)), key=lambda number: (corpus.inputs[number], labels[number]))
    return corpus.take(order), Assignment.of(labels[number] for number in order)


def _with_sets(rule: Rule, parsed: Parsed) -> Rule:
    """Join a rule's `!=` tests on one feature into a set, or into its complement if smaller."""
    tests: dict[str | Test, Test] = {}
    for test in rule.tests:
        key = test.feature if test.operator == "!=" else test
        earlier = tests[key].values if key in tests else ()
        tests[key] = replace(test, values=(*earlier, *test.values))
    for key, test in tests.items():
        rest = tuple(v for v in parsed.column(test.feature).values if v not in test.values)
        if test.operator == "!=" and 0 < len(rest) < len(test.values):
            tests[key] = Test(test.feature, "=", rest)
    return replace(rule, tests=tuple(tests.values()))


def _equal_feature(parsed: Parsed, roles: Assignment) -> tuple[str | None, Bools]:
    """Find the feature whose value is the role of the most words, and mark those words [words].

    It must account for at least two roles. Unless it is right for most words, a role counts only
    if the feature is right for every word of that role.
    """
    best_name = None
    best_words = np.zeros(parsed.word_count, bool)
    names = sorted(feature_names(parsed), key=lambda n: feature_named(n).cost_in(parsed.grammar))
    for name in names:
        as_roles = RuleList((Rule(name, from_feature=True),), parsed.task).assign(parsed)
        is_equal = as_roles.agrees_with(roles)
        given_roles = set(roles.codes[is_equal].tolist())
        if is_equal.mean() <= 0.5:
            given_roles -= set(roles.codes[~is_equal].tolist())
        if len(given_roles) > 1 and is_equal.sum() > best_words.sum():
            best_name = name
            best_words = is_equal
    return best_name, best_words
