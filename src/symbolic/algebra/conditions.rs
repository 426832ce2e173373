//! The conditions of a search, with the value of each of their parts kept until a variable in it changes.
//!
//! A search sets its variables in order, and sets the later ones again after any change to an earlier one. So a part is
//! still good if its last variable has not been set since. Work is counted as if nothing were kept.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Algebra, Atom, Form, Function, Point, Symbol, value};
use crate::symbolic::polynomial::multiply;

pub struct Conditions<'s> {
    algebra: &'s Algebra,
    variables: Vec<Symbol>,
    parts: Vec<Part>,
    numbers: FxHashMap<Form, usize>,
    /// A number, times the parts in a range of `factors`.
    terms: Vec<(i128, Range<usize>)>,
    factors: Vec<usize>,
    /// How often the start, and then each variable, has been set.
    versions: Vec<u64>,
}

struct Part {
    kind: Kind,
    /// The place of its last variable in `versions`, and the version that its value is for.
    level: usize,
    version: u64,
    value: Option<i128>,
    work: usize,
}

#[derive(Clone, Copy)]
enum Kind {
    Sum(usize, usize),
    Symbol(Symbol),
    Negative(usize),
    Zero(usize),
    Select(usize, usize, usize),
    Apply(Function, usize, usize),
}

impl<'s> Conditions<'s> {
    pub fn new(algebra: &'s Algebra, variables: Vec<Symbol>) -> Conditions<'s> {
        let (parts, numbers, terms, factors) = Default::default();
        Conditions { algebra, versions: vec![1; variables.len() + 1], variables, parts, numbers, terms, factors }
    }

    /// To be called for a new start, with `None`, and whenever a variable is set.
    pub fn note_change(&mut self, variable: Option<usize>) {
        self.versions[variable.map_or(0, |it| it + 1)] += 1;
    }

    /// The number by which to ask for a formula's value.
    pub fn add(&mut self, form: Form) -> usize {
        let algebra = self.algebra;
        let atoms = algebra.terms(form).iter().map(|it| it.0.atoms());
        if algebra.as_atom(form).is_some() {
            return atoms.flatten().next().map_or(0, |it| self.add_atom(it));
        } else if let Some(&known) = self.numbers.get(&form) {
            return known;
        }
        let factors: Vec<usize> = atoms.flatten().map(|it| self.add_atom(it)).collect();
        let (first, mut start) = (self.terms.len(), self.factors.len());
        for (monomial, factor) in algebra.terms(form) {
            let end = start + monomial.atoms().count();
            self.terms.push((*factor, std::mem::replace(&mut start, end)..end));
        }
        self.factors.extend(&factors);
        let level = factors.iter().map(|&it| self.parts[it].level).max().unwrap_or(0);
        self.add_part(form, Kind::Sum(first, self.terms.len()), level)
    }

    fn add_atom(&mut self, index: usize) -> usize {
        let (atom, form) = self.algebra.atoms[index];
        if let Some(&known) = self.numbers.get(&form) {
            return known;
        }
        let (mut operands, mut level) = ([0; 3], 0);
        for (number, operand) in operands.iter_mut().zip(atom.operands()) {
            *number = self.add(operand);
            level = level.max(self.parts[*number].level);
        }
        let [a, b, c] = operands;
        let kind = match atom {
            Atom::Symbol(symbol) => {
                level = self.variables.iter().rposition(|&it| it == symbol).map_or(0, |it| it + 1);
                Kind::Symbol(symbol)
            }
            Atom::Negative(_) => Kind::Negative(a),
            Atom::Zero(_) => Kind::Zero(a),
            Atom::Select(..) => Kind::Select(a, b, c),
            Atom::Apply(function, ..) => Kind::Apply(function, a, b),
        };
        self.add_part(form, kind, level)
    }

    fn add_part(&mut self, form: Form, kind: Kind, level: usize) -> usize {
        self.numbers.insert(form, self.parts.len());
        self.parts.push(Part { kind, level, version: 0, value: None, work: 0 });
        self.parts.len() - 1
    }

    /// What [`Algebra::value`] gives.
    pub fn value(&mut self, number: usize, point: &Point) -> Option<i128> {
        let mut work = 0;
        let value = self.formula(number, point, &mut work);
        self.algebra.work.set(self.algebra.work() + work);
        value
    }

    /// A lone atom is a sum of one term.
    #[inline]
    fn formula(&mut self, number: usize, point: &Point, work: &mut usize) -> Option<i128> {
        *work += usize::from(!matches!(self.parts[number].kind, Kind::Sum(..)));
        self.part(number, point, work)
    }

    #[inline(always)]
    fn part(&mut self, number: usize, point: &Point, work: &mut usize) -> Option<i128> {
        let part = &self.parts[number];
        if part.version != self.versions[part.level] {
            self.update(number, point);
        }
        *work += self.parts[number].work;
        self.parts[number].value
    }

    fn update(&mut self, number: usize, point: &Point) {
        let mut work = 0;
        let value = self.compute(self.parts[number].kind, point, &mut work);
        let part = &mut self.parts[number];
        (part.value, part.work, part.version) = (value, work, self.versions[part.level]);
    }

    #[inline]
    fn compute(&mut self, kind: Kind, point: &Point, work: &mut usize) -> Option<i128> {
        match kind {
            Kind::Symbol(symbol) => point.get(symbol),
            Kind::Negative(a) => Some((self.formula(a, point, work)? < 0).into()),
            Kind::Zero(a) => Some((self.formula(a, point, work)? == 0).into()),
            Kind::Select(test, a, b) => {
                let chosen = if self.formula(test, point, work)? != 0 { a } else { b };
                self.formula(chosen, point, work)
            }
            Kind::Apply(Function::Both, a, _) if self.formula(a, point, work)? == 0 => Some(0),
            Kind::Apply(function, a, b) => {
                value::apply(function, self.formula(a, point, work)?, self.formula(b, point, work)?)
            }
            Kind::Sum(first, end) => {
                *work += end - first;
                (first..end).try_fold(0i128, |sum, term| {
                    let (factor, mut factors) = self.terms[term].clone();
                    let times = |product, at: usize| multiply(product, self.part(self.factors[at], point, work)?);
                    sum.checked_add(factors.try_fold(factor, times)?)
                })
            }
        }
    }
}
