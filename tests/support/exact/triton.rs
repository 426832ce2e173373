//! Kernels in Triton, and the same text in its interpreter or on a GPU.

use std::path::Path;
use std::process::Command;

use super::{Random, Scratch, batches, compare, pick, simulated, succeed};

const TYPES: [&str; 8] = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "int32"];
const VARIABLES: [&str; 3] = ["a", "b", "c"];

const HELPERS: &str = "import triton
import triton.language as tl

@triton.jit
def blend(x, y, BY: tl.constexpr):
    if BY > 2:
        x = x * BY
    return x ^ y, y
";

/// Pointers are handed over as numbers, so that the interpreter needs no PyTorch.
const ORACLE: &str = r#"import os
import numpy
import triton
import triton.language as tl
import kernels

@triton.jit
def start(data, marks, n, KERNEL: tl.constexpr):
    KERNEL(data.to(tl.pointer_type(tl.int8)), marks.to(tl.pointer_type(tl.int8)), n)

def launch(kernel):
    if os.environ["TRITON_INTERPRET"] == "1":
        # With this NumPy, the interpreter cannot take a tensor for a bound.
        kernels.range = lambda start, end, step: range(start.handle.data.item(), end, step)
        buffers = [numpy.zeros(size, numpy.int8) for size in (1 << 13, 1 << 16)]
        start[(2,)](*(it.ctypes.data for it in buffers), -77, kernel)
    else:
        import torch
        buffers = [torch.zeros(size, dtype=torch.int8, device="cuda") for size in (1 << 13, 1 << 16)]
        kernel[(2,)](*buffers, -77)
        buffers = [it.cpu().numpy() for it in buffers]
    written = [numpy.flatnonzero(it) for it in buffers]
    print(*(f"{it[0]}..{it[-1]}" if len(it) else "none" for it in written))

numpy.seterr(all="ignore")
"#;

struct Writer {
    random: Random,
    types: [&'static str; 3],
}

impl Writer {
    fn pick(&mut self, items: &[&'static str]) -> &'static str {
        pick(&mut self.random, items)
    }

    /// A block of 16 lanes. No sum overflows, since the interpreter refuses that.
    fn expr(&mut self, depth: u32) -> String {
        if depth == 0 {
            return self.pick(&["a", "b", "c", "a", "b", "c", "lanes", "(lanes + n)", "(lanes * pid)"]).into();
        }
        let (x, y, ty) = (self.expr(depth - 1), self.expr(depth - 1), self.pick(&TYPES));
        match self.random.below(13) {
            0..3 => format!("({x} {} {y})", self.pick(&["+", "-", "*", "&", "|", "^"])),
            3 => format!("({x} {} {})", self.pick(&["+", "-", "*"]), self.pick(&["3", "100", "n", "pid"])),
            4 | 5 => {
                let sign = if ty.starts_with('u') { "" } else { self.pick(&["", "-"]) };
                format!(
                    "({x}.to(tl.{ty}) {} ({sign}(({y}.to(tl.int32) & 7) + 2)).to(tl.{ty}))",
                    self.pick(&["//", "%"])
                )
            }
            6 => format!("({x}.to(tl.{ty}) {} ({y} & 7).to(tl.{ty}))", self.pick(&["<<", ">>"])),
            7 => format!("{x}.to(tl.{ty})"),
            8 => format!("tl.where({}, {x}, {y})", self.test(depth - 1)),
            9 => format!("tl.{}({x}, {y})", self.pick(&["minimum", "maximum"])),
            10 => format!("({x} + tl.{}({y}.to(tl.int32) >> 5, axis=0))", self.pick(&["sum", "max", "min", "cumsum"])),
            11 => format!("blend({x}, {y}, {})[0]", self.pick(&["1", "3"])),
            _ => format!(
                "tl.sum(({x}.to(tl.int32)[:, None] * {y}.to(tl.int16)[None, :]) >> 5, axis={})",
                self.pick(&["0", "1"])
            ),
        }
    }

    fn test(&mut self, depth: u32) -> String {
        format!("({} {} {})", self.expr(depth), self.pick(&["<", "<=", ">", "!=", ">="]), self.expr(depth))
    }

    fn scalar(&mut self) -> String {
        format!("tl.sum({}.to(tl.int16).to(tl.int32), axis=0)", self.expr(1))
    }

    fn touch(&mut self) -> Vec<String> {
        vec![
            format!("at, inside = {}.to(tl.int32) & 4095, {} | (lanes == 5)", self.expr(2), self.test(0)),
            "tl.store(data + at, 1, mask=inside)".into(),
            "h = h * 31 + tl.where(inside, at, 0)".into(),
        ]
    }

    fn block(&mut self, depth: u32) -> Vec<String> {
        let count = 1 + self.random.below(2);
        (0..count).flat_map(|_| self.statement(depth)).map(|line| format!("    {line}")).collect()
    }

    fn statement(&mut self, depth: u32) -> Vec<String> {
        let variable = self.random.below(VARIABLES.len());
        let (name, ty) = (VARIABLES[variable], self.types[variable]);
        let lead = match self.random.below(if depth == 0 { 6 } else { 10 }) {
            0..3 => return vec![format!("{name} = {}.to(tl.{ty})", self.expr(2))],
            3 | 4 => return self.touch(),
            5 => {
                let window = format!("data + 4096, (20, 50), (64, 1), ({} & 31, 40), (8, 16), (1, 0)", self.scalar());
                return vec![format!(
                    "tl.store(tl.make_block_ptr({window}), tl.full((8, 16), 1, tl.int8), boundary_check=(0, 1))"
                )];
            }
            6 | 7 => {
                let test = format!("if {} % 3 > 0:", self.scalar());
                return [vec![test], self.block(depth - 1), vec!["else:".into()], self.block(depth - 1)].concat();
            }
            8 => format!("for i{depth} in range({} & 7, -2, -3):", self.scalar()),
            // Triton refuses a name that is a constant in one loop and a variable in another.
            _ => format!("for s{depth} in tl.static_range(1, 3):"),
        };
        let add = format!("    h += {}", lead.split(' ').nth(1).unwrap());
        [vec![lead, add], self.block(depth - 1)].concat()
    }

    fn kernel(seed: u64) -> String {
        let mut random = Random(seed);
        let types = [(); 3].map(|()| pick(&mut random, &TYPES));
        let (mut writer, [a, b, c]) = (Writer { random, types }, types);
        let mut lines = vec![
            "pid, lanes = tl.program_id(0), tl.arange(0, 16)".into(),
            format!(
                "a, b, c = (lanes * 37 - 300).to(tl.{a}), (n * pid - lanes).to(tl.{b}), (lanes * lanes * n).to(tl.{c})"
            ),
            "h = lanes".into(),
        ];
        lines.extend(writer.touch());
        (0..4).for_each(|_| lines.extend(writer.statement(2)));
        lines.extend([format!("if pid * {} % 5 == 1:", writer.scalar()), "    return".into()]);
        lines.push("total = tl.sum((h + a.to(tl.int32) * 3 + b.to(tl.int32) * 5 + c.to(tl.int32)) * (2 * lanes + 1) % 100000007, axis=0)".into());
        lines.push("tl.store(marks + ((total ^ (total >> 16)) & 65535), 1)".into());
        format!("\n@triton.jit\ndef k{seed}(data, marks, n):\n    {}\n", lines.join("\n    "))
    }
}

/// With `packages`, the kernels run in the interpreter that lies there. Gives how many of them wrote both buffers.
pub fn assert_exact(count: u64, packages: Option<&Path>) -> u64 {
    let batch = |seeds: std::ops::Range<u64>| {
        let kernels: Vec<String> = seeds.clone().map(Writer::kernel).collect();
        let scratch = Scratch::with("kernels.py", HELPERS.to_string() + &kernels.concat());
        let launches: String =
            seeds.clone().map(|seed| format!("    kernels.k{seed}[(2,)](data, marks, -77)\n")).collect();
        let buffers =
            "    data = torch.empty(8192, dtype=torch.int8)\n    marks = torch.empty(65536, dtype=torch.int8)\n";
        scratch.write("run.py", format!("import torch\nimport kernels\ndef run():\n{buffers}{launches}"));
        let calls: String = seeds.map(|seed| format!("launch(kernels.k{seed})\n")).collect();
        scratch.write("real.py", ORACLE.to_string() + &calls);
        let mut python = Command::new("python3");
        python.arg("real.py").current_dir(scratch.path()).envs(packages.map(|folder| ("PYTHONPATH", folder)));
        python.env("TRITON_INTERPRET", if packages.is_some() { "1" } else { "0" });
        // With its optimiser on, the `ptxas` of Triton 3.6.0 changes what kernel 445 stores.
        python.env("DISABLE_PTXAS_OPT", "1");
        compare(&kernels, &simulated(&scratch, "run.py"), &succeed(&mut python))
    };
    // Compiling for a GPU takes a core for each batch.
    std::thread::scope(|scope| {
        let threads: Vec<_> = batches(count).map(|seeds| scope.spawn(|| batch(seeds))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    })
}
