"""Read CoNLL-U and bracketed parses. `docs/sentences.md` lists the features that they give."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..support import limits
from ..support.errors import RoleRulesError, log, place
from ..support.wording import counted
from .corpus import Corpus
from .table import FEATURES, File, Row, Table
from .text import Line, has_content, one_word, split_cells
from .trees import FeatureLists, Node, left_right_paths, path_features, word_parents

_COLUMNS = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
_DECLARED = re.compile(r"^#\s*global\.columns\s*=(.*)", re.MULTILINE)
_BRACKET_TOKEN = re.compile(r"\([^\s()]*|\)|[^\s()]+", re.ASCII)  # ASCII: U+00A0 stays in a word.
_TRACE = "-NONE-"  # The Penn Treebank's label for a word that is not spoken.


def conllu(file: File) -> Table:
    """Read a dependency treebank, with a row of words and their features for each sentence."""
    rows = [_dependencies(file, words) for words in _sentences(file)]
    return Table(file.path, ["input", FEATURES], rows)


def brackets(file: File) -> Table:
    """Read parses such as (S (NP I) (VP ran)), with a row of words and features for each."""
    rows = [Row(n, list(_phrase_structure(text, place(file.path, n)))) for n, text in _trees(file)]
    return Table(file.path, ["input", FEATURES], rows)


def with_parses(corpus: Corpus, texts: Sequence[str]) -> Corpus:
    """Read a bracketed parse for each input, as in a column of SNLI."""
    parsed = [_phrase_structure(text, corpus.where(index)) for index, text in enumerate(texts)]
    inputs = [tuple(words) for words, _ in parsed]
    return replace(corpus, inputs=inputs, word_features=[features for _, features in parsed])


def _sentences(file: File) -> Iterator[dict[int, dict[str, str]]]:
    """Yield each CoNLL-U sentence as a dict from its words' line numbers to their fields."""
    declared = _DECLARED.search(file.text)
    names = declared[1].upper().split() if declared else _COLUMNS
    if "FORM" not in names:
        raise RoleRulesError(f"{file.path}: global.columns names no column FORM, for the words")
    words: dict[int, dict[str, str]] = {}
    spaced = []  # The places of words with a space in them.
    for number, text in enumerate([*file.text.split("\n"), ""], start=1):
        cells = [cell.strip() for cell in split_cells(text)]
        fields = dict(zip(names, cells, strict=False))
        # A blank line ends a sentence, and so does the next one's word 1.
        if words and (not text.strip() or re.fullmatch(r"1(-.*)?", fields.get("ID", ""))):
            yield words
            words = {}
        if not has_content(text):
            continue
        where = place(file.path, number)
        if len(cells) != len(names):
            raise RoleRulesError(
                f"{where}: {counted(len(cells), 'column')}, but CoNLL-U has {len(names)}. "
                "For one word a line in other columns, give --format words."
            )
        expected = str(len(words) + 1)
        word_id = fields.get("ID", expected)
        if word_id == expected:
            words[number] = fields
            if len(fields["FORM"].split()) > 1:
                spaced.append(where)
        elif not re.fullmatch(r"\d+[-.]\d+", word_id):  # A contraction, or an unspoken word.
            raise RoleRulesError(f"{where}: expected word {expected}, but found {word_id!r}")
    if spaced:
        log.warning("%s and on: spaces became _ in %s", spaced[0], counted(len(spaced), "word"))


def _dependencies(file: File, words: dict[int, dict[str, str]]) -> Row:
    """Make a sentence's row: its words, and their features in the dependency tree."""

    def field(name: str) -> list[str]:
        return [fields.get(name, "_") for fields in words.values()]

    first_line = min(words)
    forms = [one_word(form) for form in field("FORM")]
    tags = [
        xpos if upos == "_" else upos
        for upos, xpos in zip(field("UPOS"), field("XPOS"), strict=True)
    ]
    if "HEAD" not in words[first_line]:
        return Row(first_line, [forms, {"tag": tags}])
    for number, given in zip(words, field("HEAD"), strict=True):
        if not given.isdecimal() or int(given) > len(words):
            raise RoleRulesError(
                f"{place(file.path, number)}: the head must be 0 or a word of the sentence, "
                f"but is {given!r}"
            )
    heads = [int(head) - 1 for head in field("HEAD")]  # The root's head is -1.
    relations = field("DEPREL")
    lineages = [[word] for word in range(len(words))]  # Each word and its heads, up to the root.
    for number, lineage in zip(words, lineages, strict=True):
        while heads[lineage[-1]] >= 0:
            if len(lineage) > len(words):
                raise RoleRulesError(f"{place(file.path, number)}: this word's heads form a cycle")
            lineage.append(heads[lineage[-1]])
    paths = [
        "".join("L" if word < heads[word] else "R" for word in reversed(lineage[:-1])) or "root"
        for lineage in lineages
    ]
    # Each word's ancestor directly below the root. The root stands for itself.
    top_words = [lineage[-2] if len(lineage) > 1 else lineage[0] for lineage in lineages]
    features = {
        **path_features(paths),
        "tag": tags,
        "relation": relations,
        "head_tag": [tags[head] if head >= 0 else None for head in heads],
        "head_relation": [relations[head] if head >= 0 else None for head in heads],
        "top_relation": [relations[word] for word in top_words],
        "dependents": [heads.count(word) for word in range(len(words))],
    }
    return Row(first_line, [forms, features])


def _trees(file: File) -> Iterator[Line]:
    """Yield each tree's text as one line. A tree goes on until its brackets close."""
    parts: list[Line] = []
    depth = 0
    for number, text in enumerate(file.text.split("\n"), start=1):
        if parts or (has_content(text) and not text.lstrip().startswith("*x*")):  # Penn's header.
            parts.append(Line(number, text))
            depth += text.count("(") - text.count(")")
        if parts and depth <= 0:
            yield Line(parts[0].number, " ".join(part.text for part in parts))
            parts = []
            depth = 0
    if parts:
        where = place(file.path, parts[0].number)
        raise RoleRulesError(f"{where}: this tree's brackets never close")


def _phrase_structure(text: str, where: str) -> tuple[list[str], FeatureLists]:
    """Return the words of a bracketed parse, and their features in its tree."""
    root, words = _tree(text, where)
    tags: list[int | str | None] = []
    phrases = []  # For each word, the labels of the phrases around it, from the inside out.
    for parent in word_parents(root.walk(), len(words)):
        labels = [node.label or None for node in parent.lineage()]
        is_tag = len(parent.children) == 1  # As in (NN dog), the label is a part of speech.
        tags.append(labels[0] if is_tag else None)
        phrases.append(labels[1:] if is_tag else labels)
    return words, {
        **path_features(left_right_paths(root)),
        "tag": tags,
        "phrase": [labels[0] if labels else None for labels in phrases],
        "outer_phrase": [labels[1] if len(labels) > 1 else None for labels in phrases],
        "top_phrase": [labels[-2] if len(labels) > 1 else None for labels in phrases],
    }


def _tree(text: str, where: str) -> tuple[Node, list[str]]:
    """Read one bracketed tree and its words. Traces, and phrases that they empty, are dropped."""
    words: list[str] = []
    stack = [Node("", [], 0, 0)]
    for token in _BRACKET_TOKEN.findall(text):
        if token[0] == "(":
            label = re.sub(r"(?<=.)[-=]\d+", "", token[1:])  # NP-SBJ-1 becomes NP-SBJ.
            stack.append(Node(label, [], len(words), len(words)))
            if len(stack) > limits.INPUT_WORDS:
                raise RoleRulesError(f"{where}: over {limits.INPUT_WORDS} levels of brackets")
        elif token != ")":
            if stack[-1].label != _TRACE and token.strip():
                stack[-1].children.append(len(words))
                words.append(one_word(token))
        elif len(stack) == 1:
            raise RoleRulesError(f"{where}: a bracket closes that was never opened")
        else:
            node = stack.pop()
            if node.children:
                node.end = len(words)
                node.parent = stack[-1]
                stack[-1].children.append(node)
            elif node.label != _TRACE and _TRACE not in text:
                raise RoleRulesError(f"{where}: the brackets ({node.label}) hold no word")
    root = stack[0]
    if len(stack) > 1 or len(root.children) != 1:
        raise RoleRulesError(f"{where}: expected one tree in brackets, but found {text[:60]!r}")
    root.end = len(words)
    while len(root.children) == 1 and isinstance(root.children[0], Node):
        root = root.children[0]  # Drop a wrapper, such as ROOT.
    root.parent = None
    nodes = list(root.walk())
    branches = any(len([c for c in n.children if isinstance(c, Node)]) > 1 for n in nodes)
    if branches and all(not node.label and isinstance(node.children[0], int) for node in nodes):
        raise RoleRulesError(
            f"{where}: every bracket opens with a word, such as {words[0]!r}. If those are labels, "
            "remove the space before each."
        )
    return root, words
