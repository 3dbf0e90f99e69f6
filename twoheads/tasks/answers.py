"""Find the final answer in a solution: in a box, in a fenced block, or after the words that announce it."""

import re

TAIL = 3000  # An answer without a box is looked for in this many characters at the end.

_BOX = re.compile(r"\\(?:boxed|fbox)(?:\s*(\{)| +([-\w./]+))")
_EMPTY_BOX = re.compile(r"\\boxed\{\s*\}")
_BRACE = re.compile(r"\\.|[{}]", re.S)
_BESIDE = re.compile(r"(?:[\s$,;]|\\[()\[\] ,;]|\\q?quad|\\text\{[\s,]*(?:and|or)\s*\}|and|or)*")
_FENCE = re.compile(r"^[ \t]*(?:```++|~~~++)[ \t]*+([\w+-]*+)[^\n`]*\n|(?<=[^`\s])```+[ \t]*$", re.M)
_DEFINITION = re.compile(
    r"^[ \t]*(?:def (?!test|check\(|main\()\w+\s*\(|class (?!Test)\w+|\w+ = lambda)", re.M
)
_ANNOUNCEMENT = re.compile(
    r"\b(?:answer|correct (?:option|choice))(?: to [^\n.:]{1,40}?)?[*_ ]*"
    r"(?:(?:is|are|would be|will be|should be|must be)\b[*_ ]*:?|[:：=])"
    r"|^[#* ]*(?:final )?answer[* ]*$|^(?-i:A):|^####(?= *[-$\d][\d,./]*\s*\Z)|答案[是为為]?[:：]?",
    re.I | re.M,
)
_DISPLAY = re.compile(
    r"(?<!\\)\\\[(.{1,1500}?)\\\]|\$\$(.{1,1500}?)\$\$"
    r"|\\begin\{(?:align|equation)\*?\}(.{1,1500}?)\\end\{(?:align|equation)\*?\}",
    re.S,
)
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\bMr\.)(?<!\bMs\.)(?<!Mrs\.)(?<!\bDr\.)\**\s+(?=[*(]*[A-Z])|(?<!:)\n"
)


def boxes(text: str) -> list[tuple[int, int, str | None]]:
    """Where each box starts and ends, and what it holds: None if it is never closed."""
    found: list[tuple[int, int, str | None]] = []
    while box := _BOX.search(text, found[-1][1] if found else 0):
        end, content = _closed(text, box.end()) if box[1] else (box.end(), box[2].rstrip("."))
        found.append((box.start(), end, content))
    return found


def _closed(text: str, start: int) -> tuple[int, str | None]:
    depth = 1
    for brace in _BRACE.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth == 0:
            return brace.end(), text[start : brace.start()].strip()
    return len(text), None


def last_boxed(text: str) -> str | None:
    """What the last box holds, with those that stand right beside it. An empty box quotes the instruction."""
    held: list[str] = []
    edge = None
    for start, end, content in reversed([box for box in boxes(text) if box[2] != ""]):
        if content is None or (edge is not None and not _BESIDE.fullmatch(text, end, edge)):
            break
        held.append(content)
        edge = start
    return ", ".join(dict.fromkeys(reversed(held))) or None


def fenced(text: str) -> list[str]:
    """The closed blocks that may be Python."""
    fences = list(_FENCE.finditer(text.replace("\r\n", "\n") + "\n"))
    return [
        block
        for start, end in zip(fences[::2], fences[1::2], strict=False)
        if (start[1] or "py").lower().startswith("py")
        and (block := start.string[start.end() : end.start()]).strip()
    ]


def last_fenced(text: str, function: str = "") -> str | None:
    """The last block of code. Blocks after it that only use it or test it do not count."""
    blocks = fenced(text)
    for sign in (re.escape(f"def {function}("), _DEFINITION, r"\bdef ", ""):
        if found := [block for block in blocks if re.search(sign, block)]:
            return found[-1]
    return None


def sentences(text: str) -> list[str]:
    """A display, or whatever follows a colon, belongs to the sentence before it."""
    flat = _DISPLAY.sub(_inline, _EMPTY_BOX.sub("", text))
    flat = re.sub(r":[*\s]*?\n\s*", ":\n", flat)
    return [" ".join(part.split()) for part in _SENTENCE_END.split(flat) if re.search(r"\w", part)]


def _inline(display: re.Match[str]) -> str:
    formula = " ".join(re.sub(r"&|\\\\(?=\s*&)", "", display[display.lastindex or 0]).split())
    return f"\\({formula.rstrip('.')}\\){'. ' * formula.endswith('.')}"


def announced(text: str) -> str | None:
    """The sentence after the last `The answer is`, `Answer:` or the like."""
    tail = text[-TAIL:]
    for words in reversed(list(_ANNOUNCEMENT.finditer(tail))):
        if rest := sentences(tail[words.end() :].removeprefix("**")):
            return rest[0]
    return None


def extract(text: str, form: str) -> str | None:
    if form == "boxed":
        return last_boxed(text)
    return last_fenced(text) if form == "code" else text.strip() or None
