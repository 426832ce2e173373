"""A seed that uses much of Python, PyTorch, Triton and the CuTe DSL."""
import math, torch as th
import cutlass.cute as cute
import triton
from triton import language as tl

SIZES, LIMIT = {"small": 64, "large": 1 << 10}, 2 ** 16


@triton.autotune(configs=[triton.Config({"M": m, "N": 32}, num_warps=4) for m in (16, 64) if m > 8], key=["n"])
@triton.heuristics({"EVEN": lambda args: args["n"] % args["N"] == 0})
@triton.jit
def rows(x, y, m, n, stride, M: tl.constexpr, N: tl.constexpr, EVEN: tl.constexpr = False):
    r = tl.program_id(axis=0).to(tl.int64) * M + tl.arange(0, M)[:, None]
    block = tl.make_block_ptr(y, (m, n), (stride, 1), (0, 0), (M, N), (1, 0))
    for k in range(0, n, N):
        c = k + tl.arange(0, N)[None, :]
        v = tl.load(x + r * stride + c, mask=None if EVEN else (r < m) & (c < n), other=0.0)
        tl.store(block, tl.where(v > 0, v, -v), boundary_check=(0, 1))
        block = tl.advance(block, (0, N))


class Rows(th.autograd.Function):
    @staticmethod
    def forward(ctx, x, *rest, scale=1.5, **options):
        *lead, n = x.shape
        assert x.is_contiguous() and 0 < n <= LIMIT, f"{n!r} is too wide"
        x = x.view(-1, n)[:, ::1].transpose(0, 1).permute(1, 0)
        y = th.empty((math.prod(lead), n), dtype=x.dtype)
        while (m := y.size(-2)) > SIZES["large"] // 3:
            break
        with th.cuda.device(x.device):
            rows[lambda meta: [triton.cdiv(m, meta["M"])]](x, y, m, n, *x.stride()[:1], **options)
        return y


@cute.kernel
def fill(t: cute.Tensor, n):
    i = cute.arch.block_idx()[0] * 128 + cute.arch.thread_idx()[0]
    tile = cute.zipped_divide(cute.make_tensor(t.iterator, cute.make_layout((n, 4), stride=(4, 1))), (1, 4))
    if i < n:
        tile[(None, (i, 0))][0] = 0


@cute.jit
def launch(t, n):
    fill(t, n).launch(grid=(cute.ceil_div(n, 128), 1, 1), block=[128, 1, 1])
