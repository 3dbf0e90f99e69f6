"""One rank of a training. The loop is TRL's; ours are the order of the rows and their weights in the loss."""

import math
import os
import sys
from functools import partial
from pathlib import Path
from typing import Any

import datasets
import peft
import torch
import transformers
import trl
from transformers.integrations.deepspeed import unset_hf_deepspeed_config

from twoheads.errors import TwoheadsError
from twoheads.inference.pretrained import weights
from twoheads.training import schedule
from twoheads.training.folder import ADAPTER, CHECKPOINTS, COMPLETE, latest_checkpoint, publish
from twoheads.training.plan import GIB, Plan
from twoheads.training.settings import Hardware

IGNORED = -100


class RowTrainer(trl.SFTTrainer):  # type: ignore[misc]
    """A step's loss is the mean over its rows of each row's mean token loss. TRL's is a mean over tokens."""

    loss_is_scaled_for_ga = True

    def compute_loss(self, model: Any, inputs: dict[str, Any], *_: object, **__: object) -> Any:
        # Gradients are averaged over the ranks, and the weights are shares of a sum.
        weight = inputs.pop("weight") * self.accelerator.num_processes
        return super().compute_loss(model, inputs) * weight

    def create_model_card(self, *_: object, **__: object) -> None:
        """TRL's would describe a plain SFT run."""


class Progress(transformers.TrainerCallback):  # type: ignore[misc]
    def on_log(self, _args: Any, state: Any, _control: Any, logs: dict[str, float], **_: object) -> None:
        if "loss" not in logs:
            return
        if not math.isfinite(logs["loss"]):
            raise TwoheadsError(
                f"The loss is {logs['loss']} at step {state.global_step}. Lower --learning-rate."
            )
        if state.is_world_process_zero:
            print(f"Step {state.global_step}/{state.max_steps}: loss {logs['loss']:.4f}", file=sys.stderr)

    def on_save(self, args: Any, state: Any, _control: Any, **_: object) -> None:
        args.distributed_state.wait_for_everyone()
        if state.is_world_process_zero:
            Path(args.output_dir, f"checkpoint-{state.global_step}", COMPLETE).touch()


class NoLastCheckpoint(transformers.TrainerCallback):  # type: ignore[misc]
    """The model itself is saved next, at a seventh of the size."""

    def on_step_end(self, _args: Any, state: Any, control: Any, **_: object) -> None:
        control.should_save &= state.global_step < state.max_steps


def train(plan: Plan, out: Path, rendezvous: str | None) -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if rendezvous:
        _join(rendezvous, plan.hardware)
    trainer = _trainer(plan, out)
    first, checkpoint = trainer.is_world_process_zero(), latest_checkpoint(out)
    if checkpoint and first:
        print(f"Resuming from {checkpoint}", file=sys.stderr)
    trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
    if first and torch.cuda.is_available():
        print(f"GPU memory at its peak: {torch.cuda.max_memory_allocated() / GIB:.1f} GiB", file=sys.stderr)

    draft = out / CHECKPOINTS / "model"
    if not (plan.lesson.lora or plan.hardware.zero):
        trainer.model.to(_dtype(plan.hardware))
    trainer.save_model(str(draft / ADAPTER if plan.lesson.lora else draft))
    if rendezvous:
        torch.distributed.barrier()
        torch.distributed.destroy_process_group()
    if first:
        trainer.state.save_to_json(str(draft / "trainer_state.json"))
        if plan.lesson.lora:
            _merge(plan, draft)
        publish(draft, out)


def _join(rendezvous: str, hardware: Hardware) -> None:
    """ZeRO-3 shards a model while it loads, so the ranks have to know each other before that."""
    if gpu := torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    backend, rank = "nccl" if gpu else "gloo", int(os.environ["RANK"])
    torch.distributed.init_process_group(backend, rendezvous, rank=rank, world_size=hardware.ranks or 1)
    if hardware.zero:
        import deepspeed

        # On a CPU it would first spend minutes compiling this, which only inference uses.
        deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
        deepspeed.init_distributed(backend)


def _trainer(plan: Plan, out: Path) -> RowTrainer:
    lesson, hardware, ranks = plan.lesson, plan.hardware, plan.hardware.ranks or 1
    arguments = trl.SFTConfig(
        output_dir=str(out / CHECKPOINTS),
        # The slots spell out every epoch, so one pass in order is the whole training, and resumes exactly.
        num_train_epochs=1,
        train_sampling_strategy="sequential",
        per_device_train_batch_size=1,
        gradient_accumulation_steps=schedule.passes(plan.steps, ranks),
        dataset_kwargs={"skip_prepare_dataset": True},
        remove_unused_columns=False,
        max_length=None,
        learning_rate=lesson.learning_rate,
        lr_scheduler_type="cosine",
        # The first step of a warm-up has a rate of zero, so it must not be the only one.
        warmup_steps=min(math.ceil(lesson.warmup * len(plan.steps)), len(plan.steps) - 1),
        weight_decay=lesson.weight_decay,
        seed=lesson.seed % 2**32,
        bf16=hardware.precision == "bf16",
        use_cpu=not torch.cuda.is_available(),
        activation_checkpointing=hardware.recompute,
        deepspeed=_deepspeed(hardware) if hardware.zero else None,
        save_steps=hardware.save_every,
        save_total_limit=2,
        logging_steps=1,
        logging_nan_inf_filter=False,
        disable_tqdm=True,
        report_to="none",
    )
    # Small updates vanish in bf16 weights. DeepSpeed keeps a master copy, and a LoRA is trained in fp32.
    dtype = _dtype(hardware) if hardware.zero or lesson.lora else torch.float32
    trainer = RowTrainer(
        model=_load(plan.model, dtype=dtype, attn_implementation=hardware.attention),
        args=arguments,
        train_dataset=datasets.Dataset.from_list([s._asdict() for s in schedule.slots(plan.steps, ranks)]),
        data_collator=partial(_collate, plan),
        processing_class=transformers.AutoTokenizer.from_pretrained(plan.model, trust_remote_code=False),
        peft_config=_lora(lesson.lora) if lesson.lora else None,
        callbacks=[Progress, NoLastCheckpoint],
    )
    trainer.remove_callback(transformers.PrinterCallback)
    return trainer


def _collate(plan: Plan, batch: list[dict[str, Any]]) -> dict[str, Any]:
    [slot] = batch
    filler = slot["row"] is None
    tokens, prompt, _ = plan.examples[slot["row"] or 0]
    inputs = torch.tensor([tokens[:2] if filler else tokens])
    labels = inputs.clone()
    labels[0, : 1 if filler else prompt] = IGNORED
    weight = torch.tensor(slot["weight"])
    return {
        "input_ids": inputs,
        "attention_mask": torch.ones_like(inputs),
        "labels": labels,
        "weight": weight,
    }


def _deepspeed(hardware: Hardware) -> dict[str, Any]:
    zero: dict[str, Any] = {"stage": hardware.zero, "reduce_bucket_size": "auto"}
    if hardware.zero == 3:
        zero |= dict.fromkeys(("stage3_prefetch_bucket_size", "stage3_param_persistence_threshold"), "auto")
        zero["stage3_gather_16bit_weights_on_model_save"] = True
    if hardware.offload:
        moved = ("offload_optimizer", "offload_param") if hardware.zero == 3 else ("offload_optimizer",)
        zero |= {name: {"device": "cpu", "pin_memory": True} for name in moved}
    automatic = ("train_micro_batch_size_per_gpu", "gradient_accumulation_steps", "gradient_clipping")
    return {"zero_optimization": zero, "bf16": {"enabled": "auto"}, **dict.fromkeys(automatic, "auto")}


def _lora(rank: int) -> Any:
    return peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear", task_type="CAUSAL_LM")


def _merge(plan: Plan, draft: Path) -> None:
    """Fold the LoRA into the weights, so that the folder loads as any model does."""
    unset_hf_deepspeed_config()  # Or the model would be loaded in shards again.
    adapted = peft.PeftModel.from_pretrained(
        _load(plan.model, dtype=_dtype(plan.hardware)), draft / ADAPTER, torch_device="cpu"
    )
    adapted.merge_and_unload().save_pretrained(draft)
    transformers.AutoTokenizer.from_pretrained(draft / ADAPTER).save_pretrained(draft)


def _load(name: str, **options: Any) -> Any:
    try:
        return weights(name, **options)
    except OSError as error:
        raise TwoheadsError(f"Cannot load the weights of `{name}`: {error} Check --model.") from None


def _dtype(hardware: Hardware) -> torch.dtype:
    return torch.bfloat16 if hardware.precision == "bf16" else torch.float32
