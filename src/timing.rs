//! Where the time goes, if `ADDRLINT_TIMINGS` is set. Any layer may name a phase, and no result depends on one.
//!
//! Phases nest, since code is parsed when a check first needs it. Each moment of a thread counts for its innermost one.

use std::cell::Cell;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

#[derive(Clone, Copy)]
pub enum Phase {
    Find,
    Read,
    Index,
    Preprocess,
    Parse,
    Classes,
    Trace,
    Judge,
    Simulate,
    Assemble,
}

const NAMES: [&str; 10] =
    ["find", "read", "index", "preprocess", "parse", "classes", "trace", "judge", "simulate", "assemble"];

static IS_WANTED: LazyLock<bool> = LazyLock::new(|| std::env::var_os("ADDRLINT_TIMINGS").is_some());
static NANOSECONDS: [AtomicU64; NAMES.len()] = [const { AtomicU64::new(0) }; NAMES.len()];
thread_local!(static CURRENT: Cell<Option<(Phase, Instant)>> = const { Cell::new(None) });

/// A phase lasts until this is dropped. It holds the phase to go back to.
pub struct Entered(Option<Phase>);

impl Phase {
    #[must_use]
    pub fn enter(self) -> Entered {
        Entered(switch_to(Some(self)))
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        switch_to(self.0);
    }
}

fn switch_to(next: Option<Phase>) -> Option<Phase> {
    let now = IS_WANTED.then(Instant::now)?;
    let (phase, since) = CURRENT.replace(next.map(|phase| (phase, now)))?;
    NANOSECONDS[phase as usize].fetch_add((now - since).as_nanos() as u64, Ordering::Relaxed);
    Some(phase)
}

/// A line for each phase, with its seconds summed over all threads. Empty unless that was asked for.
pub fn lines() -> String {
    let line = |(name, time): (&&str, &AtomicU64)| {
        format!("timing: {name} {:.3} s\n", time.load(Ordering::Relaxed) as f64 / 1e9)
    };
    NAMES.iter().zip(&NANOSECONDS).filter(|_| *IS_WANTED).map(line).collect()
}
