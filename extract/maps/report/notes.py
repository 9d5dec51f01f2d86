"""The sentences around a map: what the model predicts, how to read it, and its caveats."""

from ...support.wording import counted, listed, probability, quoted, visible
from ..claims.words import NO_TEST_EDITS, share
from ..formats.layers import StoredClaim
from ..prompts.prompt import braced
from ..results import Chances, MapResult, Predictions, Survey
from .picture import NOT_MEASURED, ONLY_WEAK, grid, is_unsure

_TOKENS = 3  # How many of the likeliest tokens a sentence names.
_ANSWERS = 4  # Likewise, of the listed answers.
_RECOVERED = (
    "A formula predicts one site's state, and the program predicts the answer. Either recovers "
    "100% if it changes the prediction just as a real patch does, and 0% if it is no closer to "
    "that than no patch."
)


def marked_tokens(survey: Survey) -> list[tuple[str, str]]:
    """List the example's tokens, each with the positions and slots that are read there."""
    places = survey.example.places
    rows = {slot: row for slot, row in survey.same_token.items() if slot in survey.slots}
    rows |= {position: position for position in places}
    marked = []
    for number, token in enumerate(survey.example.tokens):
        names = [visible(name) for name, row in rows.items() if places.get(row) == number]
        names += [
            f"{visible(slot)}…"
            for slot, start in survey.example.starts.items()
            if start <= number < places.get(rows.get(slot, slot), 0)
        ]
        marked.append((visible(token.replace("\\", "\\\\")), ", ".join(names)))
    return marked


def prediction_sentences(survey: Survey) -> list[str]:
    """Say what the model predicts for a prompt, and then for its edit."""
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
            sentences[-1] += (
                f" The answers have {probability(predicted.answers_share[case])} together, and "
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
    together = ["All answers", *map(probability, predicted.answers_share)]
    return [
        (f"Of all {survey.predicts}", [*rows(predicted.top_tokens), together]),
        ("Of the answers' total", rows(predicted.chances)),
    ]


def how_to_read(result: MapResult) -> str:
    numbers = {cell.number for cells in grid(result).values() for cell in cells}
    signs = {
        ONLY_WEAK: f" A {ONLY_WEAK} marks where only weak edits pass.",
        NOT_MEASURED: f" An {NOT_MEASURED} was not measured, as too few edits have the position.",
    }
    text = (
        "Each cell is a site: one position's state at one layer. It was patched with its state in "
        "an edited prompt, and its number is the per cent of that edit's effect that passed, "
        "which is over 100 if the patch overshoots."
    )
    if any(site.formula and not result.does_well(site) for site in result.sites):
        text += (
            f" A ? marks a formula that recovers under {result.settings.good:.0%}, fails a kind "
            "of edit, or could not be tested."
        )
    if any(is_unsure(result, result.as_drawn(site)) for site in result.sites):
        text += " A number in brackets may be noise: its interval reaches down to 0."
    return text + "".join(meaning for sign, meaning in signs.items() if sign in numbers)


def claim_figure(claim: StoredClaim) -> str:
    """Give the figure that a claim rests on."""
    if not claim.is_share:
        return ""
    return f"({claim.measures} {share(claim.value)} [{share(claim.low)}, {share(claim.high)}])"


def on_answers(result: MapResult) -> list[str]:
    """Say what the model's predictions are compared by."""
    texts = []
    if not (result.survey.conduct and result.survey.conduct.accuracy):
        texts.append("Not measured: no right answers were given with the prompts.")
    behaviour = result.behaviour
    if result.answers and behaviour and behaviour.answers_share is not None:
        some = [quoted(answer) for answer in result.answers[:_ANSWERS]]
        which = listed(some) if len(some) == len(result.answers) else ", ".join([*some, "…"])
        texts.append(
            f"All scores compare only the {len(result.answers):,} listed answers ({which}). They "
            f"have {probability(behaviour.answers_share)} of the probability, on average over "
            f"{counted(behaviour.prompts, 'prompt')}."
        )
    if behaviour and behaviour.cut_short:
        answer, beginning = next(iter(behaviour.cut_short.items()))
        texts.append(
            f"Of {counted(len(behaviour.cut_short), 'answer')}, only the beginning that tells it "
            f"from the others is scored. So {quoted(beginning + '…')} stands for {quoted(answer)}."
        )
    return [*texts, result.legend] if result.legend else texts


def caveats(result: MapResult, is_untested: bool) -> list[str]:
    """Say what the map's trials leave open. An old map's finding `is_untested`."""
    survey = result.survey
    edits = counted(survey.validation_edits, "validation edit")
    texts = [_RECOVERED] if result.coverage.fitted_prompts else []
    if result.program:
        texts.append("The program is tested as a whole: where it reads a variable is only a fit.")
    texts.append(f"The map rests on {edits} of these prompts. A site may hold more than is said.")
    if result.coverage.fitted_prompts and not result.coverage.test_edits:
        texts.append(NO_TEST_EDITS)
    if is_untested:
        texts.append("An earlier version made this map, and did not test its finding's sentences.")
    if result.settings.effects_only:
        texts.append("Only effects were measured: where an edit passes, and not what a site holds.")
    texts += [
        f"Trials cannot tell the word in {braced(slot)} from {visible(name)}, since each word has "
        "a value of its own."
        for name, slot in survey.renamings.items()
    ]
    if spans := dict.fromkeys(quoted(s.site.position) for s in result.sites if s.last_token):
        texts.append(
            f"At {listed(spans)}, all the tokens of a slot are patched together, but a formula is "
            "of the last of them alone."
        )
    if survey.retokenised:
        texts.append(
            f"The word in {listed(map(braced, survey.retokenised))} is tokenised differently "
            "between templates, so the template is not tried as a role there."
        )
    if unfitted := result.coverage.unfitted:
        counts = (f"{counted(n, 'word')} of {braced(slot)}" for slot, n in unfitted.items())
        texts.append(
            f"The fitted prompts lack {listed(counts)}. Steering with a word that the fit has not "
            "seen needs the model."
        )
    return texts
