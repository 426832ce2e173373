//! Child processes that cannot outlive their time, or addrlint.

use std::fs::File;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// For a child that only starts and answers.
pub const START_LIMIT: Duration = Duration::from_secs(60);
const MAX_LOG_BYTES: u64 = 64 << 20;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Makes Ctrl-C and a termination signal end the children and unwind, so that temporary files are removed.
pub fn catch_interrupts() {
    // Without a handler the default action ends addrlint, which is the next best thing.
    let _ = ctrlc::set_handler(|| INTERRUPTED.store(true, Ordering::Relaxed));
}

pub fn is_interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

pub enum End {
    Exited(ExitStatus),
    TimedOut,
    /// It printed so much that it could have filled the disk.
    Flooded,
}

pub struct Finished {
    pub end: End,
    /// Standard output and standard error together.
    pub log: String,
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        matches!(self.end, End::Exited(status) if status.success())
    }

    /// Whether it ran into a trap instruction.
    pub fn trapped(&self) -> bool {
        #[cfg(unix)]
        if let End::Exited(status) = self.end {
            return matches!(
                std::os::unix::process::ExitStatusExt::signal(&status),
                Some(libc::SIGILL | libc::SIGTRAP)
            );
        }
        false
    }
}

/// Runs a command inside `folder`. The time limit starts anew whenever `progress` gives another number.
pub fn run(
    command: &mut Command,
    folder: &Path,
    limit: Duration,
    progress: impl Fn() -> usize,
) -> Result<Finished, String> {
    if is_interrupted() {
        return Err("interrupted".into());
    }
    let log_path = folder.join("log");
    let start = |command: &mut Command| {
        let log = File::create(&log_path)?;
        // A compiler that is killed leaves its own temporary files where they are removed with ours.
        command.current_dir(folder).env("TMPDIR", folder).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(command, 0);
        command.spawn()
    };
    let mut child =
        start(command).map_err(|error| format!("cannot start {}: {error}", command.get_program().display()))?;
    let (mut since, mut seen) = (Instant::now(), progress());
    let end = loop {
        if let Ok(Some(status)) = child.try_wait() {
            break End::Exited(status);
        }
        if progress() != seen {
            (since, seen) = (Instant::now(), progress());
        }
        if std::fs::metadata(&log_path).is_ok_and(|metadata| metadata.len() > MAX_LOG_BYTES) {
            break End::Flooded;
        }
        if since.elapsed() > limit || is_interrupted() {
            break End::TimedOut;
        }
        std::thread::sleep(Duration::from_millis(10));
    };
    kill_group(&mut child);
    Ok(Finished { end, log: String::from_utf8_lossy(&std::fs::read(&log_path).unwrap_or_default()).into_owned() })
}

/// Ends the child and whatever it started.
#[allow(unsafe_code)]
fn kill_group(child: &mut Child) {
    #[cfg(unix)]
    if let Ok(group) = libc::pid_t::try_from(child.id()) {
        // SAFETY: `killpg` takes no pointers, and the group is the one that was made for this child.
        unsafe { libc::killpg(group, libc::SIGKILL) };
    }
    let _ = child.kill();
    let _ = child.wait();
}

pub fn failure(finished: &Finished) -> String {
    match finished.end {
        End::TimedOut => "the probe did not finish within its time limit".into(),
        End::Flooded => "the probe was stopped for printing too much".into(),
        End::Exited(_) => format!("the probe crashed: {}", last_words(finished)),
    }
}

pub fn last_words(finished: &Finished) -> String {
    match (finished.log.lines().rfind(|line| !line.trim().is_empty()), &finished.end) {
        (Some(line), _) => clip(line.trim_start_matches("error: ")),
        (None, End::Exited(status)) => status.to_string(),
        (None, End::TimedOut | End::Flooded) => "no answer in time".into(),
    }
}

pub fn clip(line: &str) -> String {
    line.chars().take(400).collect()
}
