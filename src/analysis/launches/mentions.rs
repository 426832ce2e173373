//! Which files of the workspace mention a name, without keeping their text.

use std::hash::BuildHasher;
use std::path::{Path, PathBuf};

use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::analysis::python::is_python;
use crate::analysis::workspace::Workspace;
use crate::contracts::Packs;
use crate::source;

/// Shorter names are too common to look for.
const MIN_LENGTH: usize = 3;

pub struct Mentions(Vec<Entry>);

struct Entry {
    path: PathBuf,
    /// The hashes of its words, in order.
    words: Box<[u32]>,
    has_launch: bool,
}

fn hash(word: &[u8]) -> u32 {
    FxBuildHasher.hash_one(word) as u32
}

impl Mentions {
    pub fn of<'w>(workspace: &'w Workspace, packs: &Packs) -> &'w Mentions {
        workspace.launches.mentions.get_or_init(|| {
            let launches: Vec<&str> =
                packs.vocabulary.launches.iter().map(String::as_str).chain(["<<<", "<< <", "__global__"]).collect();
            Mentions::among(workspace, |it| !is_python(it), &launches)
        })
    }

    /// Indexes the files that are `wanted`. One that holds any of `launches` may hold a launch.
    pub fn among(workspace: &Workspace, wanted: fn(&Path) -> bool, launches: &[&str]) -> Mentions {
        let entry = |path: &Path| {
            let text = Some(path).filter(|it| wanted(it)).and_then(|it| workspace.peek(it));
            let text = text.filter(|it| !source::is_generated(it))?;
            let words = text.as_bytes().split(|it| !it.is_ascii_alphanumeric() && *it != b'_');
            let mut words: Vec<u32> =
                words.filter(|it| it.len() >= MIN_LENGTH).map(hash).collect::<FxHashSet<_>>().into_iter().collect();
            words.sort_unstable();
            let compiled = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("cu"));
            let has_launch =
                compiled || launches.iter().any(|it| memchr::memmem::find(text.as_bytes(), it.as_bytes()).is_some());
            Some(Entry { path: path.to_path_buf(), words: words.into(), has_launch })
        };
        Mentions(workspace.sources().filter_map(entry).collect())
    }

    /// The files that may hold a word, nearest to `from` first, each with whether it may hold a launch.
    pub fn files(&self, word: &str, from: &Path) -> Vec<(&Path, bool)> {
        let wanted = hash(word.as_bytes());
        let mut found: Vec<&Entry> = self.0.iter().filter(|it| it.words.binary_search(&wanted).is_ok()).collect();
        let shared = |path: &Path| path.components().zip(from.components()).take_while(|(a, b)| a == b).count();
        found.sort_by_cached_key(|it| {
            (std::cmp::Reverse(shared(&it.path)), it.path.file_stem() != from.file_stem(), it.path.clone())
        });
        found.into_iter().map(|it| (it.path.as_path(), it.has_launch)).collect()
    }
}
