//! Feeds damaged input to each reader in turn, and keeps what makes one panic, abort or hang. See `docs/fuzzing.md`.

mod mutate;
mod targets;

use std::fs;
use std::io::{Seek, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use mutate::Mutator;
use targets::Target;

/// An input that takes longer than this has hung.
const PATIENCE: Duration = Duration::from_secs(60);
/// A long run stops early once it has kept this many inputs.
const MAX_FAILURES: usize = 20;

macro_rules! fuzz {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            fuzz(stringify!($name), targets::$name());
        }
    )*};
}

fuzz!(preprocessor scan cpp_lowering cpp_checks python_lowering python_checks packs baselines settings);

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The files under a folder of the repository, in a fixed order.
fn files(folder: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = walkdir::WalkDir::new(repository().join(folder)).sort_by_file_name().into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path)
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
}

/// Runs the inputs that once failed, then a fixed number of new ones, or as many as fit into `FUZZ_SECONDS`.
fn fuzz(name: &'static str, target: Target) {
    let (beat, beats) = channel();
    let output = repository().join("target/fuzz");
    let current = output.join(format!("{name}.last"));
    fs::create_dir_all(&output).unwrap();
    // A stack overflow or a lack of memory ends the process, so each input is on disk before it is run.
    let mut record = fs::File::create(&current).unwrap();
    let work = move || {
        let (start, seed) = (Instant::now(), setting("FUZZ_SEED").unwrap_or(0));
        let limit = setting("FUZZ_SECONDS").map(Duration::from_secs);
        let goes_on = |count| limit.map_or(count < target.short_run, |limit| start.elapsed() < limit);
        let mut mutator = Mutator::new(seed, &target.seeds, target.dictionary);
        let kept = files(&format!("fuzz/crashes/{name}")).map(|path| fs::read(path).unwrap());
        let fresh = (0..).take_while(|&count| goes_on(count)).map(|_| mutator.input());
        let (mut count, mut accepted, mut slowest, mut failures) = (0, 0, Duration::ZERO, Vec::new());
        for input in kept.chain(fresh) {
            record.rewind().and_then(|()| record.write_all(&input)).unwrap();
            record.set_len(input.len() as u64).and_then(|()| beat.send(()).map_err(std::io::Error::other)).unwrap();
            let began = Instant::now();
            let run = || crate::source::decode(input.clone()).is_ok_and(|decoded| (target.run)(&decoded.text));
            match catch_unwind(AssertUnwindSafe(run)) {
                Ok(whole) => accepted += usize::from(whole),
                Err(_) => {
                    failures.push(output.join(format!("{name}-{seed}-{count}")));
                    fs::write(&failures[failures.len() - 1], &input).unwrap();
                }
            }
            if began.elapsed() > slowest {
                slowest = began.elapsed();
                fs::write(output.join(format!("{name}.slowest")), &input).unwrap();
            }
            count += 1;
            if failures.len() == MAX_FAILURES {
                break;
            }
        }
        println!("{name}: {count} inputs in {:.0?}, {accepted} valid, the slowest {slowest:.1?}", start.elapsed());
        assert!(failures.is_empty(), "these inputs fail: {failures:#?}");
        // Mutants that are all refused at once, or all valid, would test little.
        assert!(0 < accepted && accepted < count);
    };
    let worker = std::thread::Builder::new().stack_size(crate::analysis::STACK_BYTES).spawn(work).unwrap();
    loop {
        match beats.recv_timeout(PATIENCE) {
            Ok(()) => {}
            Err(RecvTimeoutError::Timeout) => panic!("{} hangs", current.display()),
            Err(RecvTimeoutError::Disconnected) => return worker.join().unwrap(),
        }
    }
}
