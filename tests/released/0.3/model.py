"""Writes a tiny random Llama, whose tokenizer splits plurals and has a chat template."""

import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

PIECES = "[PAD] [UNK] [BOS] [EOS] the cat dog hen fox owl ##s : saw and big user bot".split()
CHAT = "[BOS] user : {{ messages[0].content | trim }}{{ ' bot :' if add_generation_prompt }}"
pieces = Tokenizer(models.WordPiece({p: n for n, p in enumerate(PIECES)}, unk_token="[UNK]"))
pieces.pre_tokenizer, pieces.decoder = pre_tokenizers.Whitespace(), decoders.WordPiece()
pieces.post_processor = processors.TemplateProcessing("[BOS] $A", special_tokens=[("[BOS]", 2)])
special = {f"{name}_token": f"[{name.upper()}]" for name in ("pad", "unk", "bos", "eos")}
tokenizer = hf.PreTrainedTokenizerFast(tokenizer_object=pieces, chat_template=CHAT, **special)
tokenizer.save_pretrained("model")

torch.manual_seed(0)
config = hf.LlamaConfig(
    vocab_size=len(PIECES),
    hidden_size=12,
    intermediate_size=12,
    num_hidden_layers=2,
    num_attention_heads=2,
    initializer_range=0.4,
    pad_token_id=0,
    bos_token_id=2,
    eos_token_id=3,
)
hf.LlamaForCausalLM(config).save_pretrained("model")
