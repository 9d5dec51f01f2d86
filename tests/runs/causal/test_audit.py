import json
import shlex
import zlib
from dataclasses import replace

import numpy as np
import planted
import pytest
import torch
from common import CODE, PLANTED

import rolerules
from rolerules.networks.small.gru import EncoderDecoder
from rolerules.runs.causal.audit import audit_scheme
from rolerules.runs.causal.results import CONTROLS
from rolerules.runs.causal.slices import weakest as weakest_of
from rolerules.runs.causal.systematicity import ADDITIVE, BINDING, LOOKUP, PREDICTED
from rolerules.runs.causal.verdict import judge
from rolerules.runs.report.terminal import audit_text
from rolerules.runs.schemes.reading import parse_rules
from rolerules.runs.schemes.scheme import scheme_of
from rolerules.stats.intervals import score
from rolerules.support.progress import Progress
from rolerules.support.wording import percent


def audit(study, scheme=planted.RULES, **options):
    scheme = parse_rules(scheme, task=study.data.task) if isinstance(scheme, str) else scheme
    return audit_scheme(
        study, scheme, name="rules", replay=["replay"], progress=Progress(), **options
    )


@pytest.fixture(scope="module")
def study(study_of):
    return study_of(planted.Planted())


@pytest.fixture(scope="module")
def supported(study):
    return audit(study, exhaustive=True)


def test_planted_network_is_supported(supported, study):
    assert supported.verdict == "supported"
    assert list(supported.surgery) == list("1234567")
    assert supported.passes(0.99) and not supported.suspects

    def swaps(inputs):
        return sum(4 if word in planted.NOUNS else 1 for words in inputs for word in words)

    assert supported.swaps[0].score.count == swaps(study.data.splits.test.inputs)
    assert supported.whole_language.score.count == swaps(planted.language())


def test_every_figure_has_every_control_and_the_controls_fail(supported):
    assert len(supported.structural) == 4
    for figure in supported.figures:
        assert tuple(figure.controls) == CONTROLS
        assert figure.score.value > 0.95 and figure.controls["true encoding"].value == 1
        assert figure.controls["no edit"].value < 0.05
        assert figure.controls["random vector"].value < 0.1
        assert figure.controls["wrong role"].value < 0.6
        assert figure.controls["random rules"].value < 0.8


def test_validation_edits_never_lead_to_a_test_input(study, supported):
    test, train = set(study.data.splits.test.inputs), set(study.data.splits.train.inputs)
    for swaps in (1, 5):
        targets = study.validation_suite.swaps(swaps).edited.inputs
        assert targets and not test.intersection(targets)
    targets = study.test_suite.swaps(1).edited.inputs
    assert supported.swaps[0].outside_training.count == sum(words not in train for words in targets)


def test_removing_a_rule_costs_what_it_did(study):
    lines = planted.RULES.splitlines()
    idle, lone = "role link if class = LINK", "role other if LINK = none"
    effects = audit(
        study, "\n".join([lines[0], idle, lone, *lines[1:4], "role high otherwise"])
    ).by_rule
    assert abs(effects[0].r2_loss) < 1e-3
    assert all(effect.r2_loss > 0.02 and effect.surgery_loss > 0.02 for effect in effects[2:5])


def test_withheld_pairs_need_binding(supported):
    found = {encoder.encoder: encoder for encoder in supported.systematicity.encoders}
    assert len(supported.systematicity.withheld) == 3
    assert found[BINDING].substitution.value > 0.9 and found[BINDING].surgery.value > 0.9
    assert found[LOOKUP].substitution.value < 0.7 < found[PREDICTED].substitution.value
    assert found[ADDITIVE].substitution.value < 0.5


def test_shuffled_encodings_are_not_supported(study_of):
    def shuffle(corpus):
        return replace(corpus, encodings=np.random.default_rng(0).permutation(corpus.encodings))

    assert audit(study_of(planted.Planted(), shuffle)).verdict == "not supported"


def test_random_roles_are_not_supported(study):
    def roles(words):
        return np.random.default_rng(zlib.crc32(" ".join(words).encode())).integers(
            5, size=len(words)
        )

    assert audit(study, scheme_of(roles)).verdict == "not supported"


def test_half_right_roles_are_partly_supported(study):
    found = audit(study, planted.RULES.replace("role low", "role top"))
    assert found.verdict == "partly supported"


def test_untrained_network_is_not_supported_though_it_is_fitted_well(study_of):
    torch.manual_seed(0)
    untrained = EncoderDecoder(planted.WORDS, planted.WORDS, width=30, max_steps=8).eval()
    found = audit(study_of(untrained), "rolerules 1\nrole {position_from_end} otherwise")
    assert found.r2 > 0.85
    assert found.verdict == "not supported" and "cannot do the task" in found.reasons[0]


def test_decoder_that_reads_its_inputs_is_caught(study_of):
    found = audit(study_of(planted.Cheating()))
    assert found.lowest_surgery == 1
    assert found.verdict == "not supported" and "does not rely on the encoding" in found.reasons[0]
    assert not found.passes(0.5)


def test_corrupted_rule_is_traced(study):
    wrong = 'role top if phrase.word_after = "under" and position = 1'
    corrupted = planted.RULES.replace("role low", f"{wrong}\nrole low")
    found = audit(study, corrupted)
    assert not found.passes(0.99)
    assert found.suspects[0] == 3
    assert found.by_rule[2].surgery_loss < 0  # Removing it helps.
    by_role = {part.name: part.score for part in found.by_role}
    assert by_role["top"].value < by_role["bottom"].value == 1


def test_edits_that_change_nothing_are_counted_apart(study_of):
    class ColourBlind(planted.Planted):
        def decode(self, encodings, inputs):
            return [
                [w for w in row if w not in planted.COLOURS]
                for row in super().decode(encodings, inputs)
            ]

    study = study_of(ColourBlind(), lambda corpus: replace(corpus, outputs=None))
    found = audit(
        replace(study, data=replace(study.data, task=replace(study.data.task, interpreter=None)))
    )
    colours = sum(
        word in planted.COLOURS for words in study.data.splits.test.inputs for word in words
    )
    assert found.swaps[0].unchanged.count == colours
    assert found.measure == "agreement" and found.swaps[0].accuracy is None
    assert "COLOUR" not in [part.name for part in found.by_class]


def test_the_kind_of_input_that_fails_is_named(study, supported):
    def roles(words):
        return planted.roles(words) if len(words) != 4 else ["top"] * 4

    found = audit(study, scheme_of(roles))
    weakest, lone = found.weakest_slice, found.by_input[-2]
    assert weakest.score < found.swaps[0].score.low and weakest.ceiling == 1
    assert weakest.is_clear and weakest.name == "inputs of 4 words"
    assert lone.name == "inputs with 1 phrase" and lone.further
    assert weakest.score <= min(part.swaps.value for part in found.by_input if part.swaps)
    assert weakest.low <= weakest.score <= weakest.high
    assert f"It does worst on {weakest.name}" in str(found)
    assert found.verdict == "partly supported" and f"on {weakest.name} (" in found.reasons[1]
    short = next(part for part in found.by_input if part.name == "inputs of 3 words")
    assert short.further > 0
    assert not supported.weakest_slice.is_clear and "withheld from the fit" in str(supported)


def test_a_bag_of_words_is_no_role_structure(study_of, toy):
    class Bag:
        def encode(self, inputs):
            return np.array([[words.count(w) for w in planted.WORDS] for words in inputs], float)

        def decode(self, encodings, inputs):
            return [
                np.repeat(planted.WORDS, row.round().clip(0, 7).astype(int)) for row in encodings
            ]

    study = study_of(Bag(), lambda corpus: replace(corpus, outputs=None))
    study = replace(study, data=replace(study.data, task=replace(toy, interpreter=None)))
    for rules in ("rolerules 1\nrole a otherwise", planted.RULES):
        found = audit(study, rules)
        assert found.verdict == "no role structure beyond a bag of words"
        assert found.weakest_slice and "does worst" not in str(found)


def test_the_users_scheme_can_be_the_baseline(study, toy):
    task = replace(toy, schemes={"mine": planted.roles})
    assert audit(replace(study, data=replace(study.data, task=task))).hand_made == "mine (5 roles)"


def share(hits, trials, inputs=None):
    return score(np.arange(trials) < hits, np.arange(trials) % (inputs or trials))


def test_every_kind_of_edit_counts_once_its_shortfall_is_clear(supported):
    found = supported.model_copy(deep=True)
    assert found.reasons[0] == (
        "Supported for substitution, swapping words, edits of repeated words and changes of "
        "structure."
    )
    found.structural[0].score = share(3, 4)
    verdict, reasons, _ = judge(found)
    assert verdict == "supported" and reasons[1].endswith(
        "to judge adding a word (75% of 4 trials)."
    )
    found.structural[0].score = share(130, 200)
    verdict, reasons, _ = judge(found)
    assert verdict == "partly supported" and reasons[1] == "Not for adding a word (65%)."
    assert "swapping words" in reasons[0] and "adding" not in reasons[0]
    assert "where it falls furthest short (add a word), is 65.0%" in judge(found)[2][1]
    found.swaps[-1].score = share(0, 40, inputs=2)
    assert "swapping up to 6 words" in judge(found)[1][0]
    assert "swapping 7 words (0%)" in judge(found)[1][1]
    found.swaps[2].score = share(100, 200)
    assert judge(found)[1][1].startswith("Not for swapping 3 words (50%) or adding")


def test_a_low_score_on_too_few_inputs_is_not_passed_over(supported):
    found = supported.model_copy(deep=True)
    rare = found.by_input[0]
    rare.swaps = share(3, 4)
    verdict, reasons, _ = judge(found)
    assert verdict == "supported" and reasons[1].endswith(
        f"surgery on {rare.name} (75% of 4 trials)."
    )


def test_a_low_ceiling_excuses_only_a_scheme_that_errs_as_the_network_does(supported):
    found = supported.model_copy(deep=True)
    adding = found.structural[0]
    adding.score, adding.controls["true encoding"] = share(130, 200), share(126, 200)
    assert adding.agreement.value > 0.99 and judge(found)[0] == "supported"
    adding.agreement = share(116, 200)
    verdict, reasons, _ = judge(found)
    assert verdict == "partly supported"
    assert reasons[1] == (
        "Not for adding a word (65%; the true encoding 63%, which is no excuse, as their outputs "
        "often differ)."
    )


@pytest.mark.parametrize(
    "change", [{"roles": 1}, {"bag_of_words": {"substitution": 0.85, "surgery": 0.9}}]
)
def test_partial_support_credits_no_roles_that_a_bag_matches(supported, change):
    found = supported.model_copy(deep=True, update=change)
    for figure in (found.substitution, *found.swaps):
        figure.score = share(170, 200)
    verdict, *reasons = judge(found)
    assert verdict == "no role structure beyond a bag of words"
    assert "sufficient" not in str(reasons)


def test_the_weakest_slice_is_the_lowest_and_not_the_surest(supported):
    large, small = (part.model_copy() for part in supported.by_input[-2:])
    large.swaps, small.swaps = share(9900, 10_000), share(16, 20)
    weakest = weakest_of([large, small])
    assert (weakest.name, weakest.count, weakest.score) == (small.name, 20, 0.8)


def test_inputs_that_the_network_gets_wrong_unedited_are_shown_apart(study_of):
    class Unsure(planted.Planted):
        """It encodes an input that starts with "big red" badly."""

        def encode(self, inputs):
            is_bad = np.array([hasattr(self, "known") and w[:2] == ["big", "red"] for w in inputs])
            return super().encode(inputs) + 40 * is_bad[:, None]

    def train_well(corpus):
        is_test = len(corpus) == 240
        return (
            corpus
            if is_test
            else replace(corpus, encodings=planted.Planted().encode(corpus.inputs))
        )

    found = audit(study_of(Unsure(), train_well))
    assert found.failed_already_wrong > 100 and len(found.already_wrong) == 10
    assert all(case.input.startswith("big red") and case.unedited for case in found.already_wrong)
    assert not [case for case in found.failures if case.input.startswith("big red")]
    assert "gets the input wrong before any edit" in audit_text(found)


def test_a_decoder_of_logits_is_a_usage_error(study_of):
    class Logits(planted.Planted):
        def decode(self, encodings, inputs):
            return encodings[:, :3]

    with pytest.raises(rolerules.RoleRulesError, match="logits"):
        audit(study_of(Logits()))


def test_two_surviving_outputs_do_not_show_that_the_encoding_is_unused(supported):
    for trials, verdict in ((2, "supported"), (40, "not supported")):
        found = supported.model_copy(update={"with_other_encoding": share(trials, trials)})
        assert judge(found)[0] == verdict


def test_no_decoder_means_no_causal_claim(study):
    found = audit(replace(study, network=None))
    assert (found.verdict, found.surgery, found.passes(0)) == ("no causal claim", {}, False)


def test_intervals_resample_inputs_and_never_collapse():
    hits = np.repeat([True, False], 500)
    apart, together = score(hits, np.arange(1000)), score(hits, np.arange(1000) // 50)
    assert apart.high - apart.low == pytest.approx(2 * 1.96 * 0.5 / 1000**0.5, rel=0.15)
    assert together.high - together.low > 5 * (apart.high - apart.low)
    assert score(np.ones(100, bool), np.arange(100)).low == pytest.approx(0.9638, abs=1e-4)
    few = score(np.arange(8) < 5, np.arange(8) % 4)
    assert (few.low, few.high) == pytest.approx((0.2449, 0.9148), abs=1e-4)
    assert (percent(0.99996), percent(1)) == ("99.996%", "100.0%")


def test_gate_json_and_replaying_a_failure(cli, run_copy):
    passed = json.loads(cli("audit", run_copy, *CODE, "--json", "--min-accuracy", 0.95).out)
    assert passed["surgery"]["1"] > 0.99
    failed = json.loads(
        cli(
            "audit", run_copy, *CODE, "--rules", "BOW", "--json", "--min-accuracy", 0.95, status=1
        ).out
    )
    case = failed["failures"][0]
    assert failed["weakest_slice"]["score"] < failed["weakest_slice"]["ceiling"]
    replayed = cli(*shlex.split(case["command"])[1:]).out
    assert f"→ {case['got']}  (WRONG)" in replayed


def test_saved_audit_against_a_new_checkpoint(cli, run_copy, tmp_path):
    cli("audit", run_copy, *CODE, "--save", tmp_path / "old.json")
    result = cli(
        "audit",
        run_copy,
        *CODE,
        "--network",
        f"{PLANTED}:checkpoint",
        "--against",
        tmp_path / "old.json",
        "--json",
    )
    found = json.loads(result.out)
    assert "encoded anew" in result.err
    assert found["verdict"] == found["earlier_verdict"] == "supported"
    assert {"substitution", "1 swap"} <= {change["name"] for change in found["changes"]}


def test_surgery_updates_every_role_that_changes(toy_run):
    steps = toy_run.surgery("red cat on cat", "red=blå", "on=under", "@4==1+1").steps
    assert [step.output for step in steps] == [
        "cat on cat red",
        "cat on cat blå",
        "cat under cat blå",
        "=1+1 under cat blå",
    ]
    assert len(steps[1].edit.remove) == 1 and len(steps[2].edit.remove) > 1
    with pytest.raises(rolerules.RoleRulesError, match="@2=x or @4=x"):
        toy_run.surgery("red cat on cat", "cat=x")
