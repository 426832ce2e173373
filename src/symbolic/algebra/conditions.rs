//! The conditions of a search, with the value of each of their parts kept until a variable in it changes.
//!
//! A search sets its variables in order, and sets the later ones again after any change to an earlier one. So a part is
//! still good if its last variable has not been set since. Work is counted as if nothing were kept.

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Algebra, Atom, Form, Function, Point, Symbol, value};

/// Stands for a value that does not fit in 64 bits, and for none. The algebra is then asked.
const UNFIT: i64 = i64::MIN;
/// Most searches have fewer parts.
const USUAL_PARTS: usize = 56;

pub struct Conditions<'s> {
    algebra: &'s Algebra,
    variables: Vec<Symbol>,
    parts: Vec<Part>,
    numbers: FxHashMap<Form, u32>,
    /// A number, times the parts in a range of `factors`.
    terms: Vec<(i64, u32, u32)>,
    factors: Vec<u32>,
    /// How often the start, and then each variable, has been set, and to what.
    settings: Vec<(u32, i64)>,
}

/// A formula that was added, with the number of its part.
#[derive(Clone, Copy)]
pub struct Added(Form, u32);

struct Part {
    kind: Kind,
    /// The place of its last variable in `settings`, and the version that its value is for.
    level: u32,
    version: u32,
    value: i64,
    work: u32,
}

#[derive(Clone, Copy)]
enum Kind {
    Sum(u32, u32),
    /// The one at its level.
    Variable,
    /// A symbol that the start of the search has a value for.
    Given(Symbol),
    Negative(u32),
    Zero(u32),
    Select(u32, u32, u32),
    Apply(Function, u32, u32),
}

fn fit(value: i128) -> i64 {
    i64::try_from(value).unwrap_or(UNFIT)
}

impl<'s> Conditions<'s> {
    pub fn new(algebra: &'s Algebra, variables: Vec<Symbol>) -> Conditions<'s> {
        let (parts, numbers, terms, factors) = Default::default();
        Conditions { algebra, settings: vec![(1, 0); variables.len() + 1], variables, parts, numbers, terms, factors }
    }

    pub fn restart(&mut self) {
        self.settings[0].0 += 1;
    }

    pub fn set(&mut self, variable: usize, value: i128) {
        let setting = &mut self.settings[variable + 1];
        *setting = (setting.0 + 1, fit(value));
    }

    pub fn add(&mut self, form: Form) -> Added {
        if self.parts.is_empty() {
            self.numbers = FxHashMap::with_capacity_and_hasher(USUAL_PARTS, FxBuildHasher);
            self.parts.reserve(USUAL_PARTS);
            self.terms.reserve(USUAL_PARTS);
            self.factors.reserve(USUAL_PARTS);
        }
        Added(form, self.number(form))
    }

    fn number(&mut self, form: Form) -> u32 {
        if let Some(&known) = self.numbers.get(&form) {
            return known;
        }
        let (kind, level) = match self.algebra.as_atom(form) {
            Some(atom) => self.read_atom(atom),
            None => self.read_sum(form),
        };
        let number = self.parts.len() as u32;
        self.numbers.insert(form, number);
        self.parts.push(Part { kind, level, version: 0, value: UNFIT, work: 0 });
        number
    }

    fn read_sum(&mut self, form: Form) -> (Kind, u32) {
        let (algebra, first, start) = (self.algebra, self.terms.len(), self.factors.len());
        // Its own places are taken before its atoms take theirs.
        for (monomial, factor) in algebra.terms(form) {
            let from = self.factors.len() as u32;
            self.factors.extend(monomial.atoms().map(|atom| atom as u32));
            self.terms.push((fit(*factor), from, self.factors.len() as u32));
        }
        let (kind, mut level) = (Kind::Sum(first as u32, self.terms.len() as u32), 0);
        for at in start..self.factors.len() {
            self.factors[at] = self.number(algebra.atoms[self.factors[at] as usize].1);
            level = level.max(self.parts[self.factors[at] as usize].level);
        }
        (kind, level)
    }

    fn read_atom(&mut self, atom: Atom) -> (Kind, u32) {
        let mut level = 0;
        let mut operand = |form: Form| {
            let number = self.number(form);
            level = level.max(self.parts[number as usize].level);
            number
        };
        let kind = match atom {
            Atom::Symbol(symbol) => {
                let level =
                    self.variables.iter().rposition(|&variable| variable == symbol).map(|index| index as u32 + 1);
                return level.map_or((Kind::Given(symbol), 0), |level| (Kind::Variable, level));
            }
            Atom::Negative(a) => Kind::Negative(operand(a)),
            Atom::Zero(a) => Kind::Zero(operand(a)),
            Atom::Select(test, a, b) => Kind::Select(operand(test), operand(a), operand(b)),
            Atom::Apply(function, a, b) => Kind::Apply(function, operand(a), operand(b)),
        };
        (kind, level)
    }

    /// What [`Algebra::value`] gives.
    #[inline]
    pub fn value(&mut self, Added(form, number): Added, point: &Point) -> Option<i128> {
        let mut work = 0;
        let Some(value) = self.formula(number, point, &mut work) else { return self.algebra.value(form, point) };
        self.algebra.work.set(self.algebra.work() + work as usize);
        Some(value.into())
    }

    /// A lone atom is a sum of one term.
    #[inline(always)]
    fn formula(&mut self, number: u32, point: &Point, work: &mut u32) -> Option<i64> {
        *work += u32::from(!matches!(self.parts[number as usize].kind, Kind::Sum(..)));
        self.part(number, point, work)
    }

    #[inline(always)]
    fn part(&mut self, number: u32, point: &Point, work: &mut u32) -> Option<i64> {
        let mut part = &self.parts[number as usize];
        let (version, value) = self.settings[part.level as usize];
        if let Kind::Variable = part.kind {
            return Some(value).filter(|&value| value != UNFIT);
        } else if part.version != version {
            self.update(number, version, point);
            part = &self.parts[number as usize];
        }
        *work += part.work;
        Some(part.value).filter(|&value| value != UNFIT)
    }

    fn update(&mut self, number: u32, version: u32, point: &Point) {
        let mut work = 0;
        let value = self.compute(self.parts[number as usize].kind, point, &mut work).unwrap_or(UNFIT);
        let part = &mut self.parts[number as usize];
        (part.value, part.work, part.version) = (value, work, version);
    }

    #[inline(always)]
    fn compute(&mut self, kind: Kind, point: &Point, work: &mut u32) -> Option<i64> {
        match kind {
            Kind::Variable => None,
            Kind::Given(symbol) => point.get(symbol).map(fit),
            Kind::Negative(a) => Some((self.formula(a, point, work)? < 0).into()),
            Kind::Zero(a) => Some((self.formula(a, point, work)? == 0).into()),
            Kind::Select(test, a, b) => {
                let chosen = if self.formula(test, point, work)? != 0 { a } else { b };
                self.formula(chosen, point, work)
            }
            Kind::Apply(function, a, b) => match self.formula(a, point, work)? {
                0 if function == Function::Both => Some(0),
                first => value::apply(function, first.into(), self.formula(b, point, work)?.into()).map(fit),
            },
            Kind::Sum(first, end) => {
                *work += end - first;
                let mut sum = 0i64;
                for term in first..end {
                    let (mut product, from, to) =
                        Some(self.terms[term as usize]).filter(|(factor, ..)| *factor != UNFIT)?;
                    for at in from..to {
                        product = product.checked_mul(self.part(self.factors[at as usize], point, work)?)?;
                    }
                    sum = sum.checked_add(product)?;
                }
                Some(sum)
            }
        }
    }
}
