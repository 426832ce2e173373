//! What a file leaves to those that include it, as `kernels.cu` does with the tile size and the types of its `main.cu`.
//!
//! A file has one set of tokens, so it takes such macros only if all of its includers agree on them.

use std::path::Path;

use rustc_hash::FxHashSet;

use super::Workspace;
use super::mentions::Mentions;
use crate::frontend::{self, Directive, Includes, Macros, Site, Tokens};
use crate::ir::Name;
use crate::source::{FileId, is_header, is_python};

/// How many includers deep a macro is looked for, and along how many ways.
const MAX_DEPTH: usize = 3;
const MAX_WAYS: usize = 16;
/// Of the files that include one of some name, only the nearest are asked which file they mean.
const MAX_CANDIDATES: usize = 48;

impl Workspace {
    /// A way to a file that gives it macros which it lacks, if all ways do so alike. `tokens` are those that it has by itself.
    pub(super) fn way_to(&self, file: FileId, tokens: &Tokens, given: &Macros) -> Option<Vec<Site>> {
        let names = Some(self.open_names(file, tokens)).filter(|names| !names.is_empty())?;
        let mut ways = Vec::from_iter(self.sites(file)?.into_iter().map(|site| vec![site]));
        let meanings = |way: &[Site]| frontend::meanings(file, self, (given, way), &names);
        let alone = meanings(&[])?;
        for _ in 0..MAX_DEPTH {
            let taken = Vec::from_iter(ways.into_iter().filter_map(|way| Some((meanings(&way)?, way))));
            let (first, way) = taken.first()?;
            if taken.iter().all(|other| other.0 == *first) && *first != alone {
                return Some(way.clone());
            }
            ways = Vec::new();
            for (own, way) in taken {
                let outer = if own == alone { self.sites(way[0].0)? } else { Vec::new() };
                ways.extend(outer.iter().map(|&site| [&[site], &way[..]].concat()));
                ways.extend(outer.is_empty().then_some(way));
            }
            (ways.len() <= MAX_WAYS).then_some(())?;
        }
        None
    }

    /// The source file that alone includes this one, and whose declarations it can therefore see.
    pub fn sole_includer(&self, file: FileId) -> Option<FileId> {
        let sites = self.path(file).filter(|path| !is_python(path)).and_then(|_| self.sites(file))?;
        let [(includer, _)] = sites[..] else { return None };
        self.path(includer).filter(|path| !is_header(path)).map(|_| includer)
    }

    /// The words of a file that some other file defines as macros. One that it only tests is settled if it includes such a file.
    fn open_names(&self, file: FileId, tokens: &Tokens) -> Vec<Name> {
        let (mentions, own, mut seen) = (Mentions::of(self), self.path(file), FxHashSet::default());
        let mut is_foreign = |word: &Name| mentions.definers(*word).any(|path| Some(path) != own) && seen.insert(*word);
        let used = Vec::from_iter(tokens.words().filter(&mut is_foreign));
        let mut tested = Vec::from_iter(self.directives(file).iter().flat_map(Directive::tested).filter(is_foreign));
        if !tested.is_empty() {
            let included = self.closure([file]).into_iter().filter(|&other| other != file);
            let included: FxHashSet<&Path> = included.filter_map(|other| self.path(other)).collect();
            tested.retain(|&name| mentions.definers(name).all(|path| !included.contains(path)));
        }
        [used, tested].concat()
    }

    /// The directives that include a file. Those in CUDA files count alone, if there are any. `None` for too many.
    fn sites(&self, file: FileId) -> Option<Vec<Site>> {
        let path = self.path(file)?;
        let word = Mentions::inclusion_of(path.file_name()?.to_str()?);
        let mut candidates = Vec::from_iter(Mentions::of(self).files(&word, path).map(|(includer, _)| includer));
        let is_cuda = |path: &&Path| path.extension().is_some_and(|ending| ending == "cu" || ending == "cuh");
        if candidates.iter().any(is_cuda) {
            candidates.retain(is_cuda);
        }
        let mut sites = Vec::new();
        for includer in candidates.into_iter().take(MAX_CANDIDATES).map(|includer| self.id(includer)) {
            let own = (0..self.directives(includer).len()).filter(|&index| self.target(includer, index) == Some(file));
            sites.extend(own.map(|index| (includer, index)).filter(|_| includer != file));
            (sites.len() <= MAX_WAYS).then_some(())?;
        }
        Some(sites)
    }
}
