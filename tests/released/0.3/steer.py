"""Records what a release gives for each site of its maps that has a formula, as `steered.json`."""

import json

from rolerules import Layers

EDITS = {  # A prompt, its edits, and last an edit to a word that no fit has seen.
    "template": (
        "cat and dog saw cat :",
        ["hens and dog saw hens :", "cat and fox saw cat :", "cat and dog saw dog :"],
        "owl and dog saw owl :",
    ),
    "pairs": ("the cat saw the", ["the dog saw the", "the fox saw the"], "the owl saw the"),
    "chat": ("the cat saw", ["the hens saw", "the fox saw"], "the owl saw"),
    "grammar": (
        "the cat saw big dog and fox",
        ["the hens saw big dog and fox", "the cat saw big hens and fox", "the cat saw big dog and hens"],
        None,
    ),
}


def observed(site, prompt, edits, new):
    """The new word comes last, since measuring it adds to the vectors."""
    seen = {
        "equation": site.equation,
        "latex": site.latex(),
        "sympy": str(site.sympy()) if site.products else None,
        "products": [[each.tolist() for each in (p.f, p.r, p.w)] for p in site.products],
        "vectors": [[[*key, each.tolist()] for key, each in term.items()] for term in site.vectors],
        "bias": site.bias.tolist(),
        "change": site.change([prompt] * len(edits), edits).tolist(),
    }
    if new:
        seen["new word"] = site.change([prompt], [new]).tolist()
    return seen


def places(layers):
    """The arguments of `site`, for each one that has a formula."""
    sites = [(s.layer, s.position, None) for s in layers.sites if s.formula]
    return sites + [(h.block, h.position, h.head) for h in layers.heads if h.formula]


def steered(folder, network):
    layers = Layers(folder, network=network)
    return {str(place): observed(layers.site(*place), *EDITS[folder]) for place in places(layers)}


if __name__ == "__main__":
    text = json.dumps({folder: steered(folder, "model") for folder in EDITS})
    print(json.dumps(json.loads(text, parse_float=lambda number: round(float(number), 5))))
