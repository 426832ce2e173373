//! Turns all that was not followed or not judged in a run into unknown checks, so that none of it passes for clean.

use std::mem::discriminant;

use super::Case;
use crate::findings::{Check, Property, Verdict};
use crate::host::{MAX_ANCESTORS, Mode, Space};
use crate::program::{Gap, Limit};
use crate::source::Span;

const EVERY_WAY: &str = "every way to it is followed";

impl Case<'_, '_> {
    /// Records that what comes from `span` on is not judged.
    pub fn note_limit(&mut self, limit: Limit, most: usize, span: Span) {
        self.note_gap("all of it is judged", Gap::Limit(limit, most), span);
    }

    pub fn note_gaps(&mut self, whole: Span) {
        let first = self.current().map_or(&self.trace.gap, |run| &run.gap).clone();
        if let Some((gap, span)) = first {
            if gap.is_unparsed() {
                // What did not parse may have changed any index, so no check of this run counts as passed.
                for check in self.checks.iter_mut().filter(|check| check.verdict.is_passed()) {
                    check.verdict = Verdict::unknown(gap.clone(), span);
                }
            }
            self.note_gap("all of it is followed", gap, span);
        }
        for skipped in self.current().map(|run| run.skipped.clone()).unwrap_or_default() {
            self.note_gap("all of it is followed", skipped.gap, skipped.span);
        }
        self.note_host_gaps();
        self.note_unknown_addresses();
        if self.trace.has_long_formula.take() {
            self.note_limit(Limit::FormulaParts, MAX_ANCESTORS, whole);
        }
    }

    /// What the host left out counts against its launches, whose report is the one that a user looks at.
    fn note_host_gaps(&mut self) {
        let site = self.launch().map(|launch| launch.span);
        if site.is_none() && (self.run.is_some() || !self.trace.runs.is_empty()) {
            return;
        }
        let skipped = self.trace.skipped.iter().filter(|skipped| skipped.launch.is_none() || skipped.launch == site);
        let lost = self.trace.gap.clone().filter(|(gap, _)| site.is_some() && gap.is_limit());
        let gaps: Vec<_> = skipped.map(|skipped| (skipped.gap.clone(), skipped.span)).chain(lost).collect();
        for (gap, span) in gaps {
            self.note_gap(EVERY_WAY, gap, span);
        }
    }

    /// A rule has nothing to say of a grid or an address of which nothing is known.
    fn note_unknown_addresses(&mut self) {
        let trace = &*self.trace;
        let sizes = self.launch().into_iter().flat_map(|launch| {
            let grid = launch.grid.map(|size| (size, launch.spans[0]));
            grid.into_iter().chain(launch.block.map(|size| (size, launch.spans[1])))
        });
        let accesses = self.accesses.iter().filter(|access| {
            self.run.is_some()
                && trace[access.buffer].space != Space::Local
                && !matches!(access.mode, Mode::Handed { .. })
        });
        let mut places = sizes.chain(accesses.map(|access| (access.offset, access.span)));
        let unknown = places.find_map(|(node, span)| Some((self.obstacle(trace[node].form)?, span)));
        if let Some((gap, span)) = unknown {
            self.note_gap("its sizes and addresses are known", gap, span);
        }
    }

    /// Keeps one check for each kind of gap.
    fn note_gap(&mut self, property: &'static str, gap: Gap, span: Span) {
        let is_alike = |check: &Check| match (&check.verdict, &gap) {
            _ if check.pattern != Some(property) => false,
            (Verdict::Unknown(Gap::Limit(known, _), _), Gap::Limit(limit, _)) => known == limit,
            (Verdict::Unknown(known, _), _) => discriminant(known) == discriminant(&gap),
            _ => false,
        };
        if !self.checks.iter().any(is_alike) {
            self.checks.push(Check::of_gap(property, gap, span));
        }
    }
}

impl Check {
    pub fn of_unfollowed_way(gap: Gap, span: Span) -> Check {
        Check::of_gap(EVERY_WAY, gap, span)
    }

    pub fn of_gap(property: &'static str, gap: Gap, span: Span) -> Check {
        Check::of_property(Property::new(property, &[]), span, Verdict::unknown(gap, span))
    }
}
