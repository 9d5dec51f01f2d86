"""The sentences around a map: what the model predicts, how to read it, and what was measured."""

from collections.abc import Sequence

from ...support.wording import counted, listed, probability, quoted, visible
from ..claims.words import MEANINGS, place, share
from ..formats.layers import StoredClaim
from ..prompts.prompt import DECODER, braced
from ..results import Chances, Example, MapResult, Predictions, Survey
from .picture import NOT_MEASURED, ONLY_WEAK, grid

_TOKENS = 3  # How many of the likeliest tokens a sentence names.


def marked_tokens(example: Example) -> list[tuple[str, str]]:
    """List the example's tokens, each with the names of the positions that are read there."""
    marked = []
    for number, token in enumerate(example.tokens):
        names = (visible(name) for name, read_at in example.places.items() if read_at == number)
        marked.append((visible(token.replace("\\", "\\\\")), ", ".join(names)))
    return marked


def prediction_sentences(survey: Survey) -> list[str]:
    """Say what comes after a prompt, and after its edit."""
    predicted = survey.example.predictions
    tokens = predicted.top_tokens or predicted.chances
    openings = (
        f"The likeliest {survey.predicts} are",
        f"For the edited prompt {quoted(predicted.edited)}, they are",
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


def chance_sections(predicted: Predictions, survey: Survey) -> list[tuple[str, list[list[str]]]]:
    """Make the rows of a table of predictions, under headings that say what each per cent is of."""

    def rows(chances: Chances) -> list[list[str]]:
        return [[quoted(name), *map(probability, by_case)] for name, by_case in chances]

    if not predicted.answers_share:
        return [(f"Of all {survey.predicts}", rows(predicted.chances))]
    together = ["The answers together", *map(probability, predicted.answers_share)]
    return [
        (f"Of all {survey.predicts}", [*rows(predicted.top_tokens), together]),
        ("Of the answers' total", rows(predicted.chances)),
    ]


def how_to_read(result: MapResult) -> str:
    numbers = {cell.number for cells in grid(result).values() for cell in cells}
    signs = {
        ONLY_WEAK: f" A {ONLY_WEAK} marks where only weak kinds pass.",
        NOT_MEASURED: f" An {NOT_MEASURED} was not measured, as too few edits have the position.",
    }
    return (
        "Each cell is a site: the state of one position at one layer. Its number is the per cent "
        "of an edit's effect on the prediction that passes through it, for the kind of edit whose "
        f"effect passes most. The model uses the site from {result.settings.used_site:.0%}, or if "
        "patching it disturbs the prediction in any direction. A letter then names its formula. A "
        f"? marks one that recovers under {result.settings.good:.0%}, fails a kind of edit, or "
        "could not be tested." + "".join(text for sign, text in signs.items() if sign in numbers)
    )


def claim_figure(claim: StoredClaim) -> str:
    """Give the figure that a claim rests on."""
    if not claim.is_share:
        return ""
    return f"({claim.measures} {share(claim.value)} [{share(claim.low)}, {share(claim.high)}])"


def how_to_read_claims(claims: Sequence[StoredClaim]) -> str:
    measured = {claim.measures for claim in claims if claim.is_share}
    if not measured:
        return ""
    opening = (
        "Each claim passed a test at the unfavourable end of its 95% interval. A claim about "
        "several sites has the figure of the worst. What is not said may still be so."
    )
    return " ".join([opening, *(MEANINGS[name] for name in MEANINGS if name in measured)])


def notes(result: MapResult) -> list[str]:
    """Say what was measured, and what was left out."""
    legend = [result.legend] if result.legend else []
    return legend + _on_model(result) + _on_edits(result) + _on_fits(result) + _on_parts(result)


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
        f"The positions {quoted(name)} and {quoted(other)} end at one token, so they share a row."
        for name, other in survey.same_token.items()
        if name in survey.slots
    ]
    if not result.sites:
        return texts
    texts.append(
        f"The map is of {counted(survey.validation_edits, 'validation edit')}. Of those that are "
        f"not weak, {share(survey.flipped)} change the likeliest "
        f"{'answer' if result.answers else 'token'}. A cell's number rests on one kind's edits, "
        f"and on as few as the {result.settings.first_look} strongest where those settle it."
    )
    spans = dict.fromkeys(quoted(site.site.position) for site in result.sites if site.last_token)
    if spans:
        texts.append(
            f"At {listed(spans)}, all the tokens of a slot are patched together, but a formula is "
            "of the last of them alone."
        )
    if survey.retokenised:
        texts.append(
            f"The word in {listed(map(braced, survey.retokenised))} is tokenised differently "
            "between templates, so the template is not tried as a role there."
        )
    return texts


def _on_fits(result: MapResult) -> list[str]:
    settings = result.settings
    coverage = result.coverage
    if not coverage.fitted_prompts:
        return []
    texts = [
        f"Formulas were fitted to the states of {counted(coverage.fitted_prompts, 'prompt')}. At "
        "an early position, a test prompt often begins like a fitted one, and so has its state."
    ]
    texts += [
        f"Trials cannot tell the word in {braced(slot)} from {visible(name)}, since each word has "
        "a value of its own."
        for name, slot in result.survey.renamings.items()
    ]
    if result.located:  # An old map's test edits were not chosen in this way.
        both = coverage.test_edits - coverage.test_edits_fitted
        texts.append(
            f"Each formula was grown in up to {settings.most_steps} steps, with offsets up to "
            f"{settings.reach}, up to {settings.most_groups} groups, and factors of up to "
            f"{settings.most_roles} values. They were tested on "
            f"{counted(coverage.test_edits, 'edit')}. In each, one prompt was "
            f"not fitted, and in {both} neither was. A claim needs {settings.first_edits} edits."
        )
    if result.survey.validation_edits > settings.search_edits:
        texts.append(f"Each was chosen on at most {settings.search_edits} of the validation edits.")
    if coverage.unfitted:
        counts = (f"{counted(n, 'word')} of {braced(s)}" for s, n in coverage.unfitted.items())
        texts.append(
            f"The fitted prompts lack {listed(counts)}. Steering with a word that the fit has not "
            "seen needs the model."
        )
    return texts


def _on_parts(result: MapResult) -> list[str]:
    settings = result.settings
    if not result.parts:
        return ["No part was patched, as none writes to a used site."] if settings.kinds else []
    positions = dict.fromkeys(place(part.site.position, result) for part in result.parts)
    only_screened = sum(
        not part.is_used and part.effect.edits <= settings.first_look for part in result.parts
    )
    return [
        f"Parts were patched where they write to a used site: at {listed(positions)}. Each first "
        f"got the {settings.first_look} strongest edits of each kind, and more only if those "
        f"showed an effect of {settings.used_part / 2:.0%}. {only_screened} of {len(result.parts)} "
        f"got no more. A part gets a formula from {settings.used_part:.0%}, with either sign."
        + (" The decoder's parts were not patched." if result.survey.read_at == DECODER else "")
    ]
