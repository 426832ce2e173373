//! Kernels in CUDA C++, and the same text built by g++.

use std::process::Command;

use super::{Random, Scratch, batches, compare, pick, simulated, succeed};

const TYPES: [&str; 9] = ["int8_t", "uint8_t", "short", "uint16_t", "int", "unsigned", "long", "size_t", "int"];
const LITERALS: [&str; 12] =
    ["1", "2", "3", "7", "-5", "100", "255u", "-129", "65537", "2654435761u", "0x123456789l", "'\\n'"];
const PLACES: [&str; 12] = [
    "a",
    "b",
    "c",
    "d",
    "a",
    "b",
    "rec.small",
    "rec.wide",
    "rec.halves[1]",
    "pun.whole",
    "pun.parts[2]",
    "pun.pair.high",
];

const HELPERS: &str = "#include <cstddef>
#include <cstdint>
struct Record { int8_t small; long wide; uint16_t halves[3]; };
union Pun { uint32_t whole; int8_t parts[4]; struct { short low, high; } pair; };
template <typename T, typename U> __device__ T blend(T x, U y) { if (x < y) return x ^ y; return x - 3 * y; }
template <typename T> __device__ void bump(T &x, int by = 2) { x += by; }
__device__ inline Record mirrored(Record r) { return {int8_t(r.halves[1]), -r.wide, {1, uint16_t(r.small), 2}}; }
template <typename T> __device__ void touch(char *data, T *at, unsigned &hash) {
  *at = T(1) | T(T(1) << (8 * sizeof(T) - 8));
  hash = hash * 31 + unsigned(reinterpret_cast<char *>(at) - data);
}
";

/// Threads take their turns one after another.
const HARNESS: &str = r#"#include <cstdio>
#include <cstring>
#define __device__
#define __global__
#define __shared__ static
#define __syncthreads()
struct { unsigned x; } threadIdx, blockIdx;
void atomicAdd(unsigned *at, unsigned value) { *at += value; }
#include "kernels.cuh"
alignas(8) char data[1 << 14], marks[1 << 16];
void print(char *bytes, int size, char end) {
  int first = 0, last = size - 1;
  while (first < size && !bytes[first]) ++first;
  while (last >= 0 && !bytes[last]) --last;
  last < 0 ? printf("none%c", end) : printf("%d..%d%c", first, last, end);
  memset(bytes, 0, size);
}
void launch(void (*kernel)(char *, char *, int)) {
  for (blockIdx.x = 0; blockIdx.x < 2; ++blockIdx.x)
    for (threadIdx.x = 0; threadIdx.x < 40; ++threadIdx.x) kernel(data, marks, -77);
  print(data, sizeof data, ' '), print(marks, sizeof marks, '\n');
}
"#;

struct Writer(Random);

impl Writer {
    fn pick(&mut self, items: &[&'static str]) -> &'static str {
        pick(&mut self.0, items)
    }

    fn expr(&mut self, depth: u32) -> String {
        if depth == 0 {
            let kinds: [&[&str]; 4] = [&PLACES, &PLACES, &LITERALS, &["threadIdx.x", "blockIdx.x", "n", "sizeof(rec)"]];
            let kind = self.0.below(kinds.len());
            return self.pick(kinds[kind]).into();
        }
        let (x, y) = (self.expr(depth - 1), self.expr(depth - 1));
        match self.0.below(12) {
            0..4 => format!("({x} {} {y})", self.pick(&["+", "-", "*", "&", "|", "^", "+", "*"])),
            4 | 5 => format!("({x} {} {}({y} % 7 + 9))", self.pick(&["/", "%"]), self.pick(&["", "-"])),
            6 => format!("({x} {} ({y} & 15))", self.pick(&["<<", ">>"])),
            7 => format!("{}({x})", self.pick(&TYPES)),
            8 => format!("({} ? {x} : {y})", self.test(depth - 1)),
            9 => format!("({} {x})", self.pick(&["-", "~", "!"])),
            10 => format!("blend({x}, {y})"),
            _ => format!("table[{x} & 3]"),
        }
    }

    fn test(&mut self, depth: u32) -> String {
        let one = format!("{} {} {}", self.expr(depth), self.pick(&["<", "<=", ">", "!=", ">="]), self.expr(depth));
        if self.0.below(4) > 0 { one } else { format!("{one} {} ({} & 1)", self.pick(&["&&", "||"]), self.expr(0)) }
    }

    fn touch(&mut self) -> String {
        let (outer, inner) = (self.pick(&["long", "int"]), self.pick(&["char", "short", "int"]));
        let (row, column) = (self.expr(2), self.expr(1));
        format!("touch(data, ({inner} *)(reinterpret_cast<{outer} *>(data) + ({row} & 1023)) + ({column} & 7), hash);")
    }

    /// `jumps` are the statements that may leave it.
    fn block(&mut self, depth: u32, jumps: &[&'static str]) -> String {
        let count = 1 + self.0.below(3);
        format!("{{ {} }}", Vec::from_iter((0..count).map(|_| self.statement(depth, jumps))).join("\n"))
    }

    fn statement(&mut self, depth: u32, jumps: &[&'static str]) -> String {
        let (place, value) = (self.pick(&PLACES), self.expr(2));
        let in_loop = ["break;", "continue;", "return;", "break;"];
        match self.0.below(if depth == 0 { 8 } else { 15 }) {
            0 | 1 => format!("{place} {} {value};", self.pick(&["=", "+=", "-=", "*=", "^="])),
            2 | 3 => self.touch(),
            4 => format!("table[{} & 3] = {value};", self.expr(1)),
            5 => self.pick(&["bump(a);", "bump(rec.small, n);", "rec = mirrored(rec);", "b++;", "--c;"]).into(),
            6 => format!("if (({value} & 7) == 3) {}", self.pick(jumps)),
            7 => format!("reinterpret_cast<unsigned char *>(table)[{} & 3] = {value};", self.expr(1)),
            8 | 9 => {
                format!("if ({}) {} else {}", self.test(1), self.block(depth - 1, jumps), self.block(depth - 1, jumps))
            }
            10 => {
                let (step, body) = (1 + self.0.below(4), self.block(depth - 1, &in_loop));
                format!("for (int i = {value} & 7; i > -3; i -= {step}) {{ d += i; {body} }}")
            }
            11 => format!("{{ unsigned i = {value} & 15; do {} while (i >>= 1); }}", self.block(depth - 1, &in_loop)),
            12 => {
                let [first, second, third] = [(); 3].map(|()| self.block(depth - 1, &["break;", "return;"]));
                format!("switch ({value} & 3) {{ case 0: {first} case 2: {second} break; default: {third} }}")
            }
            13 => format!("[&](auto x) {{ {} {place} += x; }}({value});", self.block(depth - 1, &["return;"])),
            _ => format!(
                "{{ auto copy = [=](int x) {{ return x + {}; }}; bump(a); {place} = copy({value}); }}",
                self.expr(1)
            ),
        }
    }

    fn kernel(&mut self, seed: u64) -> String {
        let [a, b, c, d, item] = [(); 5].map(|()| self.pick(&TYPES));
        let body = Vec::from_iter((0..5).map(|_| self.statement(2, &["return;"]))).join("\n");
        format!(
            "__device__ void work{seed}(char *data, int n, unsigned &hash) {{
  {a} a = threadIdx.x * 37 - 500; {b} b = n * blockIdx.x - threadIdx.x; {c} c = n; {d} d = threadIdx.x * threadIdx.x;
  Record rec = {{-3, n, {{4, 5, 6}}}}; Pun pun; pun.whole = threadIdx.x * 0x01f3a507u; {item} table[4] = {{9, 8, 7}};
  {}\n{body}\n  hash += a + 3 * b + 5 * c + 7 * d + rec.small + rec.wide + rec.halves[1] + pun.whole + table[0];\n  {}
}}
__global__ void k{seed}(char *data, char *marks, int n) {{
  __shared__ unsigned total;
  if (threadIdx.x == 0) total = 0;
  __syncthreads();
  unsigned hash = threadIdx.x;
  work{seed}(data, n, hash);
  atomicAdd(&total, hash * (2 * threadIdx.x + 1));
  __syncthreads();
  if (threadIdx.x == 39) marks[(total ^ total >> 16) & 0xffff] = 1;
}}\n",
            self.touch(),
            self.touch()
        )
    }
}

/// Gives how many of the kernels wrote both buffers.
pub fn assert_exact(count: u64) -> u64 {
    let batch = |seeds: std::ops::Range<u64>| {
        let kernels: Vec<String> = seeds.clone().map(|seed| Writer(Random(seed)).kernel(seed)).collect();
        let scratch = Scratch::with("kernels.cuh", HELPERS.to_string() + &kernels.concat());
        let launches: String = seeds.clone().map(|seed| format!("k{seed}<<<2, 40>>>(data, marks, -77);\n")).collect();
        scratch
            .write("run.cu", format!("#include \"kernels.cuh\"\nvoid run(char *data, char *marks) {{\n{launches}}}\n"));
        let calls: String = seeds.map(|seed| format!("launch(k{seed});\n")).collect();
        scratch.write("real.txt", format!("{HARNESS}int main() {{\n{calls}}}\n"));
        let options = ["-std=c++20", "-w", "-fwrapv", "-fno-strict-aliasing", "-x", "c++", "real.txt", "-o", "real"];
        succeed(Command::new("g++").args(options).current_dir(scratch.path()));
        compare(&kernels, &simulated(&scratch, "run.cu"), &succeed(&mut Command::new(scratch.path().join("real"))))
    };
    batches(count).map(batch).sum()
}
