"""The sentences around a map: what the model predicts, how to read it, and what was measured."""

from ...support.wording import counted, listed, probability, quoted, visible
from ..claims.words import place, share
from ..results import Chances, Example, MapResult, Predictions
from ..roles.terms import braced

_TOKENS = 3  # How many of the likeliest tokens a sentence names.


def marked_tokens(example: Example) -> list[tuple[str, str]]:
    """List the example's tokens, each with the names of the positions that are read there."""
    marked = []
    for number, token in enumerate(example.tokens):
        names = (visible(name) for name, read_at in example.places.items() if read_at == number)
        marked.append((visible(token.replace("\\", "\\\\")), ", ".join(names)))
    return marked


def prediction_sentences(predicted: Predictions) -> list[str]:
    """Say what comes after a prompt, and after its edit."""
    tokens = predicted.top_tokens or predicted.chances
    openings = (
        "The likeliest next tokens are",
        f"After the edited prompt {quoted(predicted.edited)}, they are",
    )
    sentences = []
    for case, opening in enumerate(openings):
        top = (f"{quoted(name)} ({probability(p)})" for name, p in _ranked(tokens, case)[:_TOKENS])
        sentences.append(f"{opening} {listed(top)}.")
        if predicted.answers_share:
            answer, chance = _ranked(predicted.chances, case)[0]
            sentences.append(
                f"The answers have {probability(predicted.answers_share[case])} together, and "
                f"{quoted(answer)} has {probability(chance)} of that."
            )
    return sentences


def _ranked(chances: Chances, case: int) -> list[tuple[str, float]]:
    in_case = ((name, by_case[case]) for name, by_case in chances)
    return sorted(in_case, key=lambda row: -row[1])


def chance_sections(predicted: Predictions) -> list[tuple[str, list[list[str]]]]:
    """Make the rows of a table of predictions, under headings that say what each per cent is of."""

    def rows(chances: Chances) -> list[list[str]]:
        return [[quoted(name), *map(probability, by_case)] for name, by_case in chances]

    if not predicted.answers_share:
        return [("Of all next tokens", rows(predicted.chances))]
    together = ["The answers together", *map(probability, predicted.answers_share)]
    return [
        ("Of all next tokens", [*rows(predicted.top_tokens), together]),
        ("Of the answers' total", rows(predicted.chances)),
    ]


def how_to_read(result: MapResult) -> str:
    return (
        "Each cell is a site: the state of one position at one layer. Its number is the per cent "
        "of an edit's effect on the prediction that passes through it, for the slot whose effect "
        f"passes most. From {result.settings.used_site:.0%} the model uses the site, and a letter "
        "names the formula for what it holds. A ? marks a formula that recovers under "
        f"{result.settings.good:.0%}, or could not be tested."
    )


def notes(result: MapResult) -> list[str]:
    """Say what was measured, and what was left out."""
    legend = [result.legend] if result.legend else []
    return legend + _on_model(result) + _on_edits(result) + _on_fits(result) + _on_heads(result)


def _on_model(result: MapResult) -> list[str]:
    texts = []
    behaviour = result.behaviour
    if result.answers and behaviour and behaviour.answers_share is not None:
        texts.append(
            f"All scores compare only the {len(result.answers):,} answers. Together they have "
            f"{probability(behaviour.answers_share)} of the probability, on average over "
            f"{counted(behaviour.prompts, 'prompt')}."
        )
    if behaviour and behaviour.cut_short:
        answer, beginning = next(iter(behaviour.cut_short.items()))
        texts.append(
            f"Of {counted(len(behaviour.cut_short), 'answer')}, only the beginning that tells it "
            f"from the others is scored. So {quoted(beginning + '…')} stands for {quoted(answer)}."
        )
    if precision := result.precision:
        reason = f", since rounding in its own {precision.weights} could change the map"
        is_widened = precision.weights != precision.computed
        texts.append(f"The model ran in {precision.computed}{reason if is_widened else ''}.")
    return texts


def _on_edits(result: MapResult) -> list[str]:
    survey = result.survey
    texts = [
        f"The positions {quoted(name)} and {quoted(other)} are one token, so they share a row."
        for name, other in survey.same_token.items()
    ]
    if not result.sites:
        return texts
    texts.append(
        f"The map is of {counted(survey.validation_edits, 'validation edit')} of "
        f"{listed(map(braced, survey.edited))}. {share(survey.flipped)} of them change the "
        f"likeliest {'answer' if result.answers else 'token'}. A cell's number rests on one slot's "
        f"edits, and on only the {result.settings.first_look} strongest where those showed little."
    )
    weak = [braced(slot) for slot in survey.moved if slot not in survey.edited]
    if weak:
        texts.append(
            f"Edits of {listed(weak)} were left out, as they move the prediction under "
            f"{result.settings.weak_slot:.0%} as much as the strongest slot's. Formulas may still "
            "use those words."
        )
    return texts


def _on_fits(result: MapResult) -> list[str]:
    settings = result.settings
    coverage = result.coverage
    if not coverage.fitted_prompts:
        return []
    texts = [
        f"Formulas were fitted to the states of {counted(coverage.fitted_prompts, 'prompt')}. Each "
        f"has at most {settings.most_terms} terms, and a term at most {settings.most_groups} "
        "groups. At an early position, a test prompt often begins like a fitted one, and so has "
        "its state."
    ]
    if result.survey.validation_edits > settings.search_edits:
        texts.append(f"Each was chosen on at most {settings.search_edits} of the validation edits.")
    if coverage.unfitted:
        counts = (f"{counted(n, 'word')} of {braced(s)}" for s, n in coverage.unfitted.items())
        texts.append(
            f"The fitted prompts lack {listed(counts)}. Steering with a word that the fit has not "
            "seen needs the model."
        )
    return texts


def _on_heads(result: MapResult) -> list[str]:
    settings = result.settings
    rise = f"rises by {settings.used_site:.0%} after the embeddings"
    if not result.heads:
        return [f"No head was patched, as no effect {rise}."] if settings.heads else []
    positions = dict.fromkeys(place(head.site.position, result) for head in result.heads)
    only_screened = sum(
        not head.is_used and max(head.slot_edits.values(), default=0) <= settings.first_look
        for head in result.heads
    )
    return [
        f"Heads were patched only where a slot's effect {rise}: at {listed(positions)}. Each first "
        f"got the {settings.first_look} strongest edits of each slot, and the rest only if those "
        f"showed an effect of {settings.used_head / 2:.0%}. {only_screened} of {len(result.heads)} "
        f"got no more. A head gets a formula from {settings.used_head:.0%}, with either sign."
    ]
