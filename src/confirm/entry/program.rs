//! The program that calls a C++ entry point.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::{Seen, tool_for};
use crate::analysis::Build;
use crate::confirm::backend::{COMPILE_LIMIT, search_flags};
use crate::confirm::process::{self, End, START_LIMIT, clip, failure};
use crate::findings::{CallPlan, Given, Sign};

const HARNESS: &str = include_str!("../../../kernels/entry.cuh");
pub const FLAGS: [&str; 4] = ["-std=c++17", "-w", "-arch=native", "-lineinfo"];
/// Starts each line that compute-sanitizer prints.
const MARK: &str = "========= ";

pub struct Tools {
    pub nvcc: PathBuf,
    pub sanitizer: PathBuf,
    pub time_limit: Duration,
}

/// With an argument, the program runs the control.
pub fn text(call: &CallPlan) -> String {
    let include = format!("#include <cassert>\n#include {}", serde_json::json!(call.path.to_string_lossy()));
    if call.names == ["main"] {
        return include + "\n";
    }
    let argument = |(name, given): &(String, Given)| match given {
        Given::Number(value) => format!("/* {name} */ Any{{{value}}}"),
        Given::Flag(value) => format!("/* {name} */ {value}"),
        Given::Buffer(bytes) => format!("/* {name} */ Any::buffer({bytes})"),
        _ => format!("/* {name} */ Any{{0}}"),
    };
    let spell = |list: &[(String, Given)]| {
        format!("{}({});", call.names.join("::"), Vec::from_iter(list.iter().map(argument)).join(", "))
    };
    let control =
        call.control.as_deref().map(|list| format!("  if (count > 1) {}\n  else ", spell(list))).unwrap_or("  ".into());
    format!(
        "#define main its_own_main\n{include}\n#undef main\n\n{HARNESS}\nint main(int count, char **) {{\n  using reproducer::Any;\n{control}{}\n  \
         return cudaDeviceSynchronize() != cudaSuccess;\n}}\n",
        spell(&call.witness)
    )
}

pub fn command(call: &CallPlan) -> String {
    format!("compute-sanitizer --tool {}", tool_for(&call.sign))
}

pub fn run(tools: &Tools, call: &CallPlan, build: &Build, folder: &Path) -> Seen {
    let observe = || {
        compile(tools, call, build, folder)?;
        let fault = first_fault(tools, call, false, folder)?
            .ok_or("compute-sanitizer reports nothing, and does not see every fault")?;
        match call.control.as_ref().map(|_| first_fault(tools, call, true, folder)).transpose()?.flatten() {
            Some(other) => Err(format!("at round inputs too, compute-sanitizer reports: {other}")),
            None => Ok(format!("compute-sanitizer reports: {fault}")),
        }
    };
    observe().map_or_else(Seen::Nothing, Seen::Fault)
}

fn compile(tools: &Tools, call: &CallPlan, build: &Build, folder: &Path) -> Result<(), String> {
    std::fs::write(folder.join("entry.cu"), text(call))
        .map_err(|error| format!("cannot write the program: {error}"))?;
    let mut nvcc = Command::new(&tools.nvcc);
    nvcc.args(FLAGS).args(search_flags(build, &[])).args(["entry.cu", "-o", "entry"]);
    let finished = process::run(&mut nvcc, folder, COMPILE_LIMIT, || 0)?;
    let first = finished.log.lines().find(|line| line.contains("error") || line.contains("undefined"));
    finished
        .succeeded()
        .then_some(())
        .ok_or_else(|| format!("it does not build: {}", clip(first.unwrap_or("nvcc gave up"))))
}

/// The first line of the first report that is about this launch.
fn first_fault(tools: &Tools, call: &CallPlan, is_control: bool, folder: &Path) -> Result<Option<String>, String> {
    let mut sanitizer = Command::new(&tools.sanitizer);
    sanitizer
        .args(["--tool", tool_for(&call.sign), "--print-limit", "20", "./entry"])
        .args(is_control.then_some("control"));
    let finished = process::run(&mut sanitizer, folder, tools.time_limit + START_LIMIT, || 0)?;
    let lines =
        Vec::from_iter(finished.log.lines().filter_map(|line| line.strip_prefix(MARK.trim_end())).map(str::trim));
    let is_its = |report: &&[&str]| {
        let has = |words: &str| report.iter().any(|line| line.contains(words));
        match call.sign {
            Sign::Refusal => has("cudaLaunchKernel"),
            Sign::Unwritten | Sign::LeftOut => has("Uninitialized"),
            _ => has(&call.kernel) && !has("Program hit"),
        }
    };
    let mut reports = lines.split(|line| line.is_empty() || *line == "COMPUTE-SANITIZER");
    match reports.find(is_its).and_then(|report| report.first()) {
        None if !matches!(finished.end, End::Exited(_)) => Err(failure(&finished)),
        first => Ok(first.map(|line| clip(line))),
    }
}
