//! Finds out from memory alone which elements a kernel touches. This runs in the child process.
//!
//! An element is written if a run changes it. It is read if changing it changes what a run leaves anywhere else.

use super::job::{self, Job, Span};

pub const RESULT: &str = "touched.json";
/// A span's contents repeat after this many bytes, so that a large one is quick to fill.
const PERIOD: usize = 60 << 10;

/// A range of addresses, and a kernel that is launched on it.
pub trait Machine {
    fn write(&mut self, address: i64, bytes: &[u8]) -> Result<(), String>;
    fn read(&mut self, address: i64, bytes: &mut [u8]) -> Result<(), String>;
    fn launch(&mut self) -> Result<(), String>;
}

pub fn read_job() -> Result<Job, String> {
    serde_json::from_slice(&std::fs::read(job::FILE).map_err(|error| error.to_string())?)
        .map_err(|error| error.to_string())
}

/// Writes for each of the job's cells whether it was touched.
pub fn survey(job: &Job, machine: &mut dyn Machine) -> Result<(), String> {
    let mut run = |mut bytes: Vec<u8>| {
        let places = || {
            job.spans.iter().map(|span| (span.bytes.start, place(job, span.bytes.start)..place(job, span.bytes.end)))
        };
        places().try_for_each(|(address, range)| machine.write(address, &bytes[range]))?;
        // A grid with no blocks is refused, and so does nothing.
        if !job.grid.contains(&0) {
            machine.launch()?;
        }
        places().try_for_each(|(address, range)| machine.read(address, &mut bytes[range])).map(|()| bytes)
    };
    let mut touched = vec![false; job.cells.len()];
    // Large positive and then negative values get through a maximum or a minimum, and no store equals both.
    for family in [1, 2] {
        let before = image(job, if job.writes { family } else { 0 });
        let after = run(before.clone())?;
        for (&address, touched) in job.cells.iter().zip(&mut touched) {
            let cell = place(job, address)..place(job, address) + job.width;
            *touched |= job.writes && before[cell.clone()] != after[cell.clone()];
            if job.reads && !*touched {
                let mut changed = before.clone();
                let other = (address..).map(|address| code(address, if job.writes { 0 } else { family }));
                changed[cell.clone()].iter_mut().zip(other).for_each(|(byte, other)| *byte = other);
                let mut outcome = run(changed)?;
                outcome[cell.clone()].copy_from_slice(&after[cell]);
                *touched = outcome != after;
            }
        }
        for _ in 0..if job.reads { 4 } else { 0 } {
            if run(before.clone())? != after {
                return Err("the kernel's results vary from run to run, which hides what it reads".into());
            }
        }
    }
    std::fs::write(RESULT, serde_json::to_vec(&touched).map_err(|error| error.to_string())?)
        .map_err(|error| error.to_string())
}

/// What all spans hold before a run, one after another.
fn image(job: &Job, watched_family: u32) -> Vec<u8> {
    let mut image = Vec::with_capacity(place(job, job.size()));
    for Span { bytes, constant, watched, .. } in &job.spans {
        let (first, end) = (bytes.clone().take(PERIOD), image.len() + (bytes.end - bytes.start) as usize);
        let pattern: Vec<u8> = match *constant {
            Some((value, size)) => first.map(|at| value.to_le_bytes()[at as usize % size]).collect(),
            None => first.map(|at| code(at, if *watched { watched_family } else { 0 })).collect(),
        };
        while image.len() < end {
            image.extend_from_slice(&pattern[..pattern.len().min(end - image.len())]);
        }
    }
    image
}

/// Where an address lies in an image.
fn place(job: &Job, address: i64) -> usize {
    job.spans.iter().map(|span| (address.min(span.bytes.end) - span.bytes.start).max(0) as usize).sum()
}

/// Finite numbers in every floating-point format, which differ from place to place and from family to family.
fn code(address: i64, family: u32) -> u8 {
    let low = ((((address / 2) as u32).wrapping_mul(2_654_435_761) >> 13) + 37 * family) % 128;
    match (address % 2, family) {
        (0, 0) => 0x80 | low as u8,
        (0, _) => low as u8,
        _ => [0x3f, 0x40, 0xc0][family as usize],
    }
}
