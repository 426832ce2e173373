"""Five everyday Triton kernels, which `simulate` and Triton's interpreter both run."""

import triton
import triton.language as tl

SIZE, TILE = 256, 32


@triton.jit
def add(x, y, out, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < count) + tl.load(y + at, at < count), at < count)


@triton.jit
def softmax(x, out, columns, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * columns + column
    row = tl.load(x + at, column < columns, other=-1e30)
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(out + at, powers / tl.sum(powers, 0), column < columns)


@triton.jit
def rms_norm(x, weight, out, columns, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * columns + column
    row = tl.load(x + at, column < columns, other=0.0)
    scale = tl.rsqrt(tl.sum(row * row, 0) / columns + 1e-6)
    tl.store(out + at, row * scale * tl.load(weight + column, column < columns), column < columns)


@triton.jit
def transpose(x, out, size, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[None, :]
    tl.store(out + columns * size + rows, tl.load(x + rows * size + columns))


@triton.jit
def matmul(a, b, out, SIZE: tl.constexpr, BLOCK: tl.constexpr):
    steps = tl.arange(0, BLOCK)
    rows = tl.program_id(0) * BLOCK + steps[:, None]
    columns = tl.program_id(1) * BLOCK + steps[None, :]
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for start in range(0, SIZE, BLOCK):
        left = tl.load(a + rows * SIZE + start + steps[None, :])
        total += tl.dot(left, tl.load(b + (start + steps[:, None]) * SIZE + columns))
    tl.store(out + rows * SIZE + columns, total)


def run(x, y, out):
    tiles = (SIZE // TILE, SIZE // TILE)
    add[(SIZE * SIZE // 1024,)](x, y, out, SIZE * SIZE, BLOCK=1024)
    softmax[(SIZE,)](x, out, SIZE, BLOCK=SIZE)
    rms_norm[(SIZE,)](x, y, out, SIZE, BLOCK=SIZE)
    transpose[tiles](x, out, SIZE, BLOCK=TILE)
    matmul[tiles](x, y, out, SIZE=SIZE, BLOCK=TILE)


if __name__ == "__main__":
    import numpy
    from triton.runtime.interpreter import TensorHandle

    # The interpreter's own kind of pointer needs no PyTorch.
    kind, arrays = tl.pointer_type(tl.float32), [numpy.ones(SIZE * SIZE, numpy.float32) for _ in range(3)]
    run(*(tl.tensor(TensorHandle(numpy.array([own.ctypes.data], numpy.uint64), kind), kind) for own in arrays))
    assert (arrays[2] == SIZE).all()
