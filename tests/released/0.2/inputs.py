"""Writes a tiny random GPT-2, and encodings whose test split shares five inputs with training."""

from pathlib import Path

import numpy as np
import shelf
import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

PIECES = "[PAD] [UNK] [EOS] see : cup key pen cl ##é red blue on under".split()
pieces = Tokenizer(models.WordPiece({p: n for n, p in enumerate(PIECES)}, unk_token="[UNK]"))
pieces.pre_tokenizer, pieces.decoder = pre_tokenizers.Whitespace(), decoders.WordPiece()
special = {f"{name}_token": f"[{name.upper()}]" for name in ("pad", "unk", "eos")}
hf.PreTrainedTokenizerFast(tokenizer_object=pieces, **special).save_pretrained("pretrained/model")
torch.manual_seed(0)
sizes = {"vocab_size": len(PIECES), "n_embd": 12, "n_layer": 2, "n_head": 2, "n_positions": 32}
ids = {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 2}
model = hf.GPT2LMHeadModel(hf.GPT2Config(**sizes, **ids, initializer_range=1.0))
model.save_pretrained("pretrained/model")

inputs = [shelf.LANGUAGE[n] for n in np.random.default_rng(0).permutation(len(shelf.LANGUAGE))]
for name, some in {"train": inputs[:245], "test": inputs[240:]}.items():
    Path(f"{name}.txt").write_text("".join(" ".join(words) + "\n" for words in some), "utf-8")
    np.save(f"{name}.npy", shelf.network().encode(some))
