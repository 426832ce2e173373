//! Times addrlint on pinned corpora against `ast-grep` with one trivial pattern, and against itself. The commands of a
//! row run in turn, so that a busy machine slows them alike.
//!
//! `cargo bench --bench scan -- [ROW...] [ROUNDS]`
#![allow(clippy::unwrap_used, clippy::print_stdout)]

#[path = "../tests/support/mod.rs"]
mod support;

use std::io::Read;
use std::process::{Command, Stdio};
use std::time::Instant;

use regex::Regex;
use support::pitch_linear::HEADER;
use support::{Scratch, fixture, median, package, places};
use wait4::Wait4;

const ROUNDS: usize = 5;
const COPIES: usize = 10;

type Row = (&'static str, fn(usize));

const ROWS: [Row; 7] = [
    ("cutlass", cutlass),
    ("header", header),
    ("copies", copies),
    ("flashinfer", flashinfer),
    ("triton", triton),
    ("simulate", simulate),
    ("kernels", kernels),
];

fn main() -> Result<(), String> {
    let (mut rounds, mut chosen) = (ROUNDS, Vec::new());
    for argument in std::env::args().skip(1).filter(|argument| argument != "--bench") {
        match (argument.parse(), ROWS.iter().find(|(name, _)| *name == argument)) {
            (Ok(count @ 1..), _) => rounds = count,
            (_, Some(row)) => chosen.push(*row),
            _ => {
                return Err(format!(
                    "{argument} is no count of rounds, nor one of {}",
                    ROWS.map(|(name, _)| name).join(", ")
                ));
            }
        }
    }
    for (name, row) in if chosen.is_empty() { &ROWS[..] } else { &chosen } {
        println!("\n{name}: medians of {rounds} rounds");
        row(rounds);
    }
    Ok(())
}

fn cutlass(rounds: usize) {
    let corpus = Scratch::cutlass();
    let one_thread = Entrant::of("on 1 thread", vec![check(&corpus, "1", &[])]);
    let [ours, alone, peer] =
        race(rounds, [Entrant::addrlint("addrlint", &corpus, &[]), one_thread, Entrant::peer(&corpus, &["cpp"])]);
    ours.compare(&peer);
    alone.compare(&ours);
}

fn header(rounds: usize) {
    let corpus = Scratch::cutlass();
    let [one, all] =
        race(rounds, [Entrant::addrlint("one header", &corpus, &[HEADER]), Entrant::addrlint("all", &corpus, &[])]);
    one.compare(&all);
}

/// Each copy has its own names for its data members, so that what is known of one says little of the next.
fn copies(rounds: usize) {
    let (one, many, member) = (Scratch::cutlass(), Scratch::new(), Regex::new(r"\b[a-z]\w*_\b").unwrap());
    for entry in walkdir::WalkDir::new(one.path()).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
        let name = entry.path().strip_prefix(one.path()).unwrap().to_str().unwrap();
        let text = one.read(name);
        for copy in 0..COPIES {
            let renamed = member.replace_all(&text, format!("${{0}}{copy}_"));
            many.write(format!("copy{copy}/{name}"), format!("// Copy {copy}.\n{renamed}"));
        }
    }
    let [found, wanted] = [&many, &one].map(|project| places(&project.check(&[])).len());
    println!("findings: {found} in the copies, {wanted} in one");
    let [many, one] = race(rounds, [Entrant::addrlint("10 copies", &many, &[]), Entrant::addrlint("one", &one, &[])]);
    many.compare(&one);
}

fn flashinfer(rounds: usize) {
    let corpus = Scratch::new();
    corpus.copy_in(&package("flashinfer").join("flashinfer"), "flashinfer");
    let [ours, peer] =
        race(rounds, [Entrant::addrlint("addrlint", &corpus, &[]), Entrant::peer(&corpus, &["cpp", "python"])]);
    ours.compare(&peer);
}

/// `ADDRLINT_PEER` is the program of an earlier release.
fn triton(rounds: usize) {
    let Some(program) = std::env::var_os("ADDRLINT_PEER") else { return println!("set ADDRLINT_PEER for this row") };
    let corpora = ["liger", "fla"].map(Scratch::python_of);
    let earlier = |corpus: &Scratch| {
        let mut command = Command::new(&program);
        command.args(["check", "--exit-zero", "--jobs", "2"]).current_dir(corpus.path());
        command
    };
    let ours = Entrant::of("addrlint", corpora.iter().map(|corpus| check(corpus, "2", &[])).collect());
    let [ours, peer] = race(rounds, [ours, Entrant::of("earlier release", corpora.iter().map(earlier).collect())]);
    ours.compare(&peer);
}

/// Both sides start a process, read the kernels and run every program.
fn simulate(rounds: usize) {
    let corpus = Scratch::with("five.py", include_str!("five.py"));
    let mut interpreter = Command::new("python3");
    interpreter.arg("five.py").current_dir(corpus.path());
    interpreter.env("PYTHONPATH", package("triton")).env("TRITON_INTERPRET", "1");
    let args = ["simulate", "five.py", "--entry", "run"];
    let said = corpus.run(&args).stdout;
    assert!(said.ends_with("0 faults in 5 launches.\n"), "{said}");
    let ours = Entrant::of("addrlint", vec![corpus.command(&args)]);
    let [ours, peer] = race(rounds, [ours, Entrant::of("interpreter", vec![interpreter])]);
    ours.compare(&peer);
}

/// Each copy of the examples has its own names for its functions.
fn kernels(rounds: usize) {
    let function = Regex::new(r"(?:void|def) (\w+)\(").unwrap();
    let [few, many] = [COPIES, COPIES * COPIES].map(|copies| {
        let corpus = Scratch::new();
        for name in ["bytes.cu", "matmul.cu", "tails.cu", "views.cu", "widths.cu", "elementwise.py"] {
            let text = fixture(&format!("examples/{name}"));
            let names = Vec::from_iter(function.captures_iter(&text).map(|found| found[1].to_owned()));
            let own = Regex::new(&format!(r"\b({})\b", names.join("|"))).unwrap();
            for copy in 0..copies {
                corpus.write(format!("copy{copy}/{name}"), &*own.replace_all(&text, format!("${{0}}_{copy}")));
            }
        }
        corpus
    });
    let [many, few] =
        race(rounds, [Entrant::addrlint("100 copies", &many, &[]), Entrant::addrlint("10 copies", &few, &[])]);
    many.compare(&few);
}

fn check(corpus: &Scratch, jobs: &str, args: &[&str]) -> Command {
    let mut command = corpus.command(&[&["check", "--exit-zero", "--jobs", jobs], args].concat());
    command.env("ADDRLINT_TIMINGS", "1");
    command
}

/// Commands whose times are summed, with what each round measured.
struct Entrant {
    name: &'static str,
    commands: Vec<Command>,
    rounds: Vec<Measure>,
}

#[derive(Default)]
struct Measure {
    wall: f64,
    cpu: f64,
    peak_mib: f64,
    phases: Vec<(String, f64)>,
}

fn race<const N: usize>(rounds: usize, mut entrants: [Entrant; N]) -> [Entrant; N] {
    for _ in 0..rounds {
        entrants.iter_mut().for_each(Entrant::run);
    }
    entrants.iter().for_each(Entrant::print);
    entrants
}

impl Entrant {
    fn of(name: &'static str, commands: Vec<Command>) -> Entrant {
        Entrant { name, commands, rounds: Vec::new() }
    }

    fn addrlint(name: &'static str, corpus: &Scratch, args: &[&str]) -> Entrant {
        Entrant::of(name, vec![check(corpus, "2", args)])
    }

    fn peer(corpus: &Scratch, languages: &[&str]) -> Entrant {
        // Without this, ast-grep takes `.h` for C and skips `.inl`.
        corpus.write("sgconfig.yml", "ruleDirs: []\nlanguageGlobs:\n  cpp: ['*.h', '*.inl', '*.cu', '*.cuh']\n");
        let search = |language: &&str| {
            let mut command = Command::new(package("ast-grep").join("bin/ast-grep"));
            command.args(["run", "--threads", "2", "--lang", language, "-p", "$P += $X"]).current_dir(corpus.path());
            command
        };
        Entrant::of("ast-grep", languages.iter().map(search).collect())
    }

    fn run(&mut self) {
        let mut measure = Measure::default();
        for command in &mut self.commands {
            let (start, mut said) = (Instant::now(), String::new());
            let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
            child.stderr.take().unwrap().read_to_string(&mut said).unwrap();
            let ended = child.wait4().unwrap();
            measure.wall += start.elapsed().as_secs_f64();
            assert!(ended.status.success(), "{command:?}: {said}");
            measure.cpu += (ended.rusage.utime + ended.rusage.stime).as_secs_f64();
            measure.peak_mib = measure.peak_mib.max((ended.rusage.maxrss >> 20) as f64);
            let phases =
                said.lines().filter_map(|line| line.strip_prefix("timing: ")?.strip_suffix(" s")?.split_once(' '));
            measure.phases.extend(phases.map(|(name, time)| (name.into(), time.parse().unwrap())));
        }
        self.rounds.push(measure);
    }

    fn print(&self) {
        let middle = |figure: &dyn Fn(&Measure) -> f64| median(self.rounds.iter().map(figure).collect());
        let peak = self.rounds.iter().map(|round| round.peak_mib).fold(0.0, f64::max);
        println!(
            "{:<15}{:7.2} s, CPU {:7.2} s, peak {peak:4} MiB",
            self.name,
            middle(&|round| round.wall),
            middle(&|round| round.cpu)
        );
        let phases = self.rounds[0].phases.iter().enumerate();
        let phases: Vec<_> =
            phases.map(|(at, phase)| format!("{} {:.2}", phase.0, middle(&|round| round.phases[at].1))).collect();
        if !phases.is_empty() {
            println!("  seconds on all threads: {}", phases.join(", "));
        }
    }

    fn compare(&self, other: &Entrant) {
        let ratio = |figure: fn(&Measure) -> f64| {
            median(self.rounds.iter().zip(&other.rounds).map(|(ours, theirs)| figure(ours) / figure(theirs)).collect())
        };
        let [wall, cpu, memory] = [ratio(|round| round.wall), ratio(|round| round.cpu), ratio(|round| round.peak_mib)];
        println!("{} / {}: time {wall:.3}, CPU time {cpu:.3}, memory {memory:.2}", self.name, other.name);
    }
}
