"""Say how well the program predicts the model, and where it does not."""

from ...support.wording import counted, layer_ranges
from ..program_figures import BEHAVIOUR, NO_CHANGE, SHORT
from ..results import Claim, MapResult
from .words import GAIN, RECOVERED, claim, share


def program_claims(result: MapResult) -> list[Claim]:
    program = result.program
    if program is None or program.overall.recovered is None:
        return []
    unchanged = program.baselines[NO_CHANGE]
    text = (
        f"A program of {counted(len(program.rules), 'rule')} predicts "
        f"{counted(program.overall.trials, 'fresh interchange')} of real states with a similarity "
        f"of {program.similarity:.2f}, against {unchanged.similarity.value:.2f} for no change. "
        f"It recovers {share(program.recovered)} of what they do."
    )
    claims = [claim(text, RECOVERED, [program.overall.recovered])]
    if (short := program.baselines.get(SHORT)) and short.recovered:
        text = (
            "It has a long table, which explains nothing. Without such tables, and with its other "
            f"rules weighed anew, it recovers {share(short.recovered.value)}."
        )
        claims.append(claim(text, RECOVERED, [short.recovered]))
    good = result.settings.good
    by_layer = {layer: each.recovered for layer, each in program.by_layer.items()}
    if poor := {n: found for n, found in by_layer.items() if found and found.high < good}:
        text = (
            f"At {layer_ranges(list(poor))} the program falls short: it recovers under {good:.0%}"
        )
        text += f", and as little as {share(min(found.value for found in poor.values()))}."
        low = [n for n, found in by_layer.items() if found and found.value < good and n not in poor]
        if low:
            text += f" It may do so at {layer_ranges(low)} too."
        claims.append(claim(text, RECOVERED, list(poor.values()), is_upper_bound=True))
    rival = program.baselines[BEHAVIOUR]
    if rival.recovered and rival.lead and rival.lead.low > result.settings.next_to_nothing:
        text = (
            "Rules that are fitted to the model's behaviour alone recover less: "
            f"{share(rival.recovered.value)}."
        )
        claims.append(claim(text, GAIN, [rival.lead]))
    return claims
