"""A critic works the problem itself, and agrees or disagrees with a draft."""

import re

from twoheads.agents.call import Call
from twoheads.agents.parsing import Form, Unreadable
from twoheads.bus.requests import Critique, Review

_TAG = re.compile(r"\[(?i:[ *_\\]{0,3}(?:dis)?agreed?[ *_.\\]{0,3})\]")
_DRESS = " \t\r\n*_.!$}#\\"
_SENTENCE_END = re.compile(r"[.!?。]\s|\n")
_QUOTES = ('"', "'", "`", "“", "‘", "«")
_HEDGE = re.compile(
    r"\b(?:not|never|cannot|if|unless|would|whether|or|says?|said|wrote|writes?)\b|n[’']t\b|^\s*>", re.I
)


def _plain(text: str) -> str:
    """With one kind of bracket, which a search skips to many times faster than to either of two."""
    return text.replace("【", "[").replace("】", "]")


def parse(text: str) -> bool:
    """Whether the critic agrees. That takes a tag that is its own last word, not one it quotes or denies."""
    if (bare := text.rpartition("\n")[2].strip(" *.").lower()) in ("agree", "disagree"):
        return bare == "agree"
    tags = list(_TAG.finditer(text := _plain(text)))
    if not tags:
        raise Unreadable("Your reply has no verdict.")
    last = tags[-1]
    before, after = text[: last.start()], text[last.end() :]
    sentence = _SENTENCE_END.split(before[-400:])[-1]
    if not _TAG.search(sentence):
        if "dis" in last[0].lower():
            return False
        heading = len(tags) == 1 and not before.strip(_DRESS) and not after.partition("\n")[0].strip(_DRESS)
        closing = not after.strip(_DRESS) and not sentence.rstrip(" *").endswith(_QUOTES)
        if heading or (closing and not _HEDGE.search(sentence)):
            return True
    raise Unreadable("Your reply does not end with one verdict.")


FORM = Form(
    parse,
    "Reply only [Agree] if your final answer matches the latest solution's, or else [Disagree].",
    lead="[",
    pattern=r"\[(Agree|Disagree)\]",
    size=16,
)


async def review(request: Review, call: Call) -> Critique:
    agrees, text = await call.prompt("critic", request, FORM, request.max_tokens)
    return Critique(agrees, _TAG.sub("", _plain(text)).replace("****", "").strip())
