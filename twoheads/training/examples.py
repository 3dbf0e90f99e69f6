"""Rows as a trainer needs them: the prompt's tokens, and then the reply's, which alone count in the loss."""

from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

import jinja2
import msgspec
from msgspec import Struct

from twoheads.bus.messages import Chat
from twoheads.errors import TwoheadsError
from twoheads.inference.chat import render
from twoheads.tasks.files import read_rows

THINK, PROBE = "<think>", "twoheads probe"


class Turn(Struct, frozen=True):
    role: Literal["system", "user", "assistant"]
    content: str


class Conversation(Struct, frozen=True):
    """What training needs of a row: ours, or the published M500's."""

    messages: tuple[Turn, ...]
    question: str | None = None


class Example(NamedTuple):
    tokens: array[int]
    prompt: int  # How many of the tokens are the prompt's.
    question: str | None


def read_conversations(path: Path) -> list[Conversation]:
    conversations = []
    for number, row in read_rows(path):
        try:
            conversation = msgspec.convert(row, Conversation)
        except msgspec.ValidationError as error:
            raise TwoheadsError(
                f"{path}, row {number}: {error}. A row needs `messages`, as dataset export writes them."
            ) from error
        turns = conversation.messages
        if [turn.role for turn in turns[-2:]] != ["user", "assistant"] or not turns[-1].content.strip():
            raise TwoheadsError(
                f"{path}, row {number}: the messages do not end with a user's turn and a reply. Mend the row."
            )
        conversations.append(conversation)
    if not conversations:
        raise TwoheadsError(f"{path} holds no rows. Make some with twoheads dataset export.")
    return conversations


def encode(conversations: Iterable[Conversation], tokenizer: Any) -> Iterator[Example]:
    """The reply never goes through the chat template, since some templates delete its reasoning."""
    end = _end_of_turn(tokenizer)
    for number, conversation in enumerate(conversations, 1):
        *turns, last = conversation.messages
        try:
            prompt = render(tokenizer, tuple(Chat(turn.role, turn.content) for turn in turns))
        except jinja2.TemplateError as error:
            raise TwoheadsError(f"The chat template refuses row {number}: {error}. Mend the row.") from error
        reply = last.content
        if prompt.rstrip().endswith(THINK):  # The template has opened the thought for the model.
            thinks = "</think>" in reply
            reply = reply.lstrip().removeprefix(THINK).lstrip() if thinks else f"</think>\n\n{reply}"
        asked, answered = (tokenizer.encode(text, add_special_tokens=False) for text in (prompt, reply + end))
        yield Example(array("i", asked + answered), len(asked), conversation.question)


def _end_of_turn(tokenizer: Any) -> str:
    """What the template puts after a reply. A student that does not learn it never stops."""
    turns = [{"role": "user", "content": "?"}, {"role": "assistant", "content": PROBE}]
    _, found, end = tokenizer.apply_chat_template(turns, tokenize=False).rpartition(PROBE)
    return str((end.rstrip() if found else "") or tokenizer.eos_token)
