"""Read CoNLL-U and bracketed parses. `docs/sentences.md` lists the features that they give."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import starmap
from pathlib import Path

from ..support import limits
from ..support.errors import RoleRulesError, log, place
from ..support.wording import counted
from .corpus import Corpus, Words
from .text import Line
from .trees import FeatureLists, Node, left_right_paths, path_features

TREEBANKS = ("conllu", "brackets")
_COLUMNS = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
_DECLARED = re.compile(r"^#\s*global\.columns\s*=(.*)", re.MULTILINE)
_FIRST_WORD = re.compile(r"1(-\d+)?(\t[^\t]+){9}\s*$")
_PENN_START = re.compile(r"\s*\((?:(?:ROOT|TOP)\s*(?:\(|$)|\s*\(S\w*\s*(?:\(|$))")
_BRACKET_TOKEN = re.compile(r"\([^\s()]*|\)|[^\s()]+", re.ASCII)  # A no-break space parts no words.
_TRACE = "-NONE-"

_Sentence = tuple[int, Words, FeatureLists]  # Its line, its words, and their features.


def treebank_kind(content: str, *, brackets: bool) -> str | None:
    """The kind of treebank whose first line this text has, if any."""
    texts = content.split("\n", 1000)
    first = next((t for t in texts if t.strip() and not t.lstrip().startswith("#")), "")
    if _DECLARED.match(content) or (_FIRST_WORD.match(first) and "_" in first.split()):
        return "conllu"
    return "brackets" if brackets and _opens_a_tree(first) else None


def read_treebank(path: str | Path, content: str, kind: str) -> Corpus:
    lines = starmap(Line, enumerate(content.split("\n"), start=1))
    if kind == "conllu":
        declared = _DECLARED.search(content)
        names = declared[1].upper().split() if declared else _COLUMNS
        if "FORM" not in names:
            raise RoleRulesError(f"{path}: global.columns names no column FORM, for the words")
        sentences = list(_dependency_sentences(path, lines, names))
    else:
        sentences = [
            (n, *_phrase_structure(text, place(path, n))) for n, text in _tree_texts(path, lines)
        ]
    return Corpus(
        inputs=[words for _, words, _ in sentences],
        source=str(path),
        lines=[number for number, _, _ in sentences],
        word_features=[features for _, _, features in sentences],
    )


def _opens_a_tree(line: str) -> bool:
    """Whether its only words stand as (LABEL word). Spaced brackets, as in arithmetic, never do."""
    rest, leaves = re.subn(r"\([^\s()]+\s+[^\s()]+\)", "", line, flags=re.ASCII)
    return bool(_PENN_START.match(line) or (leaves and re.fullmatch(r"(\([^\s()]*|[\s)])*+", rest)))


def with_parses(corpus: Corpus, texts: Sequence[str]) -> Corpus:
    """Read a bracketed parse for each input, as in a column of SNLI."""
    parsed = [_phrase_structure(text, corpus.where(row)) for row, text in enumerate(texts)]
    return replace(
        corpus, inputs=[words for words, _ in parsed], word_features=[found for _, found in parsed]
    )


def _dependency_sentences(
    path: str | Path, lines: Iterable[Line], names: Sequence[str]
) -> Iterator[_Sentence]:
    rows: list[tuple[int, list[str]]] = []
    spaced = []
    for number, text in (*lines, Line(0, "")):
        cells = [cell.strip() for cell in text.strip().split("\t" if "\t" in text else None)]
        if text.lstrip().startswith("#"):
            continue
        given = dict(zip(names, cells, strict=False))
        if rows and (not text.strip() or re.fullmatch(r"1(-.*)?", given.get("ID", ""))):
            yield _dependencies(path, rows) if "HEAD" in names else _tagged(rows)
            rows = []
        if not text.strip():
            continue
        if len(cells) != len(names):
            raise RoleRulesError(
                f"{place(path, number)}: {counted(len(cells), 'column')}, but CoNLL-U has "
                f"{len(names)}. For one word a line in other columns, give --format words."
            )
        cells = [{"ID": str(len(rows) + 1), **given}.get(name, "_") for name in _COLUMNS]
        if re.fullmatch(r"\d+[-.]\d+", cells[0]):
            continue  # A contraction, whose words follow it, or a word that is not spoken.
        if cells[0] != str(len(rows) + 1):
            raise RoleRulesError(
                f"{place(path, number)}: expected word {len(rows) + 1}, but found {cells[0]!r}"
            )
        if len(cells[1].split()) > 1:
            cells[1] = "_".join(cells[1].split())
            spaced.append(number)
        rows.append((number, cells))
    if spaced:
        where = place(path, spaced[0])
        log.warning("%s: spaces became _ in %s, from here on", where, counted(len(spaced), "word"))


def _tagged(rows: Sequence[tuple[int, list[str]]]) -> _Sentence:
    tags: FeatureLists = {"tag": [cells[3] if cells[3] != "_" else cells[4] for _, cells in rows]}
    return rows[0][0], tuple(cells[1] for _, cells in rows), tags


def _dependencies(path: str | Path, rows: Sequence[tuple[int, list[str]]]) -> _Sentence:
    for number, cells in rows:
        if not cells[6].isdecimal() or int(cells[6]) > len(rows):
            raise RoleRulesError(
                f"{place(path, number)}: the head must be 0 or a word of the sentence, "
                f"but is {cells[6]!r}"
            )
    heads = [int(cells[6]) - 1 for _, cells in rows]
    first, words, tagged = _tagged(rows)
    tags = tagged["tag"]
    relations = [cells[7] for _, cells in rows]
    lineages = [[word] for word in range(len(rows))]  # Each word and its heads, up to the root.
    for (number, _), lineage in zip(rows, lineages, strict=True):
        while (head := heads[lineage[-1]]) >= 0:
            if len(lineage) > len(rows):
                raise RoleRulesError(f"{place(path, number)}: this word's heads form a cycle")
            lineage.append(head)
    paths = [
        "".join("L" if word < heads[word] else "R" for word in reversed(lineage[:-1])) or "root"
        for lineage in lineages
    ]
    features: FeatureLists = {
        **path_features(paths),
        "tag": [*tags],
        "relation": [*relations],
        "head_tag": [tags[head] if head >= 0 else None for head in heads],
        "head_relation": [relations[head] if head >= 0 else None for head in heads],
        "top_relation": [relations[lineage[-2:][0]] for lineage in lineages],
        "dependents": [heads.count(word) for word in range(len(rows))],
    }
    return first, words, features


def _tree_texts(path: str | Path, lines: Iterable[Line]) -> Iterator[Line]:
    """A tree goes on over further lines until its brackets close."""
    parts: list[Line] = []
    depth = 0
    for line in lines:
        if parts or (line.text.strip() and not line.text.lstrip().startswith(("#", "*x*"))):
            parts.append(line)
            depth += line.text.count("(") - line.text.count(")")
        if parts and depth <= 0:
            yield Line(parts[0].number, " ".join(part.text for part in parts))
            parts, depth = [], 0
    if parts:
        raise RoleRulesError(f"{place(path, parts[0].number)}: this tree's brackets never close")


def _phrase_structure(text: str, where: str) -> tuple[Words, FeatureLists]:
    root, words = _tree(text, where)
    above = {c: node for node in root.walk() for c in node.children if isinstance(c, int)}
    tags, phrases = [], []
    for node in map(above.__getitem__, range(len(words))):
        is_tag = len(node.children) == 1
        tags.append(node.label or None if is_tag else None)
        phrases.append([outer.label or None for outer in node.lineage()][is_tag:])
    return tuple(words), {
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
