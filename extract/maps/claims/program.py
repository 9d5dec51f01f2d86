"""Say how well the program predicts the model, and where it does not."""

from ...support.wording import counted, layer_ranges
from ..program_figures import BEHAVIOUR, NO_CHANGE, SHORT
from ..results import Claim, MapResult
from .words import LEAD, RECOVERED, claim, share, share_range


def program_claims(result: MapResult) -> list[Claim]:
    program = result.program
    if program is None or program.overall.recovered is None:
        return []
    unchanged = program.baselines[NO_CHANGE]
    good = result.settings.good
    by_layer = {layer: each.recovered for layer, each in program.by_layer.items() if each.recovered}
    poor = {layer: found for layer, found in by_layer.items() if found.high < good}
    low = [layer for layer, found in by_layer.items() if found.value < good and layer not in poor]
    text = (
        f"A program of {counted(len(program.rules), 'rule')} recovers {share(program.recovered)} "
        f"of what {counted(program.overall.trials, 'fresh interchange')} of real states do. It "
        f"gives the model's likeliest answer in {share(program.agreement)} of them, with a "
        f"similarity of {program.similarity:.2f}. Predicting no change gives "
        f"{share(unchanged.agreement.value)} and {unchanged.similarity.value:.2f}."
    )
    if low and not poor:
        text += f" It may recover under {good:.0%} at {layer_ranges(low)}."
    claims = [claim(text, RECOVERED, [program.overall.recovered])]
    if (short := program.baselines.get(SHORT)) and short.recovered:
        text = (
            "A long table is a list, and no explanation. Without any, and with its other rules "
            f"weighed anew, it recovers {share(short.recovered.value)}."
        )
        claims.append(claim(text, RECOVERED, [short.recovered]))
    if poor:
        text = (
            f"At {layer_ranges(list(poor))} the program falls short: it recovers "
            f"{share_range(found.value for found in poor.values())}, surely under {good:.0%}."
        )
        if low:
            text += f" It may do so at {layer_ranges(low)} too."
        claims.append(claim(text, RECOVERED, list(poor.values()), is_upper_bound=True))
    rival = program.baselines[BEHAVIOUR]
    if rival.recovered and rival.lead:
        is_less = rival.lead.low > result.settings.next_to_nothing
        verdict = "is less" if is_less else "may be about as much"
        text = (
            "Rules that are chosen from the model's unpatched answers alone recover "
            f"{share(rival.recovered.value)}, which {verdict}. "
            f"They give its likeliest answer in {share(rival.agreement.value)}, with a similarity "
            f"of {rival.similarity.value:.2f}."
        )
        claims.append(claim(text, LEAD, [rival.lead]))
    return claims
