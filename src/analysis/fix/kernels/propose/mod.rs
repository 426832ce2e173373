//! Guesses at how to mend a kernel or its launch, best first. Each edits the spans of the syntax tree.

mod barrier;
mod check;
mod count;
mod guard;
mod index;
mod mask;

use super::tree::Function;
use crate::analysis::fix::propose::Edit;
use crate::analysis::workspace::Workspace;
use crate::findings::{Clause, Finding};
use crate::ir::Expr;
use crate::packs::Rule;
use crate::source::{FileId, Span};

const MAX_CANDIDATES: usize = 24;

const TAILS: &[Rule] = &[Rule::DroppedTail, Rule::UnwrittenOutput, Rule::LaunchLimit];
const OVERRUNS: &[Rule] = &[Rule::UnguardedTail, Rule::OutOfBounds, Rule::LayoutExceedsBuffer];

type Proposer = fn(&Site<'_>) -> Vec<Candidate>;

const PROPOSERS: [(&[Rule], Proposer); 8] = [
    (TAILS, count::round_up),
    (&[Rule::ByteCount], count::in_bytes),
    (OVERRUNS, guard::tighten),
    (OVERRUNS, guard::add),
    (OVERRUNS, mask::add),
    (&[Rule::WrongStride], index::other_stride),
    (&[Rule::NarrowIndex, Rule::IndexWidthMismatch], index::widen),
    (&[Rule::DataRace], barrier::add),
];

#[derive(Clone, PartialEq)]
pub struct Candidate {
    pub file: FileId,
    /// In order and apart.
    pub edits: Vec<Edit>,
    /// The same edits with another value for what they leave open. That must make no difference.
    pub twin: Option<Vec<Edit>>,
}

/// A finding as one function has it.
struct Site<'s> {
    finding: &'s Finding,
    function: &'s Function<'s>,
    /// Those of its places that lie in the function, the blamed one first.
    places: Vec<Span>,
    /// All functions that have one of its places.
    functions: &'s [Function<'s>],
}

pub fn knows(rule: Rule) -> bool {
    PROPOSERS.iter().any(|(rules, _)| rules.contains(&rule))
}

/// `clauses` are those of all warnings nearby.
pub fn candidates(workspace: &Workspace, finding: &Finding, clauses: &[&Clause]) -> Vec<Candidate> {
    if finding.pedantic {
        let entry =
            finding.clause.as_deref().and_then(|clause| Some((Function::around(workspace, clause.entry)?, clause)));
        return entry.map(|(entry, clause)| check::add(&entry, clause, clauses)).unwrap_or_default();
    }
    let places = Vec::from_iter([finding.span].into_iter().chain(finding.related.iter().map(|related| related.span)));
    let mut functions: Vec<Function<'_>> = Vec::new();
    for function in places.iter().filter_map(|&place| Function::around(workspace, place)) {
        if functions.iter().all(|known| known.decl.id() != function.decl.id()) {
            functions.push(function);
        }
    }
    let mut candidates: Vec<Candidate> = Vec::new();
    for (_, propose) in PROPOSERS.iter().filter(|(rules, _)| finding.rules.iter().any(|rule| rules.contains(rule))) {
        for function in &functions {
            let places = places.iter().copied().filter(|&place| function.decl.span.contains(place)).collect();
            for candidate in propose(&Site { finding, function, places, functions: &functions }) {
                // A comment is the user's, and no run would miss it.
                let marks: &[&str] = if function.is_python { &["#"] } else { &["//", "/*"] };
                let drops_comment =
                    |edit: &Edit| marks.iter().any(|mark| function.text[edit.range.clone()].contains(mark));
                if !candidates.contains(&candidate) && !candidate.edits.iter().any(drops_comment) {
                    candidates.push(candidate);
                }
            }
        }
    }
    candidates.truncate(MAX_CANDIDATES);
    candidates
}

impl Candidate {
    fn new(function: &Function<'_>, mut edits: Vec<Edit>) -> Candidate {
        edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
        edits.dedup_by(|later, earlier| later == earlier || later.range.start < earlier.range.end);
        Candidate { file: function.decl.span.file, edits, twin: None }
    }
}

impl<'s> Site<'s> {
    fn replace(&self, span: Span, text: String) -> Candidate {
        Candidate::new(self.function, vec![Edit::new(span.range(), text)])
    }

    /// The expressions that have a say at one of its places.
    fn feeding(&self) -> impl Iterator<Item = &'s Expr> {
        self.places.iter().flat_map(|&place| self.function.feeding(place))
    }

    fn is_blamed(&self) -> bool {
        self.function.decl.span.contains(self.finding.span)
    }

    /// Whether the function launches, and so is no device code.
    fn is_host(&self) -> bool {
        let launches = |expr: &&Expr| matches!(expr.kind, crate::ir::ExprKind::Launch { .. });
        if self.function.is_python {
            !self.function.decl.traits.kernel
        } else {
            self.function.exprs.iter().any(launches)
        }
    }
}
