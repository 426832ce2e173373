//! The Python functions that call a C++ one.

use super::cover::Cover;
use crate::analysis::Settings;
use crate::analysis::workspace::Workspace;
use crate::host::python::Entry;
use crate::ir::Name;
use crate::packs::Packs;
use crate::source::FileId;

/// A function with more wrappers than this is run with its parameters free, which stands for them all.
const MAX_WRAPPERS: usize = 4;

pub struct Wrapper<'a> {
    pub entry: Entry<'a>,
    /// Its outermost callers, if all of them are known.
    pub roots: Vec<Entry<'a>>,
}

/// `None` unless there are some, and all are known.
pub fn wrappers<'a>(
    workspace: &'a Workspace,
    settings: &'a Settings,
    packs: &'a Packs,
    home: FileId,
    names: &[Name],
) -> Option<Vec<Wrapper<'a>>> {
    let (cover, mut entries) = (Cover::new(workspace, settings, packs), Vec::new());
    for &name in names {
        entries.extend(cover.names.calling(home, name)?.into_iter().filter(|entry| !super::callers::is_example(entry)));
    }
    let wrapper = |entry: Entry<'a>| {
        let (roots, gap) = cover.roots(&entry);
        Wrapper { entry, roots: if gap.is_none() && roots.len() <= MAX_WRAPPERS { roots } else { Vec::new() } }
    };
    (1..=MAX_WRAPPERS).contains(&entries.len()).then(|| entries.into_iter().map(wrapper).collect())
}
