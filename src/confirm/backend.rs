//! Compiles and runs probes, on a GPU or on the host.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::compiler::Compiler;
use super::observation::Diff;
use super::process::{self, End, START_LIMIT, clip, failure, last_words};
use super::task::{self, Task};
use super::toolkit::{HOW_TO_GET, Toolkit};
use super::{Choice, Options, gpu, source};
use crate::analysis::Build;
use crate::findings::Experiment;

pub const COMPILE_LIMIT: Duration = Duration::from_secs(180);

pub struct Backend {
    kind: Kind,
    pub cuda_includes: Vec<PathBuf>,
    /// The compiler and the device, for the reader.
    pub description: String,
    time_limit: Duration,
}

enum Kind {
    Gpu { nvrtc: PathBuf, architecture: String, runs: bool },
    Host { compiler: Compiler },
}

#[derive(Clone, Copy)]
pub enum Probe {
    Laws,
    /// With `traps`, a misaligned access must end it, as on a GPU.
    Launch {
        traps: bool,
    },
}

impl Backend {
    /// The error says what is missing and how to get it.
    pub fn open(options: &Options, scratch: &Path) -> Result<Backend, String> {
        let toolkit = Toolkit::find(options.cuda.as_deref(), scratch);
        let (kind, description) = match options.backend {
            Choice::Gpu => open_gpu(options, &toolkit, scratch)?,
            Choice::Auto if options.compile_only.is_some() => open_gpu(options, &toolkit, scratch)?,
            Choice::Host => open_host(scratch)?,
            Choice::Auto => open_gpu(options, &toolkit, scratch)
                .or_else(|gpu| open_host(scratch).map_err(|host| format!("{gpu}; and {host}")))?,
        };
        Ok(Backend { kind, cuda_includes: toolkit.include_folders, description, time_limit: options.time_limit })
    }

    pub fn name(&self) -> &'static str {
        if matches!(self.kind, Kind::Gpu { .. }) { "gpu" } else { "host" }
    }

    /// The error is the compiler's first.
    pub fn compile(&self, probe: &str, kind: Probe, build: &Build, folder: &Path) -> Result<(), String> {
        let flags = search_flags(build, &self.cuda_includes);
        let (mut command, text) = match &self.kind {
            Kind::Gpu { nvrtc, architecture, .. } => {
                let options =
                    ["--std=c++17", "-default-device", "-w", &format!("-arch={architecture}")].map(String::from);
                (
                    task::command(&Task::Compile {
                        nvrtc: nvrtc.clone(),
                        options: options.into_iter().chain(flags).collect(),
                    })?,
                    probe.to_string(),
                )
            }
            Kind::Host { compiler } => {
                let mut command = compiler.command();
                command.args(HOST_FLAGS).args(flags).args([gpu::SOURCE, "-o", "probe"]);
                match kind {
                    Probe::Laws => (command, format!("{probe}\n{}", source::HOST_WORKER)),
                    Probe::Launch { traps } => {
                        command.args(["-shared", "-fPIC", "-fwrapv"]).args(TRAP_FLAGS.iter().filter(|_| traps));
                        (command, probe.to_string())
                    }
                }
            }
        };
        std::fs::write(folder.join(gpu::SOURCE), text).map_err(|error| format!("cannot write the probe: {error}"))?;
        let finished = process::run(&mut command, folder, COMPILE_LIMIT, || 0)?;
        if matches!(finished.end, End::TimedOut) {
            return Err("the compiler ran out of time".into());
        }
        // The lines before the first error name the includes that lead to it, and a path may hold the word too.
        let first =
            ["error:", "error", ""].iter().find_map(|word| finished.log.lines().find(|line| line.contains(word)));
        let first = first.unwrap_or("");
        let lacks_headers = self.cuda_includes.is_empty()
            && (first.contains("No such file") && ["cuda", "vector_types"].iter().any(|word| first.contains(word))
                || matches!(kind, Probe::Launch { .. })
                    && ["half", "bfloat16"].iter().any(|word| first.contains(word)));
        let hint = if lacks_headers { format!("; the CUDA headers are needed: {HOW_TO_GET}") } else { String::new() };
        if finished.succeeded() {
            Ok(())
        } else {
            Err(format!("it does not compile: {}{hint}", clip(first.trim_start_matches("error: "))))
        }
    }

    /// Runs a compiled probe's cases. One that crashes or hangs costs only itself: the rest go on in a new process.
    pub fn run(&self, experiments: &[&Experiment], folder: &Path) -> Vec<Result<Diff, String>> {
        let output = |index: usize| folder.join(format!("{index}.out"));
        let mut results = Vec::new();
        while results.len() < experiments.len() {
            let first = results.len();
            let done = || (first..experiments.len()).take_while(|&index| output(index).exists()).count();
            let finished = self
                .runner(first, experiments, folder)
                .and_then(|mut command| process::run(&mut command, folder, self.limit(), done));
            for (index, experiment) in experiments.iter().enumerate().skip(first).take(done()) {
                let diff = std::fs::read(output(index)).ok().and_then(|bytes| Diff::new(&bytes, experiment));
                results.push(diff.ok_or_else(|| "the probe's output is damaged".to_string()));
            }
            if results.len() < experiments.len() {
                results.push(Err(finished.map_or_else(|reason| reason, |finished| failure(&finished))));
            }
        }
        results
    }

    /// Runs the job in `folder`. Gives `false` if a misaligned access ended it.
    pub fn launch(&self, folder: &Path, traps: bool) -> Result<bool, String> {
        self.may_run(folder)?;
        let on_gpu = matches!(self.kind, Kind::Gpu { .. });
        let finished = process::run(&mut task::command(&Task::Launch { on_gpu })?, folder, self.limit(), || 0)?;
        let misaligned =
            if on_gpu { last_words(&finished) == "misaligned address" } else { traps && finished.trapped() };
        match finished.end {
            _ if misaligned || finished.succeeded() => Ok(!misaligned),
            // The worker ended by itself, and said why.
            End::Exited(status) if status.code().is_some() => {
                Err(format!("the launch failed: {}", last_words(&finished)))
            }
            _ => Err(failure(&finished)),
        }
    }

    /// Opening a device takes a while when many processes do it at once.
    fn limit(&self) -> Duration {
        if self.name() == "gpu" { self.time_limit + Duration::from_secs(20) } else { self.time_limit }
    }

    fn may_run(&self, folder: &Path) -> Result<(), String> {
        let Kind::Gpu { runs: false, architecture, .. } = &self.kind else { return Ok(()) };
        let size = std::fs::metadata(folder.join(gpu::CUBIN)).map_or(0, |metadata| metadata.len());
        Err(format!("compiled to a CUBIN of {size} bytes for {architecture}, and not run"))
    }

    fn runner(&self, first: usize, experiments: &[&Experiment], folder: &Path) -> Result<Command, String> {
        self.may_run(folder)?;
        match &self.kind {
            Kind::Gpu { .. } => task::command(&Task::Run {
                first,
                cases: experiments
                    .iter()
                    .map(|experiment| ((experiment.window.end - experiment.window.start) as usize, experiment.shared))
                    .collect(),
            }),
            Kind::Host { .. } => {
                let mut command = Command::new(folder.join("probe"));
                command.arg(first.to_string());
                Ok(command)
            }
        }
    }
}

/// Device code is seldom strict C++, and reads its fragments through other types.
pub const HOST_FLAGS: [&str; 8] =
    ["-std=c++17", "-O1", "-w", "-fpermissive", "-fno-access-control", "-fno-strict-aliasing", "-x", "c++"];

pub const TRAP_FLAGS: [&str; 2] = ["-fsanitize=alignment", "-fsanitize-undefined-trap-on-error"];

pub fn search_flags(build: &Build, cuda_includes: &[PathBuf]) -> Vec<String> {
    let folders = build.include_folders.iter().chain(cuda_includes).map(|folder| format!("-I{}", folder.display()));
    folders.chain(build.defines.iter().map(|define| format!("-D{define}"))).collect()
}

fn open_gpu(options: &Options, toolkit: &Toolkit, scratch: &Path) -> Result<(Kind, String), String> {
    let ask = |task: Task| {
        let finished = process::run(&mut task::command(&task)?, scratch, START_LIMIT, || 0)?;
        if finished.succeeded() { Ok(finished.log.trim().to_string()) } else { Err(last_words(&finished)) }
    };
    let device = match &options.compile_only {
        Some(architecture) => Ok(format!("{architecture} no device")),
        None => ask(Task::Identify).map_err(|cause| {
            format!("{cause}: install a driver from nvidia.com on a machine with a GPU, or use --backend host")
        }),
    };
    let nvrtc = toolkit.nvrtc.clone().filter(|_| !toolkit.include_folders.is_empty());
    let nvrtc = nvrtc.ok_or_else(|| format!("NVRTC or its headers were not found: {HOW_TO_GET}"));
    let (device, nvrtc) = match (device, nvrtc) {
        (Err(first), Err(second)) => return Err(format!("{first}; and {second}")),
        (device, nvrtc) => (device?, nvrtc?),
    };
    let version = ask(Task::Version { nvrtc: nvrtc.clone() })?;
    let (architecture, name) = device.split_once(' ').unwrap_or((&device, ""));
    let description = format!("{name} ({architecture}), NVRTC {version} from {}", nvrtc.display());
    Ok((Kind::Gpu { nvrtc, architecture: architecture.into(), runs: options.compile_only.is_none() }, description))
}

fn open_host(scratch: &Path) -> Result<(Kind, String), String> {
    Compiler::find(scratch).map(|(compiler, version)| (Kind::Host { compiler }, version))
}
