//! Finds the expression in a method that makes an address wrong, from the graph of a traced run.

use rustc_hash::FxHashSet;

use super::compare::Run;
use crate::ir::Decl;
use crate::lower::Evaluator;
use crate::machine::Access;
use crate::source::Span;
use crate::symbolic::{Op, TermId, TermKind, VariableSet};

/// One call in a traced run, and the terms that it contributed to one address.
pub struct Contribution<'r, 'a> {
    run: &'r Run,
    call: usize,
    method: &'a Decl,
    access: Span,
    /// Each term with its place: in the method, in a helper beside it, or else at the call that led away from them.
    terms: Vec<(TermId, Span, bool)>,
}

impl<'r, 'a> Contribution<'r, 'a> {
    /// `is_helper` says whether a callee's code counts as the method's own.
    pub fn new(
        evaluator: &Evaluator<'a>,
        run: &'r Run,
        call: usize,
        access: Access,
        is_helper: impl Fn(usize) -> bool,
    ) -> Self {
        let state = &run.state;
        let place = |term: TermId| {
            let origin = state.origin(term).filter(|origin| origin.span != Span::default())?;
            let inner: Vec<usize> = state.stack(origin.call).take_while(|&frame| frame != call).collect();
            state.stack(origin.call).nth(inner.len())?;
            let foreign = inner.iter().rev().find(|&&callee| !is_helper(callee));
            Some((term, foreign.map_or(origin.span, |&callee| state.calls[callee].span), foreign.is_none()))
        };
        let terms = access
            .term
            .map(|root| state.terms.ancestry(root))
            .unwrap_or_default()
            .into_iter()
            .filter_map(place)
            .collect();
        Contribution {
            run,
            call,
            method: evaluator.function(state.calls[call].function).definition,
            access: access.span,
            terms,
        }
    }

    /// Whether a term that is not zero, and that carries `variables` if there are any, was computed at `site`.
    pub fn passes_through(&self, site: Span, variables: VariableSet) -> bool {
        self.terms.iter().any(|&(id, span, _)| {
            let term = self.run.state.terms[id];
            span == site
                && term.kind != TermKind::Constant
                && term.value != 0
                && (variables == 0 || term.variables & variables != 0)
        })
    }

    pub fn carries(&self, variables: VariableSet) -> bool {
        self.terms.iter().any(|&(id, ..)| self.run.state.terms[id].variables & variables != 0)
    }

    /// The parameter that was given one of the variables.
    pub fn parameter(&self, variables: VariableSet) -> Option<Span> {
        let index = self.run.state.calls[self.call]
            .arguments
            .iter()
            .position(|argument| argument.variables & variables != 0)?;
        self.method.params().get(index).map(|param| param.span)
    }

    /// The term in which the variables are scaled. `ratio` is the actual distance over the expected one, and `sound`
    /// are the variables that arrive right, so that no factor of theirs is spare.
    pub fn scaling(&self, variables: VariableSet, sound: VariableSet, ratio: (i64, i64)) -> Option<Span> {
        let terms = &self.run.state.terms;
        let with_all: Vec<_> =
            self.terms.iter().filter(|(term, ..)| terms[*term].variables & variables == variables).collect();
        let with_any = || self.terms.iter().filter(|(term, ..)| terms[*term].variables & variables != 0).collect();
        let chain: Vec<_> = if with_all.is_empty() { with_any() } else { with_all };
        let operations =
            || chain.iter().filter(|(term, _, is_own)| *is_own && matches!(terms[*term].kind, TermKind::Binary(..)));
        let start =
            operations().find(|(term, ..)| terms[*term].variables & sound == 0 && self.is_spare_factor(*term, ratio));
        // A factor that is missing altogether is missed where the variables are first computed with, or handed on.
        let start = start.or_else(|| {
            chain.iter().find(|(term, _, is_own)| !*is_own || matches!(terms[*term].kind, TermKind::Binary(..)))
        });
        let start = start.or(chain.last())?;
        let mut site = start.1;
        for &&(id, span, _) in chain.iter().filter(|(term, _, is_own)| *term > start.0 && *is_own) {
            if span.contains(site)
                && matches!(terms[id].kind, TermKind::Binary(Op::Mul | Op::Div | Op::Shl | Op::Shr, ..))
            {
                site = span;
            }
        }
        Some(site)
    }

    /// Whether the term scales by a constant without which the distance would be right.
    fn is_spare_factor(&self, id: TermId, (actual, expected): (i64, i64)) -> bool {
        let terms = &self.run.state.terms;
        let TermKind::Binary(op, left, right) = terms[id].kind else { return false };
        let constant = |operand: TermId| (terms[operand].variables == 0).then(|| i128::from(terms[operand].value));
        let (actual, expected) = (i128::from(actual), i128::from(expected));
        match (op, constant(left), constant(right)) {
            (Op::Mul, Some(factor), _) | (Op::Mul, _, Some(factor)) => factor != 1 && actual == expected * factor,
            (Op::Div, _, Some(divisor)) => divisor != 1 && actual * divisor == expected,
            _ => false,
        }
    }

    /// The first operation whose value the other route never meets on the way to its address.
    pub fn divergence(&self, other: &Run, access: Access) -> Option<Span> {
        let (terms, theirs) = (&self.run.state.terms, &other.state.terms);
        let met: FxHashSet<i64> = theirs.ancestry(access.term?).into_iter().map(|id| theirs[id].value).collect();
        let operations = self.terms.iter().filter(|(term, ..)| matches!(terms[*term].kind, TermKind::Binary(..)));
        let mut new = operations.filter(|(term, ..)| !met.contains(&terms[*term].value));
        let first = new.next()?;
        Some(new.fold(first.1, |site, (_, span, _)| if span.contains(site) { *span } else { site }))
    }

    /// Where one side of a pair leaves the other: at a spare factor, else at the first value that the other never has.
    pub fn departure(&self, variables: VariableSet, ratio: (i64, i64), other: &Run, access: Access) -> Option<Span> {
        let terms = &self.run.state.terms;
        let mut own = self.terms.iter().filter(|(term, _, is_own)| *is_own && terms[*term].variables & variables != 0);
        let has_spare = own.any(|(term, ..)| self.is_spare_factor(*term, ratio));
        let divergence = self.divergence(other, access).filter(|_| !has_spare);
        divergence.or_else(|| self.scaling(variables, 0, ratio))
    }

    /// The access itself, unless a pack's intrinsic or another file makes it.
    pub fn access(&self) -> Option<Span> {
        Some(self.access).filter(|span| span.file == self.method.span.file)
    }

    /// The last thing that the method does to the address.
    pub fn last(&self) -> Option<Span> {
        let terms = &self.run.state.terms;
        let mut backwards = self.terms.iter().rev();
        backwards
            .clone()
            .find(|(term, ..)| matches!(terms[*term].kind, TermKind::Binary(..)))
            .or_else(|| backwards.next())
            .map(|(_, span, _)| *span)
    }
}
