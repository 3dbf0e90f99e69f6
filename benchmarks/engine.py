"""The embedded engine against plain `generate`, on the very prompts of a council run and of a vote."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import torch
import transformers
from rig import table

import twoheads
from twoheads.bus.history import open_history
from twoheads.bus.messages import Attempt, Reply
from twoheads.inference.engine import fast_dtype
from twoheads.inference.pretrained import weights

RUNS = {
    "council": {"limit": 4, "options": {"rounds": 1, "critiques": 1}},
    "vote": {"limit": 1, "options": {"samples": 8, "adaptive": False}},
}


def through_engine(problems: str, strategy: str, model: str, cap: int) -> list[Attempt]:
    with TemporaryDirectory() as out:
        twoheads.run(problems, out, model=model, strategy=strategy, max_reply=cap, **RUNS[strategy])
        with open_history(Path(out)) as (_, history):
            return [attempt for _, reply in history.read(Reply) for attempt in reply.attempts]


def through_generate(name: str, attempts: list[Attempt]) -> float:
    """Seconds to make as many tokens for each prompt as the engine did, one request at a time."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = weights(name, dtype=fast_dtype()).to(device)
    start = time.perf_counter()
    for attempt in attempts:
        turns = [{"role": turn.role, "content": turn.content} for turn in attempt.messages]
        inputs = tokenizer.apply_chat_template(turns, add_generation_prompt=True, return_tensors="pt").to(
            device
        )
        length = {"min_new_tokens": attempt.usage.completion, "max_new_tokens": attempt.usage.completion}
        model.generate(**inputs, **length, do_sample=True, temperature=0.7, top_p=0.95)
    return time.perf_counter() - start


@click.command(help=__doc__)
@click.argument("problems")
@click.option("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
@click.option("--cap", default=64, help="Tokens in one reply at most.")
def main(problems: str, model: str, cap: int) -> None:
    rows = []
    for strategy in RUNS:
        attempts = through_engine(problems, strategy, model, cap)
        tokens = sum(attempt.usage.completion for attempt in attempts)
        ours = max(a.ended for a in attempts) - min(a.started for a in attempts)
        plain = through_generate(model, attempts)
        rows.append(
            (strategy, len(attempts), f"{tokens / plain:.1f}", f"{tokens / ours:.1f}", f"{plain / ours:.1f}")
        )
    table(("Run", "Requests", "`generate`, tokens/s", "Engine, tokens/s", "Times"), *rows)


if __name__ == "__main__":
    main()
