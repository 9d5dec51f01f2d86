"""The tokens that a language model reads for a prompt."""

import json
import re
from collections.abc import Mapping
from datetime import datetime
from functools import lru_cache
from itertools import accumulate
from typing import Any

from jinja2 import TemplateError

from ...networks.pretrained.tokens import Ids, Tokenizing
from ...support.errors import RoleRulesError, suggest
from ...support.wording import quoted
from ..prompts.prompt import Tokens

_MARK = "\ue000"  # Stands for the prompt in a chat template. No template has this character.
_DATE_DIRECTIVE = re.compile(r"(?<!{)%-?[a-zA-Z]")  # Such as %d, and not the start of a tag.
_CACHED_PROMPTS = 2**12


class Prompting(Tokenizing):
    """The model reads `tokenizer(prefix + prompt)`, or with `chat`, that as a user's message.

    `chat` holds the options of the chat template. Its `date` is what the template takes for today.
    """

    def __init__(
        self, tokenizer: Any, config: Any, prefix: str | None, chat: Mapping[str, Any] | None
    ) -> None:
        super().__init__(tokenizer, config, None)
        if not tokenizer.is_fast:
            raise RoleRulesError("a map needs a tokenizer that can say where its tokens lie")
        self._chat = None if chat is None else _template_variables(tokenizer, chat)
        self.prefix = ""
        bos = tokenizer.bos_token or ""
        if chat is None:
            adds_bos = tokenizer.bos_token_id in self._opening
        else:
            adds_bos = self._framed(_MARK).startswith(bos)
        self._added_bos = bos if adds_bos else ""
        if prefix is not None:
            self.prefix = prefix.removeprefix(self._added_bos)
        elif chat is None and not adds_bos:
            self.prefix = bos
        self.tokens = lru_cache(_CACHED_PROMPTS)(self._tokens)
        if _MARK not in (frame := self._framed(_MARK)):
            raise RoleRulesError("this tokenizer's chat template does not show the user's message")
        self._lead = frame.index(_MARK)  # How many characters come before the prompt.

    @property
    def is_chat(self) -> bool:
        return self._chat is not None

    def _framed(self, prompt: str) -> str:
        """Put the prefix before a prompt, and any chat template around both."""
        if self._chat is None:
            return self.prefix + prompt
        message = {"role": "user", "content": self.prefix + prompt}
        try:
            return str(
                self.tokenizer.apply_chat_template(
                    [message], tokenize=False, add_generation_prompt=True, **self._chat
                )
            )
        except (TemplateError, TypeError, ValueError) as error:
            raise RoleRulesError(f"the chat template fails: {error}") from None

    def _tokens(self, prompt: str) -> Tokens:
        # A prompt may begin with the BOS that it gets anyway. The model reads that once.
        text = prompt if self.prefix else prompt.removeprefix(self._added_bos)
        whole = self._framed(text)
        if not whole.startswith(text.rstrip(), self._lead):  # A chat template may trim the message.
            text = text.lstrip()
        lead = self._lead - (len(prompt) - len(text))
        tokenized = self.tokenizer(
            whole,
            add_special_tokens=not self.is_chat,
            return_offsets_mapping=True,
            return_special_tokens_mask=True,
            verbose=False,
        )
        ids = tuple(tokenized["input_ids"])
        if not 0 < len(ids) <= self.max_tokens:
            raise RoleRulesError(
                f"the prompt {quoted(prompt[:80])} has {len(ids):,} tokens, but the model reads "
                f"from 1 to {self.max_tokens:,}"
            )
        is_added = tokenized["special_tokens_mask"]
        starts = []
        for number, (start, _) in enumerate(tokenized["offset_mapping"]):
            if is_added[number]:  # The tokenizer's own tokens lie before the text, or after it.
                start = -1 if all(is_added[:number]) else len(whole)
            starts.append(start)
        return Tokens(ids, tuple(start - lead for start in accumulate(starts, max)))

    def continuation(self, prompt: str, text: str) -> Ids:
        """Give the tokens of a text, if the model were to write it after a prompt."""
        return self.following(self._framed(prompt), text)

    def shown(self, *tokens: int) -> str:
        """Give the text of some tokens, or their names in ⟨⟩ if they hold part of a character."""
        # Some tokenizers drop a space at the start of a text, so another word goes first.
        lead = self.text_ids("a")
        whole: str = self.tokenizer.decode([*lead, *tokens])
        if "\ufffd" in whole:
            return f"⟨{''.join(self.tokenizer.convert_ids_to_tokens(list(tokens)))}⟩"
        return whole.removeprefix(self.tokenizer.decode(lead))


def _template_variables(tokenizer: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """Give what `apply_chat_template` gets: the options, and the template with a fixed date."""
    if not tokenizer.chat_template:
        raise RoleRulesError("--chat needs a chat template, and this tokenizer has none")
    template = tokenizer.get_chat_template()
    names = set(re.findall(r"\w+", template)) | {"date"}
    for name in options:  # A template would ignore a misspelt one.
        if name not in names:
            raise RoleRulesError(f"the chat template has no option {name!r}.{suggest(name, names)}")
    try:
        today = datetime.fromisoformat(str(options["date"]))
    except ValueError:
        raise RoleRulesError(
            f"the chat option date must be like 2025-12-31, but is {options['date']!r}"
        ) from None
    # Templates get the date from strftime_now. A macro of that name replaces it with a fixed one.
    directives = dict.fromkeys(_DATE_DIRECTIVE.findall(template))
    filters = "".join(f"|replace({d!r}, {json.dumps(today.strftime(d))})" for d in directives)
    clock = "{% macro strftime_now(format) %}{{ format" + filters + " }}{% endmacro %}\n"
    return {**options, "chat_template": clock + template}
