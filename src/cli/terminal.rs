//! Standard output, standard error, output files and the progress bar.

use std::io::{ErrorKind, IsTerminal, Write};
use std::path::Path;

use indicatif::{ProgressBar, ProgressStyle};

use super::arguments::Color;
use crate::analysis::Progress;
use crate::report::printable;
use crate::source::describe;

/// Prints a line on standard error. There is nowhere to report a failure of that.
pub fn note(level: &str, message: &str) {
    let _ = writeln!(std::io::stderr(), "{level}: {}", printable(message));
}

pub fn print_to_stderr(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}

/// A reader that has gone away, as `head` does, is no error.
pub fn print(text: &str) -> Result<(), String> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(format!("cannot write the results: {error}")),
        _ => Ok(()),
    }
}

/// Replaces a file whole or not at all. A link is followed, and a device or pipe is written to directly.
pub fn write_file(path: &Path, text: &str) -> Result<(), String> {
    let write = || {
        let existing = std::fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|it| !it.is_file()) {
            return std::fs::write(path, text);
        }
        let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let mut builder = tempfile::Builder::new();
        // Opened as any new file is, so that it gets the usual permissions.
        let mut file = builder
            .prefix(".addrlint")
            .make_in(target.parent().unwrap_or(&target), |it| std::fs::File::create_new(it))?;
        file.write_all(text.as_bytes())?;
        existing.map_or(Ok(()), |it| file.as_file().set_permissions(it.permissions()))?;
        file.persist(target).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|error| format!("cannot write {}: {}", path.display(), describe(error)))
}

pub fn uses_color(choice: Color, to_file: bool) -> bool {
    let declined = std::env::var_os("NO_COLOR").is_some_and(|it| !it.is_empty())
        || std::env::var_os("TERM").is_some_and(|it| it == "dumb");
    choice == Color::Always || (choice == Color::Auto && !to_file && !declined && std::io::stdout().is_terminal())
}

/// Drawn on standard error, and only if that is a terminal.
pub struct Bar(ProgressBar);

impl Bar {
    pub fn new(activity: &str, items: &str) -> Bar {
        let style = ProgressStyle::with_template(&format!("{activity} {{wide_bar}} {{pos}}/{{len}} {items}"))
            .unwrap_or_else(|_| ProgressStyle::default_bar());
        Bar(ProgressBar::no_length().with_style(style))
    }
}

impl Progress for Bar {
    fn start(&self, files: usize) {
        self.0.set_length(files as u64);
    }

    fn advance(&self) {
        self.0.inc(1);
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
