//! Which files of the workspace mention a name, without keeping their text.

use std::hash::BuildHasher;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Workspace;
use crate::ir::Name;
use crate::source::is_python;
use crate::timing::Phase;

/// After this many words, a list of all words costs less than a look at each file.
const MAX_SEARCHES: usize = 40;

/// The files of one language. They are read when the first question is asked, by all threads that ask one.
#[derive(Default)]
pub struct Mentions {
    /// In order of path.
    entries: OnceLock<Vec<Entry>>,
    /// How many entries some thread has taken to read.
    taken: AtomicUsize,
    read: OnceLock<()>,
    /// The entries that have each word that was asked about.
    answers: Mutex<FxHashMap<u32, Arc<[usize]>>>,
    /// Each word of each entry, in order: its hash in the upper half, and the entry in the lower.
    pairs: OnceLock<Vec<u64>>,
    /// The entries that define each macro.
    macros: OnceLock<FxHashMap<Name, Vec<usize>>>,
}

struct Entry {
    path: PathBuf,
    words: OnceLock<Arc<Words>>,
}

struct Words {
    /// In order. A generated file has none.
    hashes: Box<[u32]>,
    macros: Box<[Name]>,
    has_launch: bool,
    is_link: bool,
}

fn hash(word: &[u8]) -> u32 {
    FxBuildHasher.hash_one(word) as u32
}

impl Mentions {
    pub fn of(workspace: &Workspace) -> &Mentions {
        workspace.mentions[0].read(workspace, |path| !is_python(path))
    }

    pub fn of_python(workspace: &Workspace) -> &Mentions {
        workspace.mentions[1].read(workspace, is_python)
    }

    /// The same files, of which those that have changed are yet to be read.
    pub fn fork(&self, changed: &[&Path]) -> Mentions {
        let entry = |Entry { path, words }: &Entry| {
            let is_current = words.get().is_some_and(|words| !words.is_link) && !changed.contains(&path.as_path());
            Entry { path: path.clone(), words: if is_current { words.clone() } else { OnceLock::new() } }
        };
        let entries = self.entries.get().map(|entries| OnceLock::from(Vec::from_iter(entries.iter().map(entry))));
        Mentions { entries: entries.unwrap_or_default(), ..Mentions::default() }
    }

    /// Indexes the files that are `wanted`.
    fn read(&self, workspace: &Workspace, wanted: fn(&Path) -> bool) -> &Mentions {
        if self.read.get().is_some() {
            return self;
        }
        let _phase = Phase::Index.enter();
        let entries = self.entries.get_or_init(|| {
            let mut paths: Vec<&Path> = workspace.sources().filter(|path| wanted(path)).collect();
            paths.sort_unstable();
            paths.into_iter().map(|path| Entry { path: path.to_path_buf(), words: OnceLock::new() }).collect()
        });
        let read = |entry: &Entry| {
            entry.words.get_or_init(|| Arc::new(Words::of(workspace, &entry.path)));
        };
        std::iter::from_fn(|| entries.get(self.taken.fetch_add(1, Ordering::Relaxed))).for_each(read);
        // Other threads may still be at the last few.
        self.read.get_or_init(|| entries.iter().for_each(read));
        self
    }

    fn listed(&self, entries: &[Entry], hash: u32) -> Arc<[usize]> {
        let pairs = self.pairs.get_or_init(|| {
            let (_phase, mut pairs) = (Phase::Index.enter(), Vec::new());
            for (entry, index) in entries.iter().zip(0..) {
                let hashes = entry.words.get().map_or(&[][..], |words| &words.hashes);
                pairs.extend(hashes.iter().map(|&hash| u64::from(hash) << 32 | index));
            }
            pairs.sort_unstable();
            pairs
        });
        let from = &pairs[pairs.partition_point(|&pair| pair >> 32 < u64::from(hash))..];
        from.iter().take_while(|&&pair| pair >> 32 == u64::from(hash)).map(|&pair| pair as u32 as usize).collect()
    }

    /// The word under which a file is listed if it defines this name at its top level.
    pub fn definition_of(name: &str) -> String {
        format!("def {name}")
    }

    /// The word under which a file is listed if it includes one of this name.
    pub fn inclusion_of(name: &str) -> String {
        format!("include {name}")
    }

    /// The files that define a macro.
    pub fn definers(&self, name: Name) -> impl Iterator<Item = &Path> {
        let entries = self.entries.get().map_or(&[][..], Vec::as_slice);
        let macros = self.macros.get_or_init(|| {
            let mut macros: FxHashMap<Name, Vec<usize>> = FxHashMap::default();
            for (index, entry) in entries.iter().enumerate() {
                let own = entry.words.get().map_or(&[][..], |words| &words.macros);
                own.iter().for_each(|&name| macros.entry(name).or_default().push(index));
            }
            macros
        });
        macros.get(&name).into_iter().flatten().map(|&index| entries[index].path.as_path())
    }

    /// Whether a file may hold a word.
    pub fn has(&self, path: &Path, word: &str) -> bool {
        let entries = self.entries.get().map_or(&[][..], Vec::as_slice);
        let entry = entries.binary_search_by(|entry| entry.path.as_path().cmp(path)).ok().map(|index| &entries[index]);
        entry
            .and_then(|entry| entry.words.get())
            .is_some_and(|words| words.hashes.binary_search(&hash(word.as_bytes())).is_ok())
    }

    /// The files that may hold a word, nearest to `from` first, each with whether it may hold a launch.
    pub fn files<'m, 'p>(&'m self, word: &str, from: &'p Path) -> impl Iterator<Item = (&'m Path, bool)> + use<'m, 'p> {
        let (wanted, entries) = (hash(word.as_bytes()), self.entries.get().map_or(&[][..], Vec::as_slice));
        let has = |&index: &usize| {
            entries[index].words.get().is_some_and(|words| words.hashes.binary_search(&wanted).is_ok())
        };
        let answers = || self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        let known = answers().get(&wanted).cloned();
        let answer = known.unwrap_or_else(|| {
            let is_busy = answers().len() >= MAX_SEARCHES;
            let answer = if is_busy { self.listed(entries, wanted) } else { (0..entries.len()).filter(has).collect() };
            Arc::clone(answers().entry(wanted).or_insert(answer))
        });
        let describe = move |&index: &usize| {
            let Entry { path, words } = &entries[index];
            (path.as_path(), words.get().is_some_and(|words| words.has_launch))
        };
        // The paths are in order, so those in one folder stand together. Each folder adds what the one below it lacked.
        let mut taken = None;
        from.ancestors().chain([Path::new("")]).flat_map(move |folder| {
            let start = answer.partition_point(|&index| entries[index].path.as_path() < folder);
            let end = start + answer[start..].partition_point(|&index| entries[index].path.starts_with(folder));
            let (inner_start, inner_end) = taken.replace((start, end)).unwrap_or((start, start));
            let new = answer[start..inner_start].iter().chain(&answer[inner_end..end]).map(describe);
            let (namesakes, others): (Vec<_>, Vec<_>) = new.partition(|(path, _)| is_namesake(path, from));
            namesakes.into_iter().chain(others)
        })
    }
}

/// Whether two files differ only in their folders and their extensions.
fn is_namesake(a: &Path, b: &Path) -> bool {
    fn stem(path: &Path) -> &[u8] {
        let bytes = path.as_os_str().as_encoded_bytes();
        let name = &bytes[memchr::memrchr(MAIN_SEPARATOR as u8, bytes).map_or(0, |separator| separator + 1)..];
        &name[..memchr::memrchr(b'.', name).unwrap_or(name.len())]
    }
    stem(a) == stem(b)
}

impl Words {
    fn of(workspace: &Workspace, path: &Path) -> Words {
        let text = workspace.peek_handwritten(path).unwrap_or_default();
        let compiled = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cu"));
        let has_launch = compiled || workspace.triggers().launches.are_in(&text);
        // Most words are repeats, which this keeps out of the sort.
        let (mut recent, mut hashes, mut macros) = ([None; 1024], Vec::new(), Vec::new());
        for_each_word(text.as_bytes(), |word| {
            let hash = hash(word);
            if recent[hash as usize % recent.len()].replace(hash) != Some(hash) {
                hashes.push(hash);
            }
        });
        if is_python(path) {
            let defined = text.lines().filter_map(|line| line.strip_prefix("def ").or(line.strip_prefix("class ")));
            let names = defined.filter_map(|rest| rest.split(['(', ':', '[']).next());
            hashes.extend(names.map(|name| hash(Mentions::definition_of(name.trim()).as_bytes())));
        } else {
            hashes
                .extend(crate::frontend::definitions(&text).map(|name| hash(Mentions::definition_of(name).as_bytes())));
            for (keyword, rest) in crate::frontend::directive_lines(&text) {
                match keyword {
                    "define" => macros.extend(
                        rest.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().map(Name::new),
                    ),
                    "include" => {
                        let name = rest.split(['"', '<', '>']).nth(1).and_then(|path| path.rsplit(['/', '\\']).next());
                        hashes.extend(name.map(|name| hash(Mentions::inclusion_of(name).as_bytes())));
                    }
                    _ => {}
                }
            }
        }
        hashes.sort_unstable();
        hashes.dedup();
        Words { hashes: hashes.into(), macros: macros.into(), has_launch, is_link: path.is_symlink() }
    }
}

/// Finds the ends of words in a mask of 64 bytes at a time, since a branch on each byte is mostly guessed wrong.
pub fn for_each_word<'t>(bytes: &'t [u8], mut visit: impl FnMut(&'t [u8])) {
    let mut start = None;
    for (chunk, base) in bytes.chunks(64).zip((0..).step_by(64)) {
        let mask = word_bytes(chunk);
        let mut edges = mask ^ (mask << 1 | u64::from(start.is_some()));
        while edges != 0 {
            let at = base + edges.trailing_zeros() as usize;
            edges &= edges - 1;
            match start.take() {
                Some(start) => visit(&bytes[start..at]),
                None => start = Some(at),
            }
        }
    }
    start.map(|start| &bytes[start..]).into_iter().for_each(visit);
}

/// A bit for each of up to 64 bytes that may be in a word.
fn word_bytes(chunk: &[u8]) -> u64 {
    let mut flags = [0u8; 64];
    for (flag, &byte) in flags.iter_mut().zip(chunk) {
        *flag = u8::from(
            ((byte | 32).wrapping_sub(b'a') < 26) | (byte.wrapping_sub(b'0') < 10) | (byte == b'_') | (byte > 127),
        );
    }
    // The product gathers the lowest bits of eight bytes in its top one.
    let gathered = |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |mask, eight| mask << 8 | gathered(eight))
}

#[cfg(test)]
mod tests {
    #[test]
    fn words_are_found_at_any_place_in_a_chunk() {
        for padding in 0..140 {
            let (text, mut found) = (format!("{}one(é, x2) two_2 end", " ".repeat(padding)), Vec::new());
            super::for_each_word(text.as_bytes(), |word| found.push(word.to_vec()));
            assert_eq!(found, ["one", "é", "x2", "two_2", "end"].map(str::as_bytes));
        }
    }
}
