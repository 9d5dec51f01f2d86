"""Lay out templates as named parts, and match a prompt's text against such a layout."""

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import NamedTuple

from ...support.wording import visible
from .braces import pieces, references
from .prompt import LAST, Part, numbered_apart

Layout = list[Part]  # A template's parts. A slot's `text` is its name in the user's file.


class _Piece(NamedTuple):
    """A stretch of fixed text, and the slot after it if there is one."""

    where: str  # Either "start", or "after" and the slot before the text.
    text: str
    name: str  # The slot's name in the file.
    slot: str  # That name, numbered if the template has used it before.


def lay_out(templates: Sequence[str], words: Mapping[str, list[str]]) -> list[Layout]:
    """Give each template's layout. `words` has the texts that each slot can hold."""
    split = [_split(template) for template in templates]
    positions = _text_positions([piece for template in split for piece in template])
    word_sets = {name: frozenset(texts) for name, texts in words.items()}
    layouts = []
    for template in split:
        layout = []
        for where, text, name, slot in template:
            if text:
                layout.append(Part(text, positions[where] if text.strip(" ") else ""))
            if name:
                kind = next(other for other in words if word_sets[other] == word_sets[name])
                position = f"{slot} (slot)" if slot == LAST else slot
                layout.append(Part(name, position, slot=position, kind=kind))
        layouts.append(layout)
    return layouts


def _split(template: str) -> list[_Piece]:
    slots = iter(numbered_apart(references(template)))
    split: list[_Piece] = []
    for text, name in pieces(template):
        where = f"after {split[-1].slot}" if split else "start"
        split.append(_Piece(where, text, name, slot=next(slots, "")))
    return split


def _text_positions(all_pieces: Sequence[_Piece]) -> dict[str, str]:
    """Name each fixed text's position by its last words, or by `where` if the templates differ."""
    endings: dict[str, set[str]] = {}
    for piece in all_pieces:
        endings.setdefault(piece.where, set()).add(_last_words(piece.text))
    wanted = [texts.pop() if len(texts) == 1 else where for where, texts in endings.items()]
    taken = [LAST, *(piece.slot for piece in all_pieces)]
    return dict(zip(endings, numbered_apart(wanted, taken), strict=True))


def _last_words(text: str) -> str:
    words = [word for word in visible(text).split(" ") if word]
    return " ".join(["…", *words[-4:]] if len(words) > 4 else words)


def matched(
    layout: Layout, text: str, patterns: Mapping[str, str], free: Container[str]
) -> tuple[Part, ...] | None:
    """Split `text` into the layout's parts, or return None if it does not fit.

    A slot's text must match its regular expression in `patterns`, unless the slot is `free`.
    """
    groups = []
    for part in layout:
        pattern = patterns[part.text] if part.slot else re.escape(part.text)
        groups.append(f"({pattern}|.+?)" if part.slot and part.text in free else f"({pattern})")
    match = re.fullmatch("".join(groups), text, re.DOTALL)
    if match is None:
        return None
    return tuple(p._replace(text=word) for p, word in zip(layout, match.groups(), strict=True))


def found_in(layout: Layout, text: str, patterns: Mapping[str, str]) -> list[Part] | None:
    """Split any text at the slots' words. Those of one list must come in the layout's order."""
    slots = [part for part in layout if part.slot]
    places: list[tuple[tuple[int, int], Part]] = []
    for kind in {slot.kind for slot in slots}:
        like = [slot for slot in slots if slot.kind == kind]
        matches = re.finditer(rf"(?<!\w)(?:{patterns[like[0].text]})(?!\w)", text)
        spans = [match.span() for match in matches if match[0]]
        if len(spans) != len(like):
            return None
        places += zip(spans, like, strict=True)
    parts = []
    done = 0
    for (start, end), slot in sorted(places):
        if start < done:
            return None
        parts += [Part(text[done:start]), slot._replace(text=text[start:end])]
        done = end
    return [part for part in (*parts, Part(text[done:])) if part.text]


def named_like(parts: Sequence[Part], model: Sequence[Part]) -> list[Part]:
    """Give each fixed text the position of the one that follows the same slot in a `model`."""

    def with_slots(each: Sequence[Part]) -> Iterator[tuple[str, Part]]:
        return zip(["", *(part.slot for part in each)], each, strict=False)

    names = {slot: part.position for slot, part in with_slots(model) if not part.slot}
    return [
        part if part.slot else Part(part.text, names.get(slot, "") if part.text.strip(" ") else "")
        for slot, part in with_slots(parts)
    ]
