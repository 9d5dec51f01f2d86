"""Tiny random language models, with a tokenizer that splits some words."""

import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

WORDS = (
    "[PAD] [UNK] [BOS] [EOS] the cat dog hen fox ##s runs say : a b saw and big user bot".split()
)
SIZES = {"vocab_size": len(WORDS), "pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3}
SIZES |= {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 4}
SIZES |= {"intermediate_size": 16, "initializer_range": 0.5}
GROUPED = {**SIZES, "num_key_value_heads": 2, "head_dim": 8}
CONFIGS = {
    "gpt2": lambda: hf.GPT2Config(**SIZES),
    "neox": lambda: hf.GPTNeoXConfig(**SIZES, rotary_pct=0.5),
    "llama": lambda: hf.LlamaConfig(**GROUPED),
    "qwen2": lambda: hf.Qwen2Config(**GROUPED),
    "qwen3": lambda: hf.Qwen3Config(**GROUPED),
    "gemma2": lambda: hf.Gemma2Config(**GROUPED, sliding_window=4, final_logit_softcapping=2.0),
    "bloom": lambda: hf.BloomConfig(**SIZES),
    "mamba": lambda: hf.MambaConfig(**SIZES, state_size=4),
}


def tokenizer():
    pieces = Tokenizer(models.WordPiece({p: n for n, p in enumerate(WORDS)}, unk_token="[UNK]"))
    pieces.pre_tokenizer, pieces.decoder = pre_tokenizers.Whitespace(), decoders.WordPiece()
    pieces.post_processor = processors.TemplateProcessing("[BOS] $A", special_tokens=[("[BOS]", 2)])
    special = {f"{name}_token": f"[{name.upper()}]" for name in ("pad", "unk", "bos", "eos")}
    chat = "[BOS] user : {{ messages[0].content | trim }}{{ ' bot :' if add_generation_prompt }}"
    return hf.PreTrainedTokenizerFast(tokenizer_object=pieces, chat_template=chat, **special)


def model(name):
    torch.manual_seed(0)
    return hf.AutoModelForCausalLM.from_config(CONFIGS[name]()).eval()
