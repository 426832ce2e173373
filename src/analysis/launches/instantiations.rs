//! The instances of a function template that its file builds by name.

use super::cover::Cover;
use super::library::Library;
use crate::analysis::workspace::caches::Outcome;
use crate::host::{self, Choice, Entry};
use crate::kernels::Judged;
use crate::program::{Gap, Limit};
use crate::source::FileId;

const MAX_INSTANTIATIONS: usize = 8;

impl<'a> Cover<'a> {
    /// Runs a function with its template arguments open, and then with those of its explicit instantiations.
    pub(super) fn run_instantiated(&self, file: FileId, entry: &Entry<'a>) -> Outcome {
        let (function, mut outcome) = (entry.function, self.run(file, entry, Choice::All));
        let is_plain_template = function.traits.template && entry.classes.is_empty();
        let Some(outline) = self.graph.outline(file).filter(|_| is_plain_template) else { return outcome };
        let own = Vec::from_iter(outline.instantiations.iter().filter(|own| own.signature.name == function.name));
        if own.is_empty() {
            return outcome;
        }
        let library = Library::new(self.workspace, self.packs, file, outline, self.promises);
        let mut traces = own.into_iter().filter_map(|own| host::trace_instance(&library, entry, own));
        for trace in traces.by_ref().take(MAX_INSTANTIATIONS) {
            let more = self.judge((file, outline), trace, self.settings.asked.as_deref());
            outcome.judged.extend(more.judged);
            outcome.entered.extend(more.entered);
        }
        let gap = traces.next().map(|_| Gap::Limit(Limit::Instances, MAX_INSTANTIATIONS));
        outcome.judged.extend(gap.map(|gap| Judged::unfollowed(function, gap, function.name_span)));
        outcome
    }
}
