//! The instances of a function template that its file builds by name.

use super::cover::Cover;
use super::library::Library;
use crate::analysis::workspace::caches::Outcome;
use crate::host::{self, Choice, Entry};
use crate::ir::Decl;
use crate::kernels::Judged;
use crate::program::{Gap, Limit};
use crate::source::{FileId, Span};

const MAX_INSTANTIATIONS: usize = 8;

impl<'a> Cover<'a> {
    fn instantiations(&self, file: FileId, entry: &Entry<'a>) -> Vec<&'a Decl> {
        let all = self.graph.outline(file).filter(|_| entry.function.traits.template);
        let all = all.into_iter().flat_map(|outline| &outline.instantiations);
        all.filter(|own| own.name == entry.function.name).collect()
    }

    /// The gap of a function that is run only with the template arguments of its callers.
    pub(super) fn instantiations_left_out(&self, file: FileId, entry: &Entry<'a>) -> Option<(Gap, Span)> {
        self.instantiations(file, entry).first().map(|own| (Gap::Instantiation, own.name_span))
    }

    /// Runs a function with its template arguments open, and then with those of its explicit instantiations.
    pub(super) fn run_instantiated(&self, file: FileId, entry: &Entry<'a>) -> Outcome {
        let (function, mut outcome) = (entry.function, self.run(file, entry, Choice::All));
        let own = self.instantiations(file, entry);
        let Some(outline) = self.graph.outline(file).filter(|_| !own.is_empty()) else { return outcome };
        let library = Library::new(self.workspace, self.packs, file, outline, self.promises);
        let mut gap = (!entry.classes.is_empty()).then_some(Gap::Instantiation);
        let own = own.into_iter().filter(|_| entry.classes.is_empty());
        let mut traces = own.filter_map(|own| host::trace_instance(&library, entry, own));
        for trace in traces.by_ref().take(MAX_INSTANTIATIONS) {
            match trace {
                Ok(trace) => outcome.add(self.judge((file, outline), trace, self.settings.asked.as_deref())),
                Err(own) => gap = Some(own),
            }
        }
        let gap = traces.next().map(|_| Gap::Limit(Limit::Instances, MAX_INSTANTIATIONS)).or(gap);
        outcome.judged.extend(gap.map(|gap| Judged::unfollowed(function, gap, function.name_span)));
        outcome
    }
}
