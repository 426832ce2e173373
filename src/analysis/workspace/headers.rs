//! The parsed headers that one batch hands on to the next. A library's are included from all over a project.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use super::Parsed;
use crate::source::FileId;

/// The text of all that are kept.
const MAX_BYTES: usize = 32 << 20;

#[derive(Default)]
pub struct Headers(Mutex<FxHashMap<FileId, Header>>);

pub struct Header {
    pub parsed: Arc<Parsed>,
    pub bytes: usize,
    /// How many lookups have had it in reach. Those of each earlier batch count half.
    pub uses: u32,
}

impl Headers {
    pub fn get(&self, file: FileId) -> Option<Arc<Parsed>> {
        self.kept().get(&file).map(|header| Arc::clone(&header.parsed))
    }

    /// Adds those of a batch, and keeps the ones that were used most.
    pub fn add(&self, used: impl Iterator<Item = (FileId, Header)>) {
        let mut kept = self.kept();
        kept.values_mut().for_each(|header| header.uses = header.uses.div_ceil(2));
        for (file, header) in used {
            let earlier = kept.get(&file).map_or(0, |header| header.uses);
            kept.insert(file, Header { uses: header.uses.saturating_add(earlier), ..header });
        }
        let mut all: Vec<(FileId, Header)> = kept.drain().collect();
        all.sort_by_key(|(_, header)| (std::cmp::Reverse(header.uses), header.bytes));
        let mut room = MAX_BYTES;
        kept.extend(
            all.into_iter().filter(|(_, header)| room.checked_sub(header.bytes).inspect(|&left| room = left).is_some()),
        );
    }

    fn kept(&self) -> MutexGuard<'_, FxHashMap<FileId, Header>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
