"""Lay weights out for the CPU's matrix kernels once, and not again on every call."""

import torch
from torch import Tensor, nn


class Prepacked(nn.Module):
    """The operators that torch.compile uses for a frozen linear layer, without its minutes of compiling."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), 16)
        self.bias = linear.bias

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, "none", [], "")
        return y


def prepack(module: nn.Module) -> None:
    for name, child in module.named_children():
        if type(child) is nn.Linear and child.weight.dtype in (torch.bfloat16, torch.float32):
            setattr(module, name, Prepacked(child))
        else:
            prepack(child)
