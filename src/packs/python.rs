//! What packs say of Python libraries: stand-ins for their modules, and the words that make a file worth reading.

use std::sync::{Arc, OnceLock};

use super::FALLBACK_FILE;
use crate::frontend::python::{self, Source};
use crate::ir::{Name, Outline};
use crate::source::Text;

#[derive(Default)]
pub struct Python {
    /// Text without which a function launches no kernel.
    pub launches: Vec<String>,
    /// Text that makes a function worth checking although it launches none.
    pub starts: Vec<String>,
    /// Text without which a kernel has no index.
    pub indices: Vec<String>,
    /// Text without which a function allocates no tensor.
    pub allocations: Vec<String>,
    /// Each language that is not read, with text that only its kernels hold.
    pub unread: Vec<(Name, Vec<String>)>,
    modules: Vec<(Name, Arc<Text>, OnceLock<Outline>)>,
}

impl Python {
    /// `names` are separated by spaces. Several packs may add to one module.
    pub(super) fn add(&mut self, names: &str, code: String) {
        let text = Arc::new(Text::new(code));
        self.modules.extend(names.split_whitespace().map(|name| (Name::new(name), Arc::clone(&text), OnceLock::new())));
    }

    pub fn has_module(&self, name: Name) -> bool {
        self.modules.iter().any(|(module, ..)| *module == name)
    }

    /// What each pack declares in a module, in the order of the packs.
    pub fn outlines(&self, name: Name) -> impl Iterator<Item = &Outline> {
        self.modules.iter().filter(move |(module, ..)| *module == name).map(|(_, text, outline)| {
            let survey = || python::survey(text.as_str()).unwrap_or_default();
            outline.get_or_init(|| python::outline(&Source::new(FALLBACK_FILE, Arc::clone(text)), &survey()))
        })
    }
}
