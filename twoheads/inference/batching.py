"""One forward pass over many sequences, with no padding.

The new tokens of all sequences are packed into a single row, so every weight is read once a step.
Only attention is done sequence by sequence, each against its own keys and values.
"""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

ATTENTION = "twoheads_packed"
GROWTH = 256  # Tokens of room added to a sequence's keys and values at a time.


@dataclass(eq=False)
class Sequence:
    tokens: list[int]
    known: int = 0  # How many of the tokens have been through the model.
    layers: dict[int, Tensor] = field(default_factory=dict)  # Keys and values, stacked, by layer.
    cache: Any = None  # The model's own cache, for a model that cannot be packed.

    @property
    def size(self) -> int:
        return sum(layer.nbytes for layer in self.layers.values())

    def shares(self, tokens: list[int]) -> int:
        """How many leading tokens of `tokens` this sequence has keys and values for."""
        pairs = zip(self.tokens[: self.known], tokens, strict=False)
        return next((n for n, (a, b) in enumerate(pairs) if a != b), min(self.known, len(tokens)))

    def borrow(self, other: Sequence, count: int) -> None:
        # A view with no room to spare: it is copied when it grows, before anything is written to it.
        self.layers = {index: layer[..., :count, :] for index, layer in other.layers.items()}
        self.known = count

    def extend(self, index: int, keys: Tensor, values: Tensor) -> Tensor:
        end, layer = self.known + keys.shape[2], self.layers.get(index)
        if layer is None or layer.shape[3] < end:
            grown = keys.new_empty(2, 1, keys.shape[1], end + GROWTH, keys.shape[3])
            if layer is not None:
                grown[..., : self.known, :] = layer[..., : self.known, :]
            layer = self.layers[index] = grown
        layer[0, :, :, self.known : end] = keys
        layer[1, :, :, self.known : end] = values
        return layer[..., :end, :]


Batch = list[tuple[Sequence, int]]
"""Sequences, each with the number of its tokens to take in this step."""


def packable(model: Any) -> bool:
    """Whether plain attention is all that the model's layers keep state for."""
    config = model.config.get_text_config()
    kinds = set(getattr(config, "layer_types", None) or ())
    unusual = ("attn_logit_softcapping", "kv_lora_rank", "num_kv_shared_layers", "mamba_d_state")
    return bool(
        getattr(model, "_supports_attention_backend", False)
        and getattr(model, "_supports_sdpa", False)
        and kinds <= {"full_attention", "sliding_attention"}
        and not any(getattr(config, name, None) for name in unusual)
    )


def step_packed(model: Any, batch: Batch) -> Tensor:
    """The logits after each sequence's last token of this step."""
    tokens = [token for s, count in batch for token in s.tokens[s.known : s.known + count]]
    positions = [n for s, count in batch for n in range(s.known, s.known + count)]
    last = torch.tensor([count for _, count in batch], device=model.device).cumsum(0) - 1
    logits: Tensor = model(
        input_ids=torch.tensor([tokens], device=model.device),
        position_ids=torch.tensor([positions], device=model.device),
        use_cache=False,
        logits_to_keep=last,
        packed=batch,
    ).logits[0]
    return logits


def step_each(model: Any, batch: Batch) -> Tensor:
    """The same, one sequence at a time, for a model that cannot be packed."""
    rows = []
    for s, count in batch:
        tokens = torch.tensor([s.tokens[s.known : s.known + count]], device=model.device)
        output = model(input_ids=tokens, cache=s.cache, use_cache=True, logits_to_keep=1)
        s.cache = output.cache
        rows.append(output.logits[0, -1])
    return torch.stack(rows)


def _attend(
    module: Any, query: Tensor, key: Tensor, value: Tensor, _: Any, *, packed: Batch, **options: Any
) -> tuple[Tensor, None]:
    counts, window = [count for _, count in packed], options.get("sliding_window")
    outputs = []
    for (s, count), q, k, v in zip(
        packed, *(torch.split(x, counts, dim=2) for x in (query, key, value)), strict=True
    ):
        keys, values = s.extend(module.layer_idx, k, v)
        mask = None
        if count > 1 or (window and s.known >= window):
            places = torch.arange(s.known + count, device=q.device)
            back = places[s.known :, None] - places
            mask = (back >= 0) & (back < window) if window else back >= 0
        if count == 1 and q.is_cpu:  # For a single query, the CPU's float32 kernel is three times as fast.
            q, keys, values = q.float(), keys.float(), values.float()
        mixed = scaled_dot_product_attention(
            q, keys, values, mask, scale=options.get("scaling"), enable_gqa=True
        )
        outputs.append(mixed.to(query.dtype))
    return torch.cat(outputs, dim=2).transpose(1, 2), None


AttentionInterface.register(ATTENTION, _attend)
