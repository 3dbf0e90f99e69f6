"""Everything about a training that can be settled, and refused, before any weights are loaded."""

import hashlib
import os
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any, NamedTuple

import msgspec
import torch
import transformers
from msgspec.structs import replace

from twoheads.errors import TwoheadsError
from twoheads.inference.pretrained import cpu_has_bfloat16, opening
from twoheads.training import schedule
from twoheads.training.examples import Conversation, Example, encode
from twoheads.training.memory import Shape, estimate
from twoheads.training.settings import Hardware, Lesson

GIB = 2**30


class Plan(NamedTuple):
    model: str
    lesson: Lesson
    hardware: Hardware  # With ranks and precision filled in.
    shape: Shape
    examples: list[Example]
    steps: list[schedule.Step]
    limit: int  # The tokens that a row may have.
    dropped: int

    @property
    def identity(self) -> dict[str, Any]:
        """What has to stay the same for a checkpoint to be resumed."""
        data = hashlib.sha256(msgspec.json.encode(self.steps))
        for example in self.examples:
            data.update(example.tokens)
        layout = {name: getattr(self.hardware, name) for name in ("ranks", "zero", "offload", "precision")}
        lesson = msgspec.to_builtins(self.lesson)
        return {"model": self.model, **lesson, **layout, "rows": data.hexdigest()[:12]}


def make_plan(conversations: Sequence[Conversation], model: str, lesson: Lesson, hardware: Hardware) -> Plan:
    if hardware.offload and not hardware.zero:
        raise TwoheadsError("--offload is DeepSpeed's. Add --zero 2 or --zero 3.")
    with opening(model) as tokenizer:
        config = transformers.AutoConfig.from_pretrained(model, trust_remote_code=False)
        shape = _shape(config, lesson.lora)

    window = getattr(config.get_text_config(), "max_position_embeddings", None)
    limit = min(lesson.max_length, window or lesson.max_length)
    examples = [example for example in encode(conversations, tokenizer) if len(example.tokens) <= limit]
    if not examples:
        raise TwoheadsError(
            f"All {len(conversations)} rows are longer than {limit} tokens. "
            "Raise --max-length, or take a model with a larger window."
        )
    questions = [example.question for example in examples]
    steps = list(schedule.steps(questions, lesson.step_rows, lesson.epochs, lesson.seed))[: lesson.max_steps]
    dropped = len(conversations) - len(examples)
    return Plan(model, lesson, _settled(hardware), shape, examples, steps, limit, dropped)


def describe(plan: Plan) -> str:
    hardware, longest = plan.hardware, max(len(example.tokens) for example in plan.examples)
    memory = estimate(plan.shape, longest, hardware)
    questions = {example.question for example in plan.examples if example.question}
    alone = sum(not example.question for example in plan.examples)
    lines = [
        f"{len(plan.examples)} rows of {len(questions)} questions; the longest has {longest} tokens.",
        f"{plan.dropped} rows are longer than {plan.limit} tokens, and are dropped." if plan.dropped else "",
        f"{alone} rows have no `question`, so each counts as a question of its own." if alone else "",
        f"{len(plan.steps)} optimizer steps train {plan.shape.trained:,} of {plan.shape.weights:,} weights, "
        f"in {hardware.precision}, on {hardware.ranks} rank(s)"
        + (f" with ZeRO-{hardware.zero}." if hardware.zero else "."),
        f"Memory, estimated: {memory.states / GIB:.1f} GiB of weights, gradients and optimizer and "
        f"{memory.activations / GIB:.1f} GiB of activations for each rank"
        + (f", and {memory.host / GIB:.1f} GiB offloaded to the host in all." if memory.host else "."),
    ]
    return "\n".join(filter(None, lines))


def expect_hardware(hardware: Hardware) -> None:
    """Not part of planning, so that a training can be sized on a machine that could not run it."""
    gpus, ranks = torch.cuda.device_count(), hardware.ranks or 1
    if "WORLD_SIZE" in os.environ:
        if ranks != int(os.environ["WORLD_SIZE"]):
            raise TwoheadsError(
                f"The launcher started {os.environ['WORLD_SIZE']} ranks. Set --ranks to that."
            )
    elif gpus and ranks > gpus:
        raise TwoheadsError(f"{ranks} ranks need as many GPUs, and there are {gpus}. Lower --ranks.")
    if hardware.attention == "flash_attention_2" and not (gpus and find_spec("flash_attn")):
        raise TwoheadsError(
            "FlashAttention 2 needs a GPU and the flash-attn package. Or give --attention sdpa."
        )
    if hardware.offload and not gpus:
        raise TwoheadsError("--offload moves memory off a GPU, and there is none. Leave it out.")


def _settled(hardware: Hardware) -> Hardware:
    gpus = torch.cuda.device_count()
    fast = torch.cuda.is_bf16_supported(including_emulation=False) if gpus else cpu_has_bfloat16()
    ranks = hardware.ranks or int(os.environ.get("WORLD_SIZE", gpus or 1))
    return replace(hardware, ranks=ranks, precision=hardware.precision or ("bf16" if fast else "fp32"))


def _shape(config: Any, lora: int | None) -> Shape:
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config, trust_remote_code=False)
    head, text = model.get_output_embeddings(), config.get_text_config()
    linear = [each for each in model.modules() if isinstance(each, torch.nn.Linear) and each is not head]
    added = (lora or 0) * sum(each.in_features + each.out_features for each in linear)
    weights = model.num_parameters() + added
    inner = getattr(text, "intermediate_size", None) or 4 * text.hidden_size
    return Shape(weights, added or weights, text.num_hidden_layers, text.hidden_size, inner)
