//! What the checks of several files share.

use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::FxHashMap;

use crate::frontend::python::Source;
use crate::host::python::ModuleId;
use crate::ir::{Identity, Name, Outline};
use crate::kernels::Judged;
use crate::source::{FileId, Span};

pub struct Module {
    pub source: Arc<Source>,
    pub outline: Outline,
}

/// What the checks of several files share.
#[derive(Default)]
pub struct Cache {
    /// By the function whose launches were run.
    pub outcomes: Mutex<FxHashMap<Span, Shared<Outcome>>>,
    /// Where each dotted path leads from each file.
    pub imports: Mutex<FxHashMap<(FileId, Name), Option<ModuleId>>>,
}

/// A result that the first thread to need it works out.
pub type Shared<T> = Arc<OnceLock<Arc<T>>>;
/// The function that was run, whether that was on the device, and the files that were asked about.
pub type Start = (Identity, bool, u64);

/// What the checks of several files share.
#[derive(Default)]
pub struct Launches {
    pub outcomes: Mutex<FxHashMap<Start, Shared<Outcome>>>,
    pub callers: Mutex<FxHashMap<FileId, Shared<Callers>>>,
}

/// What running one function gave.
#[derive(Default)]
pub struct Outcome {
    pub judged: Vec<Judged>,
    /// Each function that was run on the way.
    pub entered: Vec<Identity>,
    /// Each host function among those, by its name, with each function that led to it.
    pub reached: Vec<(Name, Span)>,
}

impl Outcome {
    pub fn add(&mut self, other: Outcome) {
        self.judged.extend(other.judged);
        self.entered.extend(other.entered);
        self.reached.extend(other.reached);
    }
}

/// For each name, the functions that mention it, by their place among the file's functions.
pub struct Callers(pub FxHashMap<Name, Vec<usize>>);
