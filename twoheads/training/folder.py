"""A training's folder: which training it holds, its checkpoints, and in the end the model."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from twoheads.errors import TwoheadsError
from twoheads.runs.folder import expect_same_settings
from twoheads.runs.lock import locked
from twoheads.training.plan import Plan

RECORD_FILE, CHECKPOINTS, ADAPTER = "training.json", "checkpoints", "adapter"
COMPLETE = "complete"  # Marks a checkpoint that every rank has finished writing.
LAST_FILE = "config.json"  # Without it nothing loads the folder, so half a model is never served.


def finished(out: Path) -> bool:
    return (out / LAST_FILE).exists()


@contextmanager
def claimed(out: Path, plan: Plan) -> Iterator[None]:
    """Hold the folder, if it is new or this training's own, and clear it of half-written checkpoints."""
    record = out / RECORD_FILE
    if not record.exists() and any(out.glob("[!.]*")):
        raise TwoheadsError(f"{out} holds other files than a training's. Choose another --out.")
    with locked(out, "training"):
        # A training that never reached a checkpoint, for want of memory say, may be tried another way.
        if finished(out) or latest_checkpoint(out):
            expect_same_settings(out, msgspec.json.decode(record.read_bytes())["settings"], plan.identity)
        else:
            counts = {"rows": len(plan.examples), "dropped": plan.dropped, "steps": len(plan.steps)}
            record.write_bytes(
                msgspec.json.format(msgspec.json.encode({"settings": plan.identity, **counts}))
            )
        for checkpoint in out.glob(f"{CHECKPOINTS}/*/"):
            if not (checkpoint / COMPLETE).exists():
                shutil.rmtree(checkpoint)
        yield


def latest_checkpoint(out: Path) -> Path | None:
    complete = (mark.parent for mark in out.glob(f"{CHECKPOINTS}/checkpoint-*/{COMPLETE}"))
    return max(complete, key=lambda path: int(path.name.rpartition("-")[2]), default=None)


def publish(draft: Path, out: Path) -> None:
    """Move the finished model into the folder, and only then delete the checkpoints."""
    shutil.rmtree(out / ADAPTER, ignore_errors=True)
    for path in sorted(draft.iterdir(), key=lambda path: path.name == LAST_FILE):
        path.replace(out / path.name)
    shutil.rmtree(out / CHECKPOINTS)
