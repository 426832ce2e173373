//! The Python functions that call a C++ one.

use std::path::Path;

use super::cover::Cover;
use super::natives::{User, is_common};
use crate::analysis::Settings;
use crate::analysis::bindings;
use crate::analysis::workspace::Workspace;
use crate::host::python::Entry;
use crate::ir::Name;
use crate::packs::Packs;
use crate::source::{self, FileId};

/// A function with more wrappers than this is run with its parameters free, which stands for them all.
const MAX_WRAPPERS: usize = 4;

pub struct Wrapper<'a> {
    pub entry: Entry<'a>,
    /// Its outermost callers, if all of them are known.
    pub roots: Vec<Entry<'a>>,
}

/// Of the extensions that export one name, a wrapper means that whose file is named most like what it calls, and of those
/// the nearest.
fn means(workspace: &Workspace, (user, owner): (&User<'_>, &str), [own, others]: &[Vec<FileId>; 2]) -> bool {
    let likeness = |binder: FileId| {
        let (path, own) = workspace.path(binder).zip(workspace.path(user.entry.function.span.file))?;
        let named = |path: &Path| source::likeness(path, Path::new(owner)).1;
        Some((named(path).max(named(path.parent()?)), source::likeness(path, own).0))
    };
    own.iter().any(|&own| others.iter().all(|&other| likeness(other) < likeness(own)))
}

/// `None` unless there are some, and all are known.
pub fn wrappers<'a>(
    workspace: &'a Workspace,
    settings: &'a Settings,
    packs: &'a Packs,
    (home, function): (FileId, Name),
    names: &[Name],
) -> Option<Vec<Wrapper<'a>>> {
    let (cover, mut entries) = (Cover::new(workspace, settings, packs), Vec::new());
    for &name in names {
        let mut users = cover.names.calling(packs, home, name)?;
        users.retain(|user| !super::callers::is_example(&user.entry));
        if is_common(name) {
            let binders = bindings::binders_of(workspace, packs, name, (home, function));
            users.retain(|user| user.owners.iter().any(|owner| means(workspace, (user, owner), &binders)));
        }
        entries.extend(users.into_iter().map(|user| user.entry));
    }
    let wrapper = |entry: Entry<'a>| {
        let (roots, gap) = cover.roots(&entry);
        Wrapper { entry, roots: if gap.is_none() && roots.len() <= MAX_WRAPPERS { roots } else { Vec::new() } }
    };
    (1..=MAX_WRAPPERS).contains(&entries.len()).then(|| entries.into_iter().map(wrapper).collect())
}
