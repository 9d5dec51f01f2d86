"""Pretrained models: patched in place, and as sentence encoders. The real ones are downloaded."""

import json
import runpy
from itertools import product
from unittest.mock import Mock

import numpy as np
import pytest
import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

import rolerules
from rolerules import Corpus, RoleRulesError
from rolerules.networks.loading import load_network
from rolerules.networks.pretrained import kernels
from rolerules.networks.pretrained.patched import PatchedNetwork
from rolerules.networks.pretrained.stream import Stream
from rolerules.networks.pretrained.tokens import Tokenizing
from rolerules.networks.site import Setup, Site

PIECES = [
    "[PAD]",
    "[UNK]",
    "[BOS]",
    "[EOS]",
    "the",
    "cat",
    "dog",
    "##s",
    "runs",
    "say",
    ":",
    "a",
    "b",
]
SIZES = {"vocab_size": len(PIECES), "pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3}
BERT = {**SIZES, "hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}
BERT |= {"intermediate_size": 16, "initializer_range": 0.5}
LLAMA = {**BERT, "num_key_value_heads": 1, "head_dim": 8}
T5 = {**SIZES, "d_model": 16, "d_ff": 16, "d_kv": 8, "num_layers": 3, "num_heads": 2}
MODELS = {
    "gpt2": lambda: hf.GPT2LMHeadModel(hf.GPT2Config(**BERT)),
    "llama": lambda: hf.LlamaForCausalLM(hf.LlamaConfig(**LLAMA)),
    "qwen3": lambda: hf.Qwen3ForCausalLM(hf.Qwen3Config(**LLAMA)),
    "gemma3": lambda: hf.Gemma3ForCausalLM(hf.Gemma3TextConfig(**LLAMA, sliding_window=4)),
    "bert": lambda: hf.BertForSequenceClassification(hf.BertConfig(**BERT, num_labels=5)),
    "t5": lambda: hf.T5ForConditionalGeneration(hf.T5Config(**T5, decoder_start_token_id=0)),
}
ENCODERS = {
    "albert": lambda: hf.AlbertModel(hf.AlbertConfig(**BERT)),
    "t5-encoder": lambda: hf.T5EncoderModel(hf.T5Config(**T5)),
    "xlnet": lambda: hf.XLNetModel(
        hf.XLNetConfig(**SIZES, d_model=16, n_layer=2, n_head=2, d_inner=8)
    ),
    "clip": lambda: hf.CLIPModel(hf.CLIPConfig(text_config=BERT, vision_config={**VISION})),
    "gemma3-vision": lambda: hf.Gemma3ForConditionalGeneration(
        hf.Gemma3Config(text_config=LLAMA, vision_config=VISION, mm_tokens_per_image=1)
    ),
}
VISION = {
    "hidden_size": 8,
    "intermediate_size": 8,
    "num_hidden_layers": 3,
    "num_attention_heads": 1,
}
VISION |= {"image_size": 4, "patch_size": 4}
INPUTS = Corpus.of(["the cats runs", "a dog", "dogs dogs the cat b", "a cats b"])
EDITED = Corpus.of(["a dogs runs", "b cat", "cats dogs a the a", "the dogs a"])
PROMPT = "say : {} :"


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    pieces = Tokenizer(models.WordPiece({p: n for n, p in enumerate(PIECES)}, unk_token="[UNK]"))
    pieces.pre_tokenizer, pieces.decoder = pre_tokenizers.Whitespace(), decoders.WordPiece()
    pieces.post_processor = processors.TemplateProcessing("[BOS] $A", special_tokens=[("[BOS]", 2)])
    special = {f"{name}_token": f"[{name.upper()}]" for name in ("pad", "unk", "bos", "eos")}
    tokenizer, root = (
        hf.PreTrainedTokenizerFast(tokenizer_object=pieces, **special),
        tmp_path_factory.mktemp("hf"),
    )

    def make(name):
        torch.manual_seed(0)
        model = (MODELS | ENCODERS)[name]().eval()
        for part in (tokenizer, model):
            part.save_pretrained(root / name)
        return str(root / name), model, lambda text: tokenizer(text, return_tensors="pt").input_ids

    return make


def opened(folder, layer, position, prompt=None, **options):
    network = load_network(folder, setup=Setup(Site(layer, position), prompt=prompt, **options))
    network.check(INPUTS)
    return network


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch has no oneDNN")
@pytest.mark.parametrize("position", [None, "last"])
def test_a_run_takes_the_faster_kernel_and_gets_the_same_states(tiny, monkeypatch, position):
    folder, _, _ = tiny("gpt2")
    wanted = opened(folder, 2, position).encode(INPUTS)
    monkeypatch.setattr(kernels, "_LEAST_WEIGHTS", 1)
    monkeypatch.setattr(kernels, "_CLEAR_GAIN", 0)
    network = opened(folder, 2, position)
    monkeypatch.setattr(kernels, "_linear", linear := Mock(wraps=kernels._linear))
    edited = network.encode(EDITED)
    assert linear.called and not np.allclose(edited, wanted)
    np.testing.assert_allclose(network.encode(INPUTS), wanted, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("name", MODELS)
@torch.no_grad()
def test_states_are_read_and_written_where_they_belong(tiny, name):
    folder, model, ids_of = tiny(name)
    reader = model.encoder if name == "t5" else model.base_model
    old, new = ([ids_of(PROMPT.format(" ".join(w))) for w in c.inputs] for c in (INPUTS, EDITED))
    start = {"decoder_input_ids": torch.tensor([[0, 2]])} if name == "t5" else {}
    logits = torch.stack([model(ids, **start).logits.flatten(0, -2)[-1] for ids in new])
    for layer in (0, 2):
        network = opened(folder, layer, "all", PROMPT)
        hidden = [reader(ids, output_hidden_states=True).hidden_states[layer][0] for ids in old]
        np.testing.assert_allclose(network.encode(INPUTS), torch.cat(hidden), atol=1e-4)
        found, _ = network.logits(network.encode(EDITED), INPUTS.inputs, [(("a",), ("b",))] * 4)
        np.testing.assert_allclose(found, logits.log_softmax(1), atol=1e-3)
    assert network.hosting.layout(INPUTS.inputs[0]) == (3, (1, 2, 1), 1)
    assert network._can_skip

    last = opened(folder, -1, "last", PROMPT).encode(INPUTS)
    normed = torch.stack([reader(ids).last_hidden_state[0, -1] for ids in old])
    norms = [getattr(reader, n) for n in ("ln_f", "norm", "final_layer_norm") if hasattr(reader, n)]
    np.testing.assert_allclose(norms[0](torch.tensor(last)) if norms else last, normed, atol=1e-4)

    if name != "bert":  # With every layer replaced, all that it writes follows the edited input.
        network, steps = opened(folder, "all", "all", PROMPT), 20 if name == "t5" else 5
        written = network.decode(network.encode(EDITED), INPUTS.inputs, [("a",) * 5] * 4)
        for words, ids in zip(written, new, strict=True):
            own = model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=steps)[0]
            own = own[1:] if name == "t5" else own[ids.shape[1] :]
            assert words == tuple(
                network.tokens.tokenizer.decode(own, skip_special_tokens=True).split()
            )


@torch.no_grad()
def test_one_token_is_patched_as_a_plain_hook_would(tiny):
    folder, model, ids_of = tiny("llama")
    network = opened(folder, 2, "last")
    state = network.encode(EDITED.take([2]))

    def patch(block, arguments, stream):
        stream[0, -1] = torch.tensor(state[0])

    model.model.layers[1].register_forward_hook(patch)
    expected = model(ids_of("a dog")).logits[0, -1].log_softmax(0)
    found, lead = network.logits(state, [("a", "dog")], [(("a",), ("b",))])
    np.testing.assert_allclose(found[0], expected, atol=1e-4)
    assert lead[0] == pytest.approx(float(expected[12] - expected[11]), abs=1e-4)


@pytest.mark.parametrize("name", ["gpt2", "gemma3", "t5"])
def test_a_loaded_model_skips_the_blocks_below_a_patch_and_is_left_as_it_was(tiny, name):
    folder, model, _ = tiny(name)
    tokenizer, modules = hf.AutoTokenizer.from_pretrained(folder), list(model.modules())
    network = PatchedNetwork(model, tokenizer, name, Setup(Site(2, "last")))
    network.check(INPUTS)
    assert list(model.modules()) == modules
    assert not any(m._forward_hooks or m._forward_pre_hooks for m in Stream(model).blocks)
    states, called = network.encode(INPUTS), set()
    for number, block in enumerate(Stream(model).blocks):
        block.register_forward_hook(lambda *_, number=number: called.add(number))
    network.logits(states, INPUTS.inputs, [(("a",), ("b",))] * 4)
    assert called == ({0, 2} if name == "t5" else {2})
    with pytest.raises(RoleRulesError, match="cannot be patched at layer 2, at the each token"):
        PatchedNetwork(model, tokenizer, name, Setup(Site(2, "each")))


def test_a_patch_of_one_token_has_a_gradient(tiny):
    _, model, ids_of = tiny("gpt2")
    stream, ids = Stream(model.double()), ids_of("the cats runs")
    state = stream.read(ids, [0, 1, 3])[1][:, 2:3].detach().requires_grad_()

    def logit(state):
        with stream.patched({1: state}, slice(2, 3)):
            return model(ids).logits[0, -1, 4]

    assert logit(state) == model(ids).logits[0, -1, 4] != logit(-state)
    assert torch.autograd.gradcheck(logit, state)


def test_half_precision_gives_nearly_the_same_states(tiny):
    folder = tiny("gpt2")[0]
    full, half = (
        opened(folder, 1, "all", precision=p).encode(INPUTS) for p in ("float32", "bfloat16")
    )
    assert 0 < np.linalg.norm(full - half) < 0.1 * np.linalg.norm(full)


def test_an_unknown_architecture_is_told_how_to_name_its_blocks(tiny):
    folder = tiny("albert")[0]  # It has one block, which it runs three times.
    with pytest.raises(
        RoleRulesError, match=r"with --blocks.*lists are: encoder.albert_layer_groups \(1\)"
    ):
        opened(folder, 1, "all")
    assert opened(folder, 1, "all", blocks="encoder.albert_layer_groups").encode(INPUTS).shape == (
        21,
        16,
    )
    with pytest.raises(RoleRulesError, match=r"where \[rows, tokens, width\] was expected"):
        opened(tiny("xlnet")[0], 1, "all")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--layer seven", "--layer takes a number or all"),
        ("--layer all", "need --at"),
        ("--at last --pooling cls", "not both"),
        ("--at last --prompt Say:", "must hold {} once"),
        ("--budget 20", "budget should be greater than or equal to 500"),
    ],
)
def test_options_that_do_not_go_together(cli, options, message):
    assert message in cli("run", "--network", "hf:any/model", *options.split(), status=2).err


def test_layers_on_a_tiny_model(tiny, cli, tmp_path):
    folder, out = tiny("gpt2")[0], tmp_path / "layers"
    inputs = [" ".join(words) for words in product(["cat", "cats", "dog", "dogs", "a"], repeat=4)]
    (tmp_path / "inputs.txt").write_text("\n".join(inputs))
    command = ["layers", "--network", folder, "--train", tmp_path / "inputs.txt", "--out", out]
    command += ["--layers", "0,-1", "--prompt", PROMPT, "--budget", 1500, "--max-fitted-rules", 2]
    assert "At every token" in cli(*command).out and not (out / "states").exists()
    assert "2 of 2 cells are already done" in cli(*command).err
    first, last = json.loads((out / "layers.json").read_text())["layers"]
    assert (first["layer"], last["layer"]) == (0, 3) and first["ceiling"] == 1
    assert (out / "figures/layers.svg").exists()

    run = rolerules.Run(out / "cells/layer-0")
    swaps = run.summary.audit.swaps[0]
    assert run.summary.audit.left_out[0].other_tokens > 100
    assert swaps.logits.recovered_ceiling.value == pytest.approx(1, abs=1e-3)
    assert swaps.logits.divergence_ceiling.value < 1e-4 < swaps.logits.divergence_unedited.value
    test = run.study.data.splits.test
    np.testing.assert_allclose(test.encodings, opened(folder, 0, "all", PROMPT).encode(test.corpus))
    states = runpy.run_path(run.path / "encoder.py")["encode"](test.inputs)
    assert states[0].shape == (4 + 4 + " ".join(test.inputs[0]).count("s"), 16)
    np.testing.assert_allclose(
        np.concatenate(states), np.concatenate(run.equation().encode(test.inputs)), atol=1e-4
    )


@pytest.mark.parametrize(
    ("name", "site", "texts", "outputs"),
    [
        (
            "openai-community/gpt2",
            (11, "last", "When {} went to the store, John gave a drink to"),
            ("John and Mary", "Sarah and John"),
            ("Mary", "Sarah"),
        ),
        (
            "google/flan-t5-small",
            (4, "all", "{} lives in Paris. Who lives in Paris?"),
            ("Mary", "John"),
            ("Mary", "John"),
        ),
        (
            "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
            (6, "first"),
            ("a wonderful film", "a thoroughly dreadful film"),
            ("POSITIVE", "NEGATIVE"),
        ),
    ],
)
@pytest.mark.downloads
def test_real_models_follow_their_patched_states(name, site, texts, outputs):
    network, corpus = opened(f"hf:{name}", *site), Corpus.of(texts)
    wanted = [tuple(text.split()) for text in outputs]
    assert network.decode(network.encode(corpus), corpus.inputs[::-1], wanted) == wanted


@pytest.mark.parametrize("name", [*ENCODERS, "gemma3"])
@torch.no_grad()
def test_plain_encoders_give_their_last_states(tiny, name):
    folder, model, ids_of = tiny(name)
    reader = model.text_model if name == "clip" else model.model if "gemma" in name else model
    expected = reader(input_ids=ids_of("the cats runs")).last_hidden_state[0].mean(0)
    np.testing.assert_allclose(load_network(folder).encode(INPUTS)[0], expected, atol=1e-4)


def test_sentence_transformers_gives_its_own_vectors(tiny, tmp_path):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules

    folder, bert, ids_of = tiny("bert")
    parts = [
        modules.Transformer(folder, do_lower_case=True),
        modules.Pooling(16, ("max", "weightedmean")),
    ]
    parts += [modules.Dense(32, 12), modules.Normalize()]
    prompts = {"prompts": {"query": "say : "}, "default_prompt_name": "query"}
    model = SentenceTransformer(modules=parts, truncate_dim=8, **prompts)
    model.save(str(tmp_path), create_model_card=False)
    texts = ["The CATS runs", "a dog"]
    expected = SentenceTransformer(str(tmp_path)).encode(texts)
    np.testing.assert_allclose(
        load_network(str(tmp_path)).encode(Corpus.of(texts)), expected, atol=1e-5
    )
    lower = bert.bert(ids_of("say : a dog"), output_hidden_states=True).hidden_states[1][0].mean(0)
    found = load_network(str(tmp_path), setup=Setup(Site(1), "mean")).encode(Corpus.of(texts))
    np.testing.assert_allclose(found[1], lower.detach(), atol=1e-4)
    (tmp_path / "2_Dense/model.safetensors").rename(tmp_path / "2_Dense/pytorch_model.bin")
    with pytest.raises(RoleRulesError, match="pickle"):
        load_network(str(tmp_path))


@pytest.mark.parametrize(
    ("name", "layer", "how"),
    [
        ("EleutherAI/pythia-70m", 3, "layer 3, mean pooling"),
        ("sentence-transformers/all-MiniLM-L6-v2", None, "as sentence-transformers gives them"),
    ],
)
@pytest.mark.downloads
def test_a_first_download_by_name(monkeypatch, tmp_path, name, layer, how):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    network = load_network(f"hf:{name}", setup=Setup(Site(layer)))
    assert how in network.name and len(network.encode(INPUTS)) == 4
    assert list(tmp_path.rglob("model.safetensors"))


@pytest.mark.parametrize(
    ("text", "answers", "spelled"),
    [
        ("What time is it", (".", "?"), (".", "?")),
        ("He said that he didn", ("'s", "'t"), ("'s", "'t")),
        ("Mary and John met , and John gave it to", ("John", "Mary"), (" John", " Mary")),
    ],
)
@torch.no_grad()
@pytest.mark.downloads
def test_an_answer_is_scored_as_it_would_follow_its_prompt(gpt2, text, answers, spelled):
    network, words = gpt2, Corpus.of([text])
    tokenizer, model = network.tokens.tokenizer, network._readout.model
    logits = model(tokenizer(text, return_tensors="pt").input_ids).logits[0, -1]
    (old,), (new,) = tokenizer(list(spelled)).input_ids
    states = network.encode(words)
    _, lead = network.logits(states, words.inputs, [tuple((answer,) for answer in answers)])
    assert lead[0] == pytest.approx(float(logits[new] - logits[old]), abs=1e-3)
    likeliest = (tokenizer.decode(logits.argmax()).strip(),)
    assert network.decode(states, words.inputs, [likeliest]) == [likeliest]


@pytest.mark.downloads
def test_an_answer_is_written_to_its_end_in_either_spelling(gpt2):
    words, answer = Corpus.of(["He is the former President Barack"]), ("Obama",)
    assert gpt2.decode(gpt2.encode(words), words.inputs, [answer]) == [answer]
    spaced, joined = gpt2.tokens.spellings(words.inputs[0], ("'t",))
    assert (len(spaced), len(joined)) == (2, 1)
    assert gpt2._readout.steps(words.inputs[0], ("'t",), so_far=("'",)) == 2


@pytest.fixture(scope="module")
def gpt2():
    return opened("hf:openai-community/gpt2", 12, "last")


@pytest.mark.parametrize(
    ("prompt", "text", "tokens", "layout"),
    [
        ("<s>{}", "a b", "<s> a Ġb </s>", (1, (1, 1), 1)),
        ("<s>{}</s>", "a b", "<s> a Ġb </s>", (1, (1, 1), 1)),
        ("{}</s></s>c", "a b", "<s> a Ġb </s> </s> c </s>", (1, (1, 1), 4)),
        ("<s>{}</s>c", "a <s>", "<s> a Ġ< s > </s> c </s>", (1, (1, 3), 3)),
        ("<{}>", "s", "<s> < s > </s>", (2, (1,), 2)),
    ],
)
@pytest.mark.downloads
def test_each_marker_is_read_once_and_words_as_text(prompt, text, tokens, layout):
    tokenizer = hf.AutoTokenizer.from_pretrained("FacebookAI/roberta-base")
    reading, words = Tokenizing(tokenizer, None, prompt), text.split()
    assert tokenizer.convert_ids_to_tokens(reading.ids(words)) == tokens.split()
    assert reading.layout(words) == layout


@pytest.mark.downloads
def test_sentence_transformers_reads_each_marker_once_too():
    name, inputs = "hf:sentence-transformers/all-MiniLM-L6-v2", Corpus.of(["a [SEP]", "a [ sep ]"])
    plain, framed = (load_network(name, setup=Setup(prompt=p)) for p in (None, "[CLS] {} [SEP]"))
    found = plain.encode(inputs)
    np.testing.assert_allclose(found[0], found[1], atol=1e-5)
    np.testing.assert_allclose(framed.encode(inputs), found, atol=1e-5)
