import torch
import triton
import triton.language as tl


@triton.jit
def double(src, dst, count, TILE: tl.constexpr):
    at = tl.program_id(0) * TILE + tl.arange(0, TILE)
    live = at < count
    tl.store(dst + at, 2 * tl.load(src + at, mask=live), mask=live)


def covered(x):
    x = x.contiguous()
    y = torch.zeros_like(x)
    double[lambda meta: (triton.cdiv(x.numel(), meta["TILE"]),)](x, y, x.numel(), TILE=256)
    return y


def floor_grid(x):
    x = x.contiguous()
    y = torch.zeros_like(x)
    double[(x.numel() // 256,)](x, y, x.numel(), TILE=256)  # addrlint: ignore[dropped-tail] known
    return y


def stale_tile(x):
    x = x.contiguous()
    y = torch.zeros_like(x)
    double[(triton.cdiv(x.numel(), 1024),)](x, y, x.numel(), TILE=256)  # addrlint: ignore[dropped-tail] known
    return y


@triton.jit
def negate(src, dst, count, TILE: tl.constexpr):
    at = tl.program_id(0) * TILE + tl.arange(0, TILE)
    value = tl.load(src + at, mask=at < count)
    tl.store(dst + at, -value)  # addrlint: ignore[unguarded-tail] known


@triton.jit
def copy_rows(src, dst, width, src_row_stride, src_col_stride, TILE: tl.constexpr):
    row, col = tl.program_id(0), tl.arange(0, TILE)
    value = tl.load(src + row * width + col * src_col_stride, mask=col < width)  # addrlint: ignore[wrong-stride] known
    tl.store(dst + row * width + col, value, mask=col < width)


def densify(view):
    rows, width = view.shape
    out = torch.empty(rows, width, device=view.device, dtype=view.dtype)
    copy_rows[(rows,)](view, out, width, view.stride(0), view.stride(1), TILE=triton.next_power_of_2(width))
    return out
