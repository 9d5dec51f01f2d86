"""Try to refute a map's sentences, with plain hooks on the whole model and fresh edits.

Each check reads the sentence as printed. Its bounds are a little looser than the claim's, since it
has a sampling error of its own.
"""

import re
from functools import cache
from random import Random

import numpy as np
import torch

from rolerules.maps.patching.language_model import PromptedModel
from rolerules.maps.prompts.edits import draw_edits
from rolerules.maps.settings import MapSettings
from rolerules.networks.pretrained.stream import Stream

SLOT = re.compile(r"\{([^{}]+)\}")


def divergence(one, other):
    return ((one.exp() - other.exp()) * (one - other)).sum(1).numpy()


def layers_in(text):
    ranges = re.findall(r"(\d+)(?: to (\d+))?", re.search(r"layers? ([\d, ]|to|and)+", text)[0])
    return [n for first, last in ranges for n in range(int(first), int(last or first) + 1)]


class Refuter:
    """`verdict` gives True or False for a claim, or None if plain hooks cannot tell."""

    def __init__(self, found, model, tokenizer, task, count=24):
        self.found, self.model, self.task = found, model, task
        self.survey = found.result.survey
        self.prompted = PromptedModel(model, tokenizer, task, found.origin.contexts, None)
        self.blocks = Stream(model).blocks
        drawn = draw_edits(task, count, MapSettings(seed=found.result.settings.seed + 1000))
        self.edits = [e for kind in self.survey.kinds for e in drawn["validation"][kind]]
        self.kinds = np.array([edit.kind for edit in self.edits])
        self.read = cache(self._read)
        self.real = cache(self._real)
        self.before, self.after = (
            torch.stack([self.read(edit.pair[side])[0] for edit in self.edits]) for side in (0, 1)
        )

    @torch.no_grad()
    def run(self, ids, visit):
        """Give the answers' log-probabilities. `visit(layer, stream)` may change the stream."""

        def after(layer):
            def hook(block, arguments, out):
                visit(layer, out if torch.is_tensor(out) else out[0])

            return hook

        hooks = [self.blocks[0].register_forward_pre_hook(lambda _, given: visit(0, given[0]))]
        hooks += [b.register_forward_hook(after(n + 1)) for n, b in enumerate(self.blocks)]
        logits = self.model(torch.tensor(ids)).logits[:, -1]
        for hook in hooks:
            hook.remove()
        return logits[:, self.prompted.answers.first_tokens or slice(None)].log_softmax(1)

    def _read(self, prompt):
        streams = []
        [scores] = self.run([self.prompted.ids(prompt)], lambda _, s: streams.append(s[0].clone()))
        return scores, streams

    def change(self, pair, layer, position, tokens=1):
        """The real change at a position's last few tokens."""
        one, other = (self.read(p)[1][layer][: self.prompted.places(p)[position] + 1] for p in pair)
        return other[-tokens:] - one[-tokens:]

    def patched(self, prompts, layer, changes):
        """`changes` has, for each prompt, what to add at the last tokens of some positions."""
        scores = {}
        for length in {len(self.prompted.ids(prompt)) for prompt in prompts}:
            rows = [n for n, p in enumerate(prompts) if len(self.prompted.ids(p)) == length]

            def visit(at, stream, rows=rows):
                for row, n in enumerate(rows if at == layer else ()):
                    for position, change in changes[n].items():
                        stop = self.prompted.places(prompts[n])[position] + 1
                        stream[row, stop - len(change) : stop] += change

            found = self.run([self.prompted.ids(prompts[n]) for n in rows], visit)
            scores.update(zip(rows, found, strict=True))
        return torch.stack([scores[n] for n in range(len(prompts))])

    def _real(self, layer, positions, whole=False):
        def tokens(edit, position):
            return min(len(self.prompted.spans(p)[position]) for p in edit.pair) if whole else 1

        changes = [
            {
                p: self.change(e.pair, layer, p, tokens(e, p))
                for p in positions
                if all(p in self.prompted.spans(prompt) for prompt in e.pair)
            }
            for e in self.edits
        ]
        return self.patched([edit.prompt for edit in self.edits], layer, changes)

    def effect(self, kind, layer, positions):
        rows = self.kinds == kind
        gained = self.real(layer, tuple(positions), whole=True) - self.before
        toward = ((self.after.exp() - self.before.exp()) * gained).sum(1).numpy()
        return toward[rows].sum() / divergence(self.before, self.after)[rows].sum()

    def moved(self, site):
        return divergence(self.before, self.real(site[0], site[1:]))

    def recovered(self, site, rows=slice(None)):
        pairs = [edit.pair for edit in self.edits]
        changes = self.found.site(*site).fit.change(pairs)
        each = [{site[1]: torch.tensor(change)[None]} for change in changes]
        own = self.patched([prompt for prompt, _ in pairs], site[0], each)
        missed = divergence(own, self.real(site[0], site[1:]))
        return 1 - missed[rows].sum() / self.moved(site)[rows].sum()

    def changed(self, edit, position):
        """The slots up to a position whose words an edit changes."""
        seen = [part.slot for part in edit.prompt.slots_up_to(position)]
        return {slot for slot in seen if edit.prompt.words[slot] != edit.edited.words[slot]}

    def is_felt(self, site, rows):
        moved = self.moved(site)
        most = max(moved[self.kinds == kind].mean() for kind in set(self.kinds))
        return bool(np.any(rows)) and moved[rows].mean() > 0.005 * most

    def holds_word(self, site, slot):
        changed = [self.changed(edit, site[1]) for edit in self.edits]
        rows = np.array([slots == {slot} for slots in changed])
        if slot in self.task.slots and self.task.slots[slot].is_copy:
            # A change of its source is felt wherever anything was looked up by it.
            follows = [e.prompt.origin[slot] == e.edited.origin[slot] for e in self.edits]
            rows = np.array([slot in slots for slots in changed]) & follows
        return self.is_felt(site, rows if rows.any() else [slot in slots for slots in changed])

    def is_bound(self, site, slots, what):
        """Bound words' changes of state do not carry over to a prompt in which roles differ."""
        role = SLOT.search(what)
        others = [role[1]] if role else ["(template)"] if "template" in what else self.task.lists
        makers = [kind.make for kind in self.task.kinds if kind.name in others]
        random, rows, changes = Random(0), [], []
        for n, edit in enumerate(self.edits):
            other = random.choice(makers)(edit.prompt, random)
            if (
                edit.kind in slots
                and other
                and other.origin[edit.kind] == edit.prompt.origin[edit.kind]
            ):
                chosen = {**other.origin, edit.kind: edit.edited.origin[edit.kind]}
                pair = other, self.task._prompt(other.layout, chosen)
                rows.append(n)
                changes.append({site[1]: self.change(pair, *site)})
        own = self.patched([self.edits[n].prompt for n in rows], site[0], changes)
        missed = divergence(own, self.real(site[0], site[1:])[rows])
        return missed.sum() > 0.02 * self.moved(site)[rows].sum()

    def picked(self, what, prompt):
        """The word that a sentence picks out by a rule, worked out from its English alone."""
        slots, _, rule = what.partition(" that ")
        words = [prompt.words[slot] for slot in SLOT.findall(slots)]
        every = list(prompt.words.values())
        if rule.startswith("has appeared more than once"):
            return sorted(w for w in words if every.count(w) > 1)
        if times := re.match(r"has appeared (once|twice)", rule):
            return sorted(w for w in words if every.count(w) == 1 + (times[1] == "twice"))
        copy = SLOT.search(rule)[1]
        [kind] = {part.kind for part in prompt.parts if part.slot == copy}
        index = [p.text for p in prompt.parts if p.slot and p.kind == kind].index(
            prompt.words[copy]
        )
        if step := re.match(r"comes (?:right|(\d+) places) (after|before)", rule):
            index += int(step[1] or 1) * (1 if step[2] == "after" else -1)
        return words[index : index + 1] if index >= 0 else []

    def picks(self, site, what):
        """Edits that change the picked word do more there than those that change another word."""
        rows = np.array(
            [self.picked(what, e.prompt) != self.picked(what, e.edited) for e in self.edits]
        )
        slots = SLOT.findall(what.partition(" that ")[0])
        alone = np.array([edit.kind in slots for edit in self.edits])
        if what.startswith("mainly"):
            return self.moved(site)[rows].sum() > 0.5 * self.moved(site).sum()
        return self.is_felt(site, rows & alone)

    def is_main(self, site):
        """The edits that change its first term do most of what happens there."""
        term = self.found.site(*site).result.terms[0]
        held = [[sorted(map(str, term.bindings(p, site[1]))) for p in e.pair] for e in self.edits]
        rows = [one != other for one, other in held]
        return self.moved(site)[rows].sum() > 0.5 * self.moved(site).sum()

    def holds(self, site, what):
        if re.match(r"(mainly )?(the group of )?(the|any) word in [^.]*? or \{[^}]*\} that ", what):
            return self.picks(site, what)
        if what.startswith("mainly"):
            return self.is_main(site)
        if before := re.search(r"before it: (.*)", what):
            index = self.survey.positions.index(site[1])
            earlier = [s for s in SLOT.findall(before[1]) if self.survey.positions.index(s) < index]
            return self.holds_word(site, earlier[-1])
        what = what.replace("its own word", f"the word in {{{site[1]}}}")
        what = what.replace("slot it repeats", f"slot {{{site[1]}}} repeats")
        if binding := re.search("bound to|stored in one way", what):
            words, _, role = what.partition(binding[0])
            slots = SLOT.findall(words)
            are_held = all(self.holds_word(site, slot) for slot in slots)
            return are_held and self.is_bound(site, slots, role)
        if "nothing else" in what:
            slots, is_set = SLOT.findall(what), "in no order" in what

            def words(prompt):
                texts = [prompt.words[slot] for slot in slots]
                return sorted(texts) if is_set else texts

            rows = [words(edit.prompt) == words(edit.edited) for edit in self.edits]
            is_quiet = self.moved(site)[rows].sum() < 0.02 * self.moved(site).sum()
            return is_quiet and all(self.holds_word(site, slot) for slot in slots)
        for part in what.split(", and "):
            if "which template" in part:
                is_true = self.is_felt(site, self.kinds == "(template)")
            elif "which slot" in part:
                [copy] = SLOT.findall(part)
                rows = [
                    e.prompt.origin[copy] != e.edited.origin[copy] and e.kind != copy
                    for e in self.edits
                ]
                is_true = self.is_felt(site, rows)
            else:
                is_true = all(self.holds_word(site, slot) for slot in SLOT.findall(part))
            if not is_true:
                return False
        return True

    def kind_of(self, text):
        kinds = self.survey.kinds
        named = [name for name in kinds if kinds[name].noun in text.replace("The t", "the t")]
        return max(named, key=lambda name: len(kinds[name].noun))

    def arrives(self, text, position):
        clauses = re.findall(r"(.+?) (at|by|between) layers? (\d+)(?: and (\d+))?[;,.]", text)
        for nouns, how, first, last in clauses:
            nouns = nouns.partition(" reach")[0]
            for kind in SLOT.findall(nouns) + ["(template)"] * ("he template" in nouns):
                if self.effect(kind, int(last or first), [position]) < 0.15:
                    return False
                if how != "by" and self.effect(kind, int(first) - 1, [position]) > 0.25:
                    return False
        return bool(clauses)

    def located(self, layer, kind):
        [joint] = [joint for joint in self.found.located if joint.layer == layer]
        return self.effect(kind, layer, joint.positions)

    def explained(self, site):
        moved = self.moved(site)
        sizes = {kind: moved[self.kinds == kind].mean() for kind in set(self.kinds)}
        kinds = [kind for kind in sizes if sizes[kind] > 0.15 * max(sizes.values())]
        by_kind = (self.recovered(site, self.kinds == kind) for kind in kinds)
        return self.recovered(site) > 0.75 and all(share > 0.45 for share in by_kind)

    def behaves(self, claim):
        random = Random(1)
        prompts = [self.task.draw(random, "test") for _ in range(150)]
        answers = self.prompted.answers
        given = [answers.name(int(self.read(prompt)[0].argmax())) for prompt in prompts]
        slot = SLOT.search(claim.text)
        hits = [
            answer in self.task.correct_answers(prompt)
            if claim.measures == "accuracy"
            else answer.strip() == prompt.words[slot[1]]
            if slot
            else f'"{answer}"' in claim.text
            for prompt, answer in zip(prompts, given, strict=True)
        ]
        return claim.low - 0.08 <= np.mean(hits) <= claim.high + 0.08

    def predicts(self, claim):
        """Patch each used site of each layer alone. The claim's own trials are partly harder."""
        program, missed, moved = self.found.program, 0, 0
        is_poor = "program falls short" in claim.text
        if not self.task.answers:
            return None

        def logs(edit, patches):
            return np.log(list(program.predict(edit.prompt.text, patches).values()))

        for joint in self.found.located:
            for position in joint.positions:
                if not is_poor or joint.layer in layers_in(claim.text.partition(":")[0]):
                    real = self.real(joint.layer, (position,), whole=True)
                    site = joint.layer, position
                    shifts = [logs(e, {site: e.edited.text}) - logs(e, {}) for e in self.edits]
                    own = (self.before + torch.tensor(np.array(shifts))).log_softmax(1)
                    missed += divergence(own, real).sum()
                    moved += divergence(self.before, real).sum()
        return 1 - missed / moved < 0.9 if is_poor else 1 - missed / moved > claim.low - 0.1

    def verdict(self, claim):
        text = claim.text
        named = (re.fullmatch(r"layer (\d+), (.*)", site) for site in claim.sites)
        sites = [(int(site[1]), site[2]) for site in named if site]
        if claim.measures in ("accuracy", "share"):
            return self.behaves(claim)
        if "A program of" in text or "program falls short" in text:
            return self.predicts(claim)
        if "as a number" in text:
            return None
        if " reach" in text:
            return self.arrives(text, sites[0][1])
        if "together carry the order" in text:
            kind, positions = self.kind_of(text.partition("carry")[2]), {p for _, p in sites}
            return all(self.effect(kind, n, sorted(positions)) > 0.15 for n in layers_in(text))
        if " holds " in text:
            assert layers_in(text) == sorted({layer for layer, _ in sites})
            what = text.partition(" holds ")[2]
            if what == "mainly that.":
                before = self.found.claims[self.found.claims.index(claim) - 1]
                what = "mainly " + before.text.partition(" holds ")[2]
            return all(self.holds(site, what) for site in sites)
        if claim.measures == "median recovered":
            return claim.low - 0.05 < np.median([*map(self.recovered, sites)]) < claim.high + 0.05
        if "formulas surely explain" in text:
            return all(map(self.explained, sites))
        if "No formula was" in text:
            return all(self.recovered(site) < 0.85 for site in sites)
        if "formulas miss most" in text:
            rows = self.kinds == self.kind_of(text.partition(" does,")[0])
            return all(self.recovered(site, rows) < 0.55 for site in sites)
        if "together carry over" in text:
            layers = [joint.layer for joint in self.found.located]
            return all(self.located(n, k) > 0.75 for n in layers for k in self.survey.strong_kinds)
        if "not located" in text:
            return all(self.located(n, self.kind_of(text)) < 0.85 for n in layers_in(text))
        if "only the word in" in text:
            slot = SLOT.search(text.partition("only the word in")[2])[1]
            rows = [edit.prompt.words[slot] == edit.edited.words[slot] for edit in self.edits]
            return all(self.moved(s)[rows].sum() < 0.1 * self.moved(s).sum() for s in sites)
        return None
