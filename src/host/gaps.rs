//! Records what the executor could not follow, and what it left out.

use super::{Flow, MAX_DEPTH, Skipped};
use crate::program::{Gap, Limit};
use crate::source::Span;

impl Flow<'_, '_> {
    /// Code that was not understood may have checked or assigned anything, so no witness can rest on what follows it.
    pub(super) fn lose_track(&mut self, gap: Gap, span: Span) {
        if self.quiet {
            return;
        }
        let span = self.here(span);
        let first = match self.run() {
            Some(run) => &mut self.trace.runs[run].gap,
            None => &mut self.trace.gap,
        };
        if first.as_ref().is_none_or(|(known, _)| gap.is_unparsed() && !known.is_unparsed()) {
            *first = Some((gap, span));
        }
    }

    /// Notes work that is left undone. What was done stays valid, but a fault may lie in the rest.
    pub(super) fn skip(&mut self, gap: Gap, span: Span) {
        self.skip_for(None, gap, span);
    }

    /// The same, for work that bears on one launch alone if that is given.
    pub(super) fn skip_for(&mut self, launch: Option<Span>, gap: Gap, span: Span) {
        let span = self.here(span);
        let list = match self.run() {
            Some(run) => &mut self.trace.runs[run].skipped,
            None => &mut self.trace.skipped,
        };
        if !list.iter().any(|known| known.launch == launch && known.gap == gap) {
            list.push(Skipped { gap, span, launch });
        }
    }

    pub(super) fn skip_past(&mut self, limit: Limit, most: usize) {
        self.skip(Gap::Limit(limit, most), self.site);
    }

    pub(super) fn note_nesting(&mut self) {
        if self.depth >= MAX_DEPTH {
            self.lose_track(Gap::Limit(Limit::Nesting, MAX_DEPTH), self.site);
        }
    }
}
