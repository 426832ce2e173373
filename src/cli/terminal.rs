//! Standard output, standard error and the progress bar.

use std::io::{ErrorKind, IsTerminal, Write};

use indicatif::{ProgressBar, ProgressStyle};

use crate::analysis::Progress;
use crate::config::Color;
use crate::report::printable;

/// Prints a line on standard error. There is nowhere to report a failure of that.
pub fn note(level: &str, message: &str) {
    let _ = writeln!(std::io::stderr(), "{level}: {}", printable(message));
}

pub fn print_to_stderr(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}

/// A reader that has gone away, as `head` does, is no error.
pub fn print(text: impl AsRef<[u8]>) -> Result<(), String> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(format!("cannot write the results: {error}")),
        _ => Ok(()),
    }
}

pub fn uses_color(choice: Color, to_file: bool) -> bool {
    let declined = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || std::env::var_os("TERM").is_some_and(|terminal| terminal == "dumb");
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
