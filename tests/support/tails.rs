//! Small programs around one kernel, whose launch drops a tail unless its callers rule that out.

pub const KERNEL: &str = "\
__global__ void negate(float *v, int count) {
  int at = blockIdx.x * blockDim.x + threadIdx.x;
  if (at < count) v[at] = -v[at];
}
";
pub const LAUNCHER: &str = "void start(float *v, int count) { negate<<<count / 128, 128>>>(v, count); }\n";
pub const PROTOTYPE: &str = "void start(float *v, int count);\n";
pub const CARELESS: &str = "void careless(float *v, int count) { start(v, count); }\n";

pub const TRITON_IMPORTS: &str = "import triton\nimport triton.language as tl\n";
pub const TRITON_KERNEL: &str = "\
@triton.jit
def negate(v, count, WIDTH: tl.constexpr):
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    tl.store(v + at, -tl.load(v + at, mask=at < count), mask=at < count)
";
pub const TRITON_LAUNCHER: &str = "def start(v, count):\n    negate[(count // 128,)](v, count, WIDTH=128)\n";

pub fn careful(number: usize) -> String {
    format!("void careful{number}(float *v, int count) {{ assert(count % 128 == 0); start(v, count); }}\n")
}

pub fn times(count: usize, piece: impl Fn(usize) -> String) -> String {
    (0..count).map(piece).collect()
}
