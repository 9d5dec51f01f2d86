"""Read CoNLL-U and bracketed parses. `docs/sentences.md` lists the features that they give."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..support import limits
from ..support.errors import RoleRulesError, log, place
from ..support.wording import counted
from .corpus import Corpus
from .table import FEATURES, File, Row, Table
from .text import Line
from .trees import FeatureLists, Node, left_right_paths, path_features

_COLUMNS = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
_DECLARED = re.compile(r"^#\s*global\.columns\s*=(.*)", re.MULTILINE)
_BRACKET_TOKEN = re.compile(r"\([^\s()]*|\)|[^\s()]+", re.ASCII)  # A no-break space parts no words.
_TRACE = "-NONE-"


def conllu(file: File) -> Table:
    rows = [_dependencies(file, words) for words in _sentences(file)]
    return Table(file.path, ["input", FEATURES], rows)


def brackets(file: File) -> Table:
    rows = [Row(n, [*_phrase_structure(text, place(file.path, n))]) for n, text in _trees(file)]
    return Table(file.path, ["input", FEATURES], rows)


def with_parses(corpus: Corpus, texts: Sequence[str]) -> Corpus:
    """Read a bracketed parse for each input, as in a column of SNLI."""
    parsed = [_phrase_structure(text, corpus.where(index)) for index, text in enumerate(texts)]
    inputs = [tuple(words) for words, _ in parsed]
    return replace(corpus, inputs=inputs, word_features=[features for _, features in parsed])


def _sentences(file: File) -> Iterator[dict[int, dict[str, str]]]:
    """For each sentence, its words' fields by the numbers of their lines."""
    declared = _DECLARED.search(file.text)
    names = declared[1].upper().split() if declared else _COLUMNS
    if "FORM" not in names:
        raise RoleRulesError(f"{file.path}: global.columns names no column FORM, for the words")
    words: dict[int, dict[str, str]] = {}
    spaced = []
    for number, text in enumerate([*file.text.split("\n"), ""], start=1):
        cells = [cell.strip() for cell in text.strip().split("\t" if "\t" in text else None)]
        fields = dict(zip(names, cells, strict=False))
        if words and (not text.strip() or re.fullmatch(r"1(-.*)?", fields.get("ID", ""))):
            yield words
            words = {}
        if not text.strip() or text.lstrip().startswith("#"):
            continue
        where, expected = place(file.path, number), str(len(words) + 1)
        if len(cells) != len(names):
            raise RoleRulesError(
                f"{where}: {counted(len(cells), 'column')}, but CoNLL-U has {len(names)}. "
                "For one word a line in other columns, give --format words."
            )
        if (own := fields.get("ID", expected)) == expected:
            words[number] = fields
            spaced += [where] if len(fields["FORM"].split()) > 1 else []
        elif not re.fullmatch(r"\d+[-.]\d+", own):  # A contraction, or a word that is not spoken.
            raise RoleRulesError(f"{where}: expected word {expected}, but found {own!r}")
    if spaced:
        log.warning("%s and on: spaces became _ in %s", spaced[0], counted(len(spaced), "word"))


def _dependencies(file: File, words: dict[int, dict[str, str]]) -> Row:
    def field(name: str) -> list[str]:
        return [fields.get(name, "_") for fields in words.values()]

    first, forms = min(words), ["_".join(form.split()) for form in field("FORM")]
    tags = [
        x if upos == "_" else upos for upos, x in zip(field("UPOS"), field("XPOS"), strict=True)
    ]
    if "HEAD" not in words[first]:
        return Row(first, [forms, {"tag": tags}])
    for number, given in zip(words, field("HEAD"), strict=True):
        if not given.isdecimal() or int(given) > len(words):
            raise RoleRulesError(
                f"{place(file.path, number)}: the head must be 0 or a word of the sentence, "
                f"but is {given!r}"
            )
    heads, relations = [int(head) - 1 for head in field("HEAD")], field("DEPREL")
    lineages = [[word] for word in range(len(words))]  # Each word and its heads, up to the root.
    for number, lineage in zip(words, lineages, strict=True):
        while (head := heads[lineage[-1]]) >= 0:
            if len(lineage) > len(words):
                raise RoleRulesError(f"{place(file.path, number)}: this word's heads form a cycle")
            lineage.append(head)
    paths = [
        "".join("L" if word < heads[word] else "R" for word in reversed(lineage[:-1])) or "root"
        for lineage in lineages
    ]
    features = {
        **path_features(paths),
        "tag": tags,
        "relation": relations,
        "head_tag": [tags[head] if head >= 0 else None for head in heads],
        "head_relation": [relations[head] if head >= 0 else None for head in heads],
        "top_relation": [relations[lineage[-2:][0]] for lineage in lineages],
        "dependents": [heads.count(word) for word in range(len(words))],
    }
    return Row(first, [forms, features])


def _trees(file: File) -> Iterator[Line]:
    """A tree goes on over further lines until its brackets close."""
    parts: list[Line] = []
    depth = 0
    for number, text in enumerate(file.text.split("\n"), start=1):
        if parts or (text.strip() and not text.lstrip().startswith(("#", "*x*"))):
            parts.append(Line(number, text))
            depth += text.count("(") - text.count(")")
        if parts and depth <= 0:
            yield Line(parts[0].number, " ".join(part.text for part in parts))
            parts, depth = [], 0
    if parts:
        where = place(file.path, parts[0].number)
        raise RoleRulesError(f"{where}: this tree's brackets never close")


def _phrase_structure(text: str, where: str) -> tuple[list[str], FeatureLists]:
    root, words = _tree(text, where)
    above = {c: node for node in root.walk() for c in node.children if isinstance(c, int)}
    tags, phrases = [], []
    for node in map(above.__getitem__, range(len(words))):
        is_tag = len(node.children) == 1
        tags.append(node.label or None if is_tag else None)
        phrases.append([outer.label or None for outer in node.lineage()][is_tag:])
    return words, {
        **path_features(left_right_paths(root)),
        "tag": [*tags],
        "phrase": [(*labels, None)[0] for labels in phrases],
        "outer_phrase": [(*labels, None, None)[1] for labels in phrases],
        "top_phrase": [labels[-2] if len(labels) > 1 else None for labels in phrases],
    }


def _tree(text: str, where: str) -> tuple[Node, list[str]]:
    """A label touches its opening bracket. Traces, and the phrases that they empty, are dropped."""
    words: list[str] = []
    stack = [Node("", [], 0, 0)]
    for token in _BRACKET_TOKEN.findall(text):
        if token[0] == "(":
            label = re.sub(r"(?<=.)[-=]\d+", "", token[1:])  # NP-SBJ-1 refers to a trace.
            stack.append(Node(label, [], len(words), len(words)))
            if len(stack) > limits.INPUT_WORDS:
                raise RoleRulesError(f"{where}: over {limits.INPUT_WORDS} levels of brackets")
        elif token != ")":
            if stack[-1].label != _TRACE and token.strip():
                stack[-1].children.append(len(words))
                words.append("_".join(token.split()))
        elif len(stack) == 1:
            raise RoleRulesError(f"{where}: a bracket closes that was never opened")
        elif (node := stack.pop()).children:
            node.end, node.parent = len(words), stack[-1]
            stack[-1].children.append(node)
        elif node.label != _TRACE and _TRACE not in text:
            raise RoleRulesError(f"{where}: the brackets ({node.label}) hold no word")
    root = stack[0]
    if len(stack) > 1 or len(root.children) != 1:
        raise RoleRulesError(f"{where}: expected one tree in brackets, but found {text[:60]!r}")
    root.end = len(words)
    while len(root.children) == 1 and isinstance(only := root.children[0], Node):
        root, only.parent = only, None  # A wrapper, such as ROOT.
    nodes = list(root.walk())
    if all(not node.label and isinstance(node.children[0], int) for node in nodes) and any(
        sum(isinstance(child, Node) for child in node.children) > 1 for node in nodes
    ):
        raise RoleRulesError(
            f"{where}: every bracket opens with a word, such as {words[0]!r}. If those are labels, "
            "remove the space before each."
        )
    return root, words
