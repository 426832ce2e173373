//! `addrlint simulate`, and the account that `check` and `show` give of what ran.
#![allow(clippy::unwrap_used)]

mod support;

use std::process::Command;

use support::{BINARY, Output, Scratch, example, examples, finish, fixture};

const HARD: &str = "\
__global__ void spin(float *y) { for (;;) y[threadIdx.x] = 0; }
void endless(float *y) { spin<<<1, 32>>>(y); }
__global__ void fill(float *y, long n) { long i = (long)blockIdx.x * 256 + threadIdx.x; if (i < n) y[i] = 0; }
void vast(long n) { float *y; cudaMalloc(&y, n * 4); fill<<<(n + 255) / 256, 256>>>(y, n); }
__global__ void hidden(float *y) {
  y[threadIdx.x] = 0;
  vendor_fill(y);
}
void opaque(float *y) { hidden<<<1, 32>>>(y); }
";

const TILELANG: &str = "\
import tilelang.language as T
@T.prim_func
def clear(a):
    with T.Kernel(8, threads=128) as block:
        a[block] = 0
";

fn shifted() -> Scratch {
    Scratch::with("a.cu", fixture("kernels/runs/shifted_read.cu"))
}

fn simulate(scratch: &Scratch, args: &[&str]) -> Output {
    scratch.run(&[&["simulate", ".", "--entry"], args].concat())
}

#[test]
fn a_launch_is_printed_as_the_manual_shows_it() {
    let output = simulate(&shifted(), &["run", "--set", "x.size(0)=257"]);
    assert!(output.stdout.contains(&example("docs/simulator.md", "text")), "{}", output.stdout);
    assert_eq!(output.code, 1);
}

#[test]
fn a_triton_launch_runs_at_the_given_size() {
    let text = example("docs/python.md", "python");
    let scratch = Scratch::with("a.py", format!("import triton\nimport triton.language as tl\n{text}"));
    let [whole, short] = ["x.numel()=200", "x.numel()=300"].map(|size| simulate(&scratch, &["run", "--set", size]));
    assert!(whole.stdout.contains("0..199") && whole.code == 0, "{}{}", whole.stdout, whole.stderr);
    assert!(short.stdout.contains("0..255") && short.code == 1, "{}{}", short.stdout, short.stderr);
}

#[test]
fn a_wrong_name_lists_the_right_ones() {
    for (args, listed) in [(&["rnu"][..], "before, run, shift"), (&["run", "--set", "rows=1"], "x.size(0)")] {
        let output = simulate(&shifted(), args);
        assert!(output.stderr.contains(listed) && output.code == 2, "{}", output.stderr);
    }
}

#[test]
fn inputs_that_fail_a_check_are_refused_with_its_place() {
    let output = simulate(&shifted(), &["run", "--set", "x.size(0)=1"]);
    assert!(output.stderr.contains("a check fails, at a.cu:7:3") && output.code == 2, "{}", output.stderr);
}

#[test]
fn a_function_with_no_launch_is_not_called_clean() {
    let output = simulate(&Scratch::with("a.cu", "void idle() {}"), &["idle"]);
    assert!(output.stdout.contains("No launch was reached, so nothing was checked."), "{}", output.stdout);
}

#[test]
fn endless_and_vast_launches_end_within_2_gib() {
    let scratch = Scratch::with("a.cu", HARD);
    for (args, said) in [
        ("endless", "gap: past the limit of 20000000 steps"),
        ("vast --set n=17000000000", "gap: past the limit of 30000000 steps"),
        ("vast --set n=400000000000", "gap: past the limit of 274877906944 bytes"),
    ] {
        let line = format!("ulimit -v 2097152; exec \"$0\" simulate a.cu -j 2 --entry {args}");
        let output = finish(Command::new("sh").args(["-c", &line, BINARY]).current_dir(scratch.path()));
        assert!(output.stdout.contains(said) && output.code == 0, "{args}: {}{}", output.stdout, output.stderr);
    }
}

#[test]
fn every_launch_has_a_status_and_its_gaps() {
    let scratch = Scratch::with("a.cu", HARD);
    scratch.write("b.py", TILELANG);
    let document = scratch.check(&[]);
    let account = document["launches"].as_array().unwrap().iter().map(|launch| {
        [&launch["kernel"], &launch["status"], &launch["gaps"][0]["reason"]].map(|field| field.as_str().unwrap_or(""))
    });
    assert_eq!(
        account.collect::<Vec<_>>(),
        [
            ["spin", "partly", "past the limit of 1500000 steps in a simulated launch"],
            ["fill", "ran", ""],
            ["hidden", "partly", "cannot find `vendor_fill`"],
            ["clear", "not-run", "cannot run a kernel in TileLang"],
        ]
    );
    assert!(scratch.run(&["check"]).stdout.contains("4 launches: 1 ran, 2 ran in part, 1 not run."));
    assert_eq!(["25", "26"].map(|least| scratch.run(&["check", "--min-coverage", least]).code), [0, 1]);
}

#[test]
fn show_says_whether_a_line_ran() {
    let scratch = Scratch::with("a.cu", HARD);
    assert!(scratch.run(&["show", "a.cu:6"]).stdout.contains("line 6: its accesses ran"));
    let shown = scratch.run(&["show", "a.cu:7"]).stdout;
    assert!(shown.contains("line 7: no access ran there") && shown.contains("cannot find `vendor_fill`"), "{shown}");
}

const ROWS: &str = "\
__global__ void clear(float *y, int width) { y[blockIdx.y * width + threadIdx.x] = 0.f; }
__global__ void scale(float *y, int width) { int row = blockIdx.x; for (int i = threadIdx.x; i < width; i += 256) y[row * width + i] *= 2.f; }
void tall(int rows) { clear<<<dim3(1, rows), 64>>>(at::zeros({rows, 64}).data_ptr<float>(), 64); }
void long_rows(at::Tensor y) {
  TORCH_CHECK(y.dim() == 2 && y.is_contiguous());
  scale<<<y.size(0), 256>>>(y.data_ptr<float>(), y.size(1));
}
";

#[test]
fn the_sizes_that_must_work_say_which_limits_are_errors() {
    let scratch = Scratch::with("a.cu", ROWS);
    let both = ["a.cu:2 narrow-index", "a.cu:3 launch-limit"];
    assert!(scratch.findings(&[]).is_empty());
    assert_eq!(scratch.findings(&["--pedantic"]), both);
    scratch.write("addrlint.toml", "[sizes]\noutermost = 1000000\n");
    assert_eq!(scratch.findings(&[]), both);
    scratch.write("addrlint.toml", &examples("docs/configuration.md", "toml")[1]);
    assert_eq!(scratch.findings(&["--pedantic"]), both[1..]);
    scratch.write("addrlint.toml", "[sizes]\nmemory = \"4GiB\"\n");
    assert_eq!(scratch.findings(&["--pedantic"]), both[1..]);
    scratch.write("addrlint.toml", "[sizes]\noutermost = 4096\n");
    assert!(scratch.findings(&["--pedantic"]).is_empty());
}

#[test]
fn a_host_function_with_a_decorator_is_run_as_one() {
    let text = fixture("python/triton/padding_by_default.py").replace("def smooth", "@torch.no_grad()\ndef smooth");
    let output = simulate(&Scratch::with("a.py", text), &["smooth"]);
    assert!(output.stdout.ends_with("1 fault in 1 launch.\n"), "{}", output.stdout);
}
