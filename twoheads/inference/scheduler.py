"""Continuous batching: sequences join and leave between steps, and start from any cached prefix."""

import queue
import sys
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from twoheads.inference.batching import ATTENTION, Batch, Sequence, packable, step_each, step_packed
from twoheads.inference.model import Prompt

MAX_BATCH = 32
PREFILL_CHUNK = 512
ACTIVE_BYTES = 6 << 30  # No sequence is admitted while keys and values take more than this.
RETIRED_BYTES = 1 << 30  # Finished sequences are kept for their prefixes, up to this much.


@dataclass(eq=False)
class Generation:
    prompt: Prompt
    sequence: Sequence
    prompt_size: int
    cached: int = 0
    done: Future[str] = field(default_factory=Future)  # Set to the finish reason.
    generator: torch.Generator = field(default_factory=torch.Generator)

    @property
    def written(self) -> list[int]:
        return self.sequence.tokens[self.prompt_size :]


class Scheduler:
    def __init__(self, model: Any, stops: set[int]) -> None:
        self.waiting: queue.SimpleQueue[Generation | None] = queue.SimpleQueue()
        self.closed = False
        self._model, self._stops = model, stops
        self._packed = packable(model)
        if self._packed:
            model.set_attn_implementation(ATTENTION)
        self._active: list[Generation] = []
        self._retired: list[Sequence] = []

    def run(self) -> None:
        """The body of the engine's thread."""
        with torch.inference_mode():
            while not self.closed:
                self._admit()
                self._active = [g for g in self._active if not g.done.done()]
                try:
                    if self._active:
                        self._step()
                except Exception as error:
                    self._retired.clear()
                    for generation in self._active:
                        with suppress(InvalidStateError):
                            generation.done.set_exception(error)

    def _admit(self) -> None:
        # Prompts are read one after another, so that each can start from the one before.
        while not self._active or (
            not self.waiting.empty()
            and len(self._active) < MAX_BATCH
            and self._active[-1].sequence.known >= self._active[-1].prompt_size - 1
            and sum(g.sequence.size for g in self._active) < ACTIVE_BYTES
        ):
            generation = self.waiting.get()
            if generation is None:
                return
            generation.generator.manual_seed(generation.prompt.seed)
            head = generation.sequence.tokens[:-1]  # The last token has to be run, for its logits.
            sources = [*self._retired, *(g.sequence for g in self._active)]
            if self._packed and sources:
                source = max(sources, key=lambda sequence: sequence.shares(head))
                generation.cached = source.shares(head)
                generation.sequence.borrow(source, generation.cached)
            self._active.append(generation)

    def _step(self) -> None:
        # A recurrent layer forgets its state when it is given several tokens, so its prompt is not split.
        chunk = PREFILL_CHUNK if self._packed else sys.maxsize
        batch: Batch = [(s, min(len(s.tokens) - s.known, chunk)) for g in self._active for s in [g.sequence]]
        logits = (step_packed if self._packed else step_each)(self._model, batch)
        for generation, (sequence, count), row in zip(self._active, batch, logits, strict=True):
            sequence.known += count
            if sequence.known < len(sequence.tokens):
                continue
            sequence.tokens.append(token := sample(row, generation.prompt, generation.generator))
            if token in self._stops or len(generation.written) >= generation.prompt.max_tokens:
                self._retire(sequence)
                with suppress(InvalidStateError):  # Its caller has just left.
                    generation.done.set_result("stop" if token in self._stops else "length")

    def _retire(self, sequence: Sequence) -> None:
        if self._packed:
            self._retired.append(sequence)
            while len(self._retired) > 4 * MAX_BATCH or sum(s.size for s in self._retired) > RETIRED_BYTES:
                self._retired.pop(0)


def sample(logits: Tensor, prompt: Prompt, generator: torch.Generator) -> int:
    """Nucleus sampling, with one draw from the sequence's own generator for each token."""
    if prompt.temperature == 0:
        return int(logits.argmax())
    chances = torch.softmax(logits.float() / prompt.temperature, dim=-1)
    # The nucleus is nearly always within the first few, which spares sorting the whole vocabulary.
    top, tokens = chances.topk(min(64, len(chances)))
    if top.sum() < prompt.top_p:
        top, tokens = chances.sort(descending=True)
    running = top.cumsum(0)
    edge = min(int((running < prompt.top_p).sum()), len(running) - 1)
    drawn = float(torch.rand((), generator=generator)) * running[edge]
    return int(tokens[min(int((running < drawn).sum()), edge)])
