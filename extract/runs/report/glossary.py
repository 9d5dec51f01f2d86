"""What the report's terms, schemes, controls and symbols mean."""

from ...support.wording import as_sentence
from ..causal import results
from ..schemes.hand_made import BAG, BOTH_POSITIONS, TOP_LEVEL_SLOT, WICKEL
from ..stages.fitted import FITTED_RULES
from ..stages.role_rules import CORE_RULES, ROLE_RULES
from ..stored.summary import Account, Summary

TRIALS = (
    "Substitution gives the network the sum of the words' vectors in place of its own encoding. "
    "Surgery edits its real encoding by them, to swap some words. The true encoding is the "
    "network's own for that input: the score to reach, which the sum can pass where the network "
    f"errs. “Supported” needs {results.SUPPORTED:.0%} of that score."
)
_VERDICTS = {
    "supported": "{} predicts how edits of the encoding change the output",
    "partly supported": "{} passes some of the tests, but not all",
    "not supported": "{} is not shown to be how the network works",
    "no causal claim": "{} could not be tested on the network's output",
    "no role structure beyond a bag of words": "{} shows no more than which words there are",
}
CONTROLS_MEAN = {
    results.NO_EDIT: "The real encoding, left as it is; for substitution, the bias alone.",
    results.RANDOM_VECTOR: "That, plus a random vector as long as the edit.",
    results.WRONG_ROLE: "The same edit, with each word in another role that its class takes.",
    results.HAND_MADE: "The edit under the baseline, the best hand-made scheme.",
    results.RANDOM_RULES: "The edit under as many random rules as there are roles.",
    results.TRUE_ENCODING: "The network's own encoding of the edited input: the ceiling.",
}
_SCHEMES = {
    "ROLE continuous": "ROLE, a network that learns roles, with its blend of them for each word",
    "ROLE snapped": "Each word's strongest role from ROLE, with ROLE's own vectors",
    "ROLE discrete": "Those roles, with the vectors fitted again",
    ROLE_RULES: "Rules that describe those roles",
    CORE_RULES: "Those of the rules that pruning kept",
    FITTED_RULES: "The formula of this report",
    "LTR": "The word's position from the left",
    "RTL": "The word's position from the right",
    "Bi": "The word's positions from both ends",
    WICKEL: "The words on either side",
    BAG: "The same for all words, as in a bag of words",
    "Tree": "The word's left and right turns from the root of the parse",
    TOP_LEVEL_SLOT: "Which top-level part of the parse the word is in",
    "Labelled path": "Which part the word is in, at every level of the parse",
    f"{TOP_LEVEL_SLOT}, split at random": "The slots, split by random tests into more roles",
    "Relation": "The word's relation to its head in the treebank",
    "Phrase": "The phrase above the word in the treebank",
    "Distance": "How far back from the host the word stands",
    BOTH_POSITIONS: "The word's position, and the host's",
    "Length": "The length of the input",
    "Order-blind rules": "Rules that cannot see the order of words",
    "Rules on sorted words": "Rules fitted after each input's words are sorted",
}


def verdict_means(account: Account) -> str:
    return as_sentence(_VERDICTS[account.audit.verdict].format(account.subject))


def scheme_means(name: str) -> str:
    return _SCHEMES.get(name, "What your own function gives")


def symbols(summary: Summary) -> dict[str, str]:
    """Explain each symbol of the equation."""
    hosts = summary.data.hosts
    first = {"e(S)": "The encoding of the input S."}
    if hosts:
        over = "the words up to h" if hosts.causal else "all the words"
        first = {"e(S, h)": f"The state of the input S at its host h. The sum runs over {over}."}
    return {
        **first,
        "f": "A vector for each word, or filler. sₜ is the word at position t.",
        "r": "A vector for each role.",
        "ρ": "The role that a rules file gives the word at position t.",
        "⊗": "The outer product, which binds a filler to a role.",
        "W, b": "A linear map into the network's space, and a bias.",
    }
