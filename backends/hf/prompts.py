"""Converts a request's messages and continuations to token ids."""

from collections.abc import Sequence
from typing import Any

import jinja2

from harness import Fatal, InputError, Message, Usage, get_message_text

from ..plain_text import format_plain_text
from .scoring import Continuation


class PromptEncoder:
    """Tokenizes prompts, with or without the chat template; see `HuggingFace`."""

    def __init__(self, tokenizer: Any, chat_template: bool | None) -> None:
        has_template = bool(tokenizer.chat_template)
        if chat_template and not has_template:
            raise InputError("chat_template=true, but the model's tokenizer has no chat template")
        self._tokenizer = tokenizer
        self._generates_with_template = has_template if chat_template is None else chat_template
        self._scores_with_template = bool(chat_template)
        # Plain text gets the start token if the tokenizer adds one, but never an end token.
        adds_start_token = tokenizer.encode("")[:1] == [tokenizer.bos_token_id]
        self._start_tokens = [tokenizer.bos_token_id] if adds_start_token else []

    def encode_prompt(self, messages: Sequence[Message]) -> list[int]:
        """Return the tokens from which generation starts."""
        text = self._format_messages(messages, self._generates_with_template)
        [tokens] = self._encode_texts([text])
        return self._add_start_token(tokens, self._generates_with_template)

    def encode_continuations(
        self, messages: Sequence[Message], texts: Sequence[str]
    ) -> list[Continuation]:
        """Tokenize each text together with the prompt, and split as lm-evaluation-harness does."""
        prompt = self._format_messages(messages, self._scores_with_template)
        if self._scores_with_template:  # a reply starts a new turn, so it has no leading space
            texts = [text.removeprefix(" ") for text in texts]
        context = prompt.rstrip()  # trailing whitespace is part of the next token
        context_tokens, *joint_tokens = self._encode_texts(
            [context, *(prompt + text for text in texts)]
        )
        model_context = self._add_start_token(context_tokens, self._scores_with_template)
        continuations = []
        for text, tokens in zip(texts, joint_tokens, strict=True):
            targets = tokens[len(context_tokens) :]
            if tokens[: len(context_tokens)] != context_tokens:  # a token spans the boundary
                [targets] = self._encode_texts([prompt[len(context) :] + text])
            continuations.append(Continuation(model_context, targets))
        return continuations

    def _format_messages(self, messages: Sequence[Message], use_template: bool) -> str:
        if not use_template:
            return format_plain_text(messages)
        turns = [{"role": each["role"], "content": get_message_text(each)} for each in messages]
        try:
            text: str = self._tokenizer.apply_chat_template(
                turns, tokenize=False, add_generation_prompt=True
            )
        except jinja2.TemplateError as error:
            raise Fatal(f"the model's chat template refuses the prompt: {error}", Usage()) from None
        return text

    def _encode_texts(self, texts: list[str]) -> list[list[int]]:
        encoding = self._tokenizer(
            texts, add_special_tokens=False, return_attention_mask=False, verbose=False
        )
        return list(encoding["input_ids"])

    def _add_start_token(self, tokens: list[int], has_template: bool) -> list[int]:
        if not has_template:  # a template writes its own special tokens
            tokens = self._start_tokens + tokens
        return tokens or [self._tokenizer.eos_token_id]  # the model needs at least one token
