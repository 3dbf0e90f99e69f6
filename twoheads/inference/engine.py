"""A transformers model in this process."""

import asyncio
import sys
import threading
from typing import Any

import anyio.to_thread
import jinja2
import torch
import transformers

from twoheads.bus.messages import Chat, Failure, Usage
from twoheads.inference.batching import Sequence, packable
from twoheads.inference.chat import render
from twoheads.inference.model import Completion, ModelError, Prompt
from twoheads.inference.prepack import prepack
from twoheads.inference.pretrained import MKLDNN, cpu_has_bfloat16, opening, weights
from twoheads.inference.scheduler import Generation, Scheduler

CPU_MAX_REPLY = 320


def fast_dtype() -> str:
    return "auto" if torch.cuda.is_available() or cpu_has_bfloat16() else "float32"


def load(name: str) -> tuple[Any, Any]:
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    gpu = torch.cuda.is_available()
    with opening(name) as tokenizer:
        model = weights(name, dtype=fast_dtype(), device_map="auto" if gpu else None)
    # Unusual layers, such as Mamba's, read a linear layer's weight themselves.
    if not gpu and packable(model) and MKLDNN:
        prepack(model)
    return tokenizer, model.eval()


class Engine:
    steerable = True

    def __init__(self, name: str) -> None:
        self.name = name
        self._tokenizer, model = load(name)
        self.window: int | None = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        self.max_reply = CPU_MAX_REPLY if model.device.type == "cpu" else None
        ends = model.generation_config.eos_token_id
        self._stops = {*(ends if isinstance(ends, list) else [ends]), self._tokenizer.eos_token_id}
        self._scheduler = Scheduler(model, self._stops)
        self._thread = threading.Thread(target=self._scheduler.run, daemon=True)
        self._thread.start()

    async def count(self, messages: tuple[Chat, ...]) -> int:
        return len(self._encode(self._render(messages)))

    async def complete(self, prompt: Prompt) -> Completion:
        text, opening = self._render(prompt.messages), ""
        if text.rstrip().endswith("<think>"):  # The template has opened a thought for the model.
            text, opening = (text.rstrip().removesuffix("<think>"), "") if prompt.lead else (text, "<think>")
        tokens = self._encode(text + prompt.lead)
        generation = Generation(prompt, Sequence(tokens), len(tokens))
        self._scheduler.waiting.put(generation)
        try:
            finish = await asyncio.wrap_future(generation.done)
        except RuntimeError as error:
            raise ModelError(Failure("error", f"The embedded model failed: {error}")) from error
        written = generation.written
        reply = self._tokenizer.decode([token for token in written if token not in self._stops])
        usage = Usage(generation.prompt_size, len(written), generation.cached)
        return Completion(text=opening + prompt.lead + reply, finish=finish, usage=usage)

    async def close(self) -> None:
        self._scheduler.closed = True
        self._scheduler.waiting.put(None)
        await anyio.to_thread.run_sync(self._thread.join)

    def _render(self, messages: tuple[Chat, ...]) -> str:
        try:
            return render(self._tokenizer, messages)
        except jinja2.TemplateError as error:
            raise ModelError(Failure("error", f"The chat template refused the prompt: {error}")) from error

    def _encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False))
