//! Which new files are old ones under another name. As in git, such a pair shares at least half of its text.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::rewind::Rewind;
use crate::analysis::Finding;
use crate::source::{self, in_real_folder};

/// The earlier path of each file that holds a place of a finding and was renamed.
pub fn find(rewind: &mut Rewind<'_>, findings: &[Finding]) -> Result<BTreeMap<PathBuf, PathBuf>, String> {
    let mut added: BTreeMap<&Path, &str> = BTreeMap::new();
    for finding in findings {
        let places = std::iter::once(&finding.location).chain(finding.related.iter().map(|(_, place)| place));
        added.extend(places.map(|place| (place.absolute.as_path(), place.text.as_str())));
    }
    added.retain(|path, _| !rewind.overlay.is_file(path));
    if added.is_empty() {
        return Ok(BTreeMap::new());
    }
    let extensions: BTreeSet<String> =
        added.keys().filter_map(|path| Some(path.extension()?.to_str()?.to_string())).collect();
    let extensions = Vec::from_iter(extensions);
    let is_gone = |path: &&PathBuf| {
        (source::has_extension(path, &extensions) || path.extension().is_none())
            && (!path.is_file() || path.is_symlink() || in_real_folder(path) != **path)
    };
    let gone: Vec<&PathBuf> = rewind.history.files.keys().filter(is_gone).collect();
    rewind.files(gone.iter().copied().cloned())?;
    let read = |path: &&PathBuf| source::read(&rewind.overlay.file(path)).map(|read| read.text).unwrap_or_default();
    let texts: Vec<String> = gone.iter().map(read).collect();

    let (mut pairs, index) = (Vec::new(), Index::new(&texts));
    for (&new, text) in &added {
        for (old, share) in index.alike(text) {
            let same_ending = gone[old].iter().rev().zip(new.iter().rev()).take_while(|(old, new)| old == new).count();
            pairs.push((Reverse((share, same_ending)), new, gone[old]));
        }
    }
    pairs.sort();
    // A file has one successor. Any other copy of it is new.
    let (mut renames, mut taken) = (BTreeMap::new(), FxHashSet::default());
    for (_, new, old) in pairs {
        if !renames.contains_key(new) && taken.insert(old) {
            renames.insert(new.to_path_buf(), old.clone());
        }
    }
    Ok(renames)
}

/// Some texts, by their lines.
struct Index<'t> {
    /// The number of each text that has the line, and how many of its bytes are such lines.
    lines: FxHashMap<&'t str, Vec<(usize, usize)>>,
    sizes: Vec<usize>,
}

impl<'t> Index<'t> {
    fn new(texts: &'t [String]) -> Index<'t> {
        let mut index = Index { lines: FxHashMap::default(), sizes: Vec::new() };
        for (number, text) in texts.iter().enumerate() {
            let lines = bytes_by_line(text);
            index.sizes.push(lines.values().sum());
            for (line, bytes) in lines {
                index.lines.entry(line).or_default().push((number, bytes));
            }
        }
        index
    }

    /// The number of each text that is half like this one or more, and how alike they are, in millionths.
    fn alike(&self, text: &str) -> Vec<(usize, u64)> {
        let lines = bytes_by_line(text);
        let mut shared = vec![0; self.sizes.len()];
        for (line, &ours) in &lines {
            for &(number, theirs) in self.lines.get(line).into_iter().flatten() {
                shared[number] += ours.min(theirs);
            }
        }
        let size = lines.values().sum::<usize>().max(1);
        let shares =
            shared.iter().zip(&self.sizes).map(|(&both, &theirs)| both as u64 * 1_000_000 / size.max(theirs) as u64);
        shares.enumerate().filter(|&(_, share)| share >= 500_000).collect()
    }
}

fn bytes_by_line(text: &str) -> FxHashMap<&str, usize> {
    let mut lines = FxHashMap::default();
    for line in text.lines().map(str::trim) {
        *lines.entry(line).or_default() += line.len();
    }
    lines
}
