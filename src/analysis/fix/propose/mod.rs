//! Guesses at how to mend a finding, best first. A wrong guess costs only time, since each is checked.
//!
//! To add a proposer, write a function from a [`Site`] to candidates, and list it with the rules that it is for.
//! Those for kernels are in `kernels::propose`.

mod code;
mod graft;
mod order;
mod scale;

use std::ops::Range;

use super::evidence::Sighting;
use crate::analysis::workspace::Workspace;
use crate::findings::{Kind, Witness};
use crate::ir::{Decl, DeclKind};
use crate::packs::Rule;
use crate::source::Span;
use code::Code;

const MAX_CANDIDATES: usize = 24;

/// The rules of an offset that is wrong by a factor.
const SCALED: &[Rule] = &[Rule::SubByteSize, Rule::LoadStoreMismatch, Rule::OffsetUnit, Rule::TileOffsetMismatch];

struct Proposer {
    /// It is asked about findings of these rules, that were seen on a class.
    rules: &'static [Rule],
    propose: fn(&Site<'_>) -> Vec<Candidate>,
}

const PROPOSERS: [Proposer; 6] = [
    Proposer { rules: &[Rule::StepNotInverse], propose: order::reverse_step },
    Proposer { rules: &[Rule::SwappedAxes, Rule::StepNotInverse], propose: order::exchange_pair },
    Proposer { rules: &[Rule::SubByteSize], propose: scale::divide_last },
    Proposer { rules: SCALED, propose: scale::correct_factors },
    Proposer { rules: SCALED, propose: scale::add_conversion },
    Proposer { rules: SCALED, propose: graft::from_other_route },
];

/// Replaces a range of a file's text. A line end in it is the file's own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    pub range: Range<usize>,
    pub text: String,
}

#[derive(PartialEq)]
pub struct Candidate {
    /// In the blamed file, in order and apart.
    pub edits: Vec<Edit>,
    /// The same edits made wrong on purpose. A finding also goes away if its line no longer compiles or cannot be
    /// followed, so a candidate that brings in a name has a decoy, and counts only if that is caught.
    pub decoy: Option<Vec<Edit>>,
}

/// An expression with what is around it.
struct Place<'s> {
    range: Range<usize>,
    /// The function that holds it, or else just itself.
    code: Code<'s>,
    parameters: Vec<&'s str>,
    class: Option<&'s Decl>,
    text: &'s str,
}

struct Site<'s> {
    blamed: Place<'s>,
    related: Vec<Place<'s>>,
    witness: Option<&'s Witness>,
}

pub fn knows(rule: Rule) -> bool {
    PROPOSERS.iter().any(|proposer| proposer.rules.contains(&rule))
}

pub fn candidates(workspace: &Workspace, sighting: &Sighting) -> Vec<Candidate> {
    let finding = &sighting.finding;
    if !matches!(sighting.kind, Kind::Class | Kind::Pair) {
        return Vec::new();
    }
    let Some(blamed) = Place::new(workspace, finding.span) else { return Vec::new() };
    let related = finding.related.iter().filter_map(|related| Place::new(workspace, related.span)).collect();
    let site = Site { blamed, related, witness: finding.witness.as_ref() };
    let asked = PROPOSERS.iter().filter(|proposer| finding.rules.iter().any(|rule| proposer.rules.contains(rule)));
    let mut candidates: Vec<Candidate> = Vec::new();
    for candidate in asked.flat_map(|proposer| (proposer.propose)(&site)) {
        // A comment is the user's, and no check would miss it.
        let drops_comment =
            |edit: &Edit| ["//", "/*"].iter().any(|opener| site.blamed.text[edit.range.clone()].contains(opener));
        if !candidates.contains(&candidate) && !candidate.edits.iter().any(drops_comment) {
            candidates.push(candidate);
        }
    }
    candidates.truncate(MAX_CANDIDATES);
    candidates
}

impl Candidate {
    /// For edits that only move or remove what is there.
    fn plain(edits: Vec<Edit>) -> Candidate {
        Candidate { edits, decoy: None }
    }

    /// For edits whose last one ends a factor.
    fn scaled(edits: Vec<Edit>) -> Candidate {
        let mut decoy = edits.clone();
        decoy.last_mut().into_iter().for_each(|edit| edit.text += " * 3");
        Candidate { edits, decoy: Some(decoy) }
    }
}

impl Edit {
    pub fn new(range: Range<usize>, text: impl Into<String>) -> Edit {
        Edit { range, text: text.into() }
    }
}

impl<'s> Place<'s> {
    fn new(workspace: &'s Workspace, span: Span) -> Option<Place<'s>> {
        let text = workspace.text(span.file)?.as_str();
        let holds = |decl: &&Decl| decl.kind != DeclKind::Namespace && decl.span.contains(span);
        let outermost = workspace.parsed(span.file).ok()?.outline.decls.iter().map(|(_, decl)| decl).find(holds);
        let around: Vec<&Decl> = std::iter::successors(outermost, |decl| decl.members.iter().find(holds)).collect();
        let innermost = |kind: DeclKind| around.iter().rfind(|decl| decl.kind == kind).copied();
        let function = innermost(DeclKind::Function);
        Some(Place {
            range: span.range(),
            code: Code::new(text, function.map_or(span, |function| function.span).range()),
            parameters: function
                .iter()
                .flat_map(|function| function.params())
                .map(|parameter| parameter.name.as_str())
                .collect(),
            class: innermost(DeclKind::Class),
            text,
        })
    }

    fn contains(&self, inner: &Range<usize>) -> bool {
        self.range.start <= inner.start && inner.end <= self.range.end
    }

    /// The tokens of the expression itself, each with its range.
    fn tokens(&self) -> impl Iterator<Item = (&'s str, Range<usize>)> {
        self.code.tokens().filter(|(_, range)| self.contains(range))
    }
}
