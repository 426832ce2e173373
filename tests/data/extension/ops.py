import torch

from . import _C


def scale(x, gains):
    rows, width = x.shape
    assert gains.numel() == rows
    assert rows <= 65535
    assert width <= 1024
    if width % 4 != 0:
        raise ValueError("the width must be a multiple of 4")
    out = torch.empty((rows, width), device=x.device)
    _C.scale(out, x.contiguous(), gains.contiguous())
    return out
