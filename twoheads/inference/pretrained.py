"""Open a transformers model's files. Training and the embedded engine share this."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers

from twoheads.errors import TwoheadsError

MKLDNN: bool = torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]


@contextmanager
def opening(name: str) -> Iterator[Any]:
    """Gives the model's tokenizer, and explains a failure to load that or anything else in the block."""
    transformers.logging.set_verbosity_error()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        if not tokenizer.chat_template:
            raise TwoheadsError(f"`{name}` has no chat template. Set --model to an instruction-tuned model.")
        yield tokenizer
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        raise TwoheadsError(f"Cannot load the model `{name}`: {cause} Check --model.") from None


def weights(name: str, **options: Any) -> Any:
    """The model, with no code from a hub. On a GPU, transformers would fetch kernels, and fail offline."""
    return transformers.AutoModelForCausalLM.from_pretrained(
        name, trust_remote_code=False, use_kernels=False, **options
    )


def cpu_has_bfloat16() -> bool:
    """It halves the memory read for each token, but crawls on a CPU that has to emulate it."""
    return bool(MKLDNN and torch.ops.mkldnn._is_mkldnn_bf16_supported())
