"""Language models that are wired by hand, so that what they store where is known.

A token's stream has three registers: its own word, a key, and the output. A block is a function
from the first two to what it adds to the last two. The last block does nothing.
"""

import torch
import transformers as hf
from tokenizers import Tokenizer, models, pre_tokenizers
from torch import nn
from transformers.modeling_outputs import CausalLMOutput

NAMES = [f"n{n}" for n in range(8)]
CITIES = [f"c{n}" for n in range(8)]
WORDS = ["[UNK]", "say", "of", "is", ",", *NAMES, *CITIES]
WIDTH = 24


def tokenizer():
    pieces = Tokenizer(models.WordLevel({w: n for n, w in enumerate(WORDS)}, unk_token="[UNK]"))
    pieces.pre_tokenizer = pre_tokenizers.Whitespace()
    return hf.PreTrainedTokenizerFast(tokenizer_object=pieces, unk_token="[UNK]")


def earlier(states, by):
    """Give each token the state of the one so many before it."""
    return nn.functional.pad(states, (0, 0, by, 0))[:, : states.shape[1]]


class Block(nn.Module):
    def __init__(self, work):
        super().__init__()
        self.work = work

    def forward(self, hidden_states):
        word, key, _ = hidden_states.split(WIDTH, dim=2)
        added = {"key": 0 * word, "output": 0 * word} | self.work(word, key)
        return hidden_states + torch.cat([0 * word, added["key"], added["output"]], dim=2)


class WiredForCausalLM(hf.PreTrainedModel, hf.GenerationMixin):
    config_class = hf.PretrainedConfig

    def __init__(self, works, seed):
        super().__init__(hf.PretrainedConfig(num_hidden_layers=len(works) + 1))
        random = torch.Generator().manual_seed(seed)
        vectors = torch.linalg.qr(torch.randn(WIDTH, len(WORDS), generator=random)).Q.T
        self.words = nn.Parameter(vectors.contiguous())
        self.blocks = nn.ModuleList(map(Block, [*works, lambda word, key: {}]))

    def get_output_embeddings(self):
        return None

    def forward(self, input_ids, **_):
        stream = nn.functional.pad(self.words[input_ids], (0, 2 * WIDTH))
        for block in self.blocks:
            stream = block(stream)
        return CausalLMOutput(logits=4 * stream[:, :, -WIDTH:] @ self.words.T)


def look_up(word, key):
    """Copy the word of the earlier token whose key is this token's."""
    is_earlier = torch.ones(word.shape[1], word.shape[1]).tril(-1)
    return {"output": (key @ key.transpose(1, 2) * is_earlier) @ word}


def point(word, key):
    """Store whether the word before this token is the one five before, or the one three before."""
    same = [(earlier(word, 1) * earlier(word, by)).sum(2, keepdim=True) for by in (5, 3)]
    return {"key": nn.functional.pad(torch.cat(same, dim=2), (0, WIDTH - 2))}


def follow(word, key):
    return {"output": key[..., :1] * earlier(word, 4) + key[..., 1:2] * earlier(word, 2)}


def task(template, **slots):
    return {"template": template, "answers": [f" {city}" for city in CITIES], "slots": slots}


THREE = task("say {a} {b} {c} is", a=CITIES, b="a", c="a")
LOOK_UP = task("{a} {x} {b} {y} {q} is", a=NAMES, b="a", x=CITIES, y="x", q=["{a}", "{b}"])
# Each has the blocks of a model, and prompts for it.
CASES = {
    "keys": (
        [lambda word, key: {"key": earlier(word, 1)}, look_up],
        LOOK_UP,
    ),
    "pointer": ([point, follow], LOOK_UP),  # It gives the same answers as "keys".
    "no order": (
        [lambda word, key: {"output": earlier(word, 1) + earlier(word, 2) + earlier(word, 3)}],
        THREE,
    ),
    "order": ([lambda word, key: {"output": earlier(word, 3) - 0.7 * earlier(word, 2)}], THREE),
    "span": (
        [lambda word, key: {"output": earlier(word, 3) + 0.8 * earlier(word, 1)}],
        task("say {a} {b} is", a=[f"{city} ," for city in CITIES], b=CITIES),
    ),
}


def case(name, seed=0):
    works, prompts = CASES[name]
    return (WiredForCausalLM(works, seed).eval(), tokenizer()), prompts
