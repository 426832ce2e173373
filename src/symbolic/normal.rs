//! The normal form of a term: a polynomial that equals it for every value of the variables.
//!
//! Sums and products hold modulo their type's width, so they are expanded freely. Where the exact number matters,
//! the polynomial's range must fit the type, or it becomes a wrap atom. Division, shifts and bitwise operations are
//! resolved where divisibility or range allows, and are atoms otherwise.

use rustc_hash::FxHashMap;

use super::{IntType, Op, Polynomial, TermId, TermKind, Terms, Variable};

const MAX_DEPTH: usize = 2000;

type Range = (i128, i128);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Atom {
    /// The multiple of its step that a variable is.
    Variable(usize),
    Wrap(IntType, Polynomial),
    Operation(Op, IntType, Polynomial, Polynomial),
}

/// Polynomials from one normalizer can be compared with each other, whichever arena their terms came from.
pub struct Normalizer<'a> {
    variables: &'a [Variable],
    atoms: Vec<(Atom, Range)>,
    numbers: FxHashMap<Atom, u16>,
}

/// Normalizes the terms of one arena, and remembers the results.
pub struct View<'n, 'a> {
    normalizer: &'n mut Normalizer<'a>,
    terms: &'n Terms,
    known: FxHashMap<TermId, Polynomial>,
}

impl<'a> Normalizer<'a> {
    pub fn new(variables: &'a [Variable]) -> Normalizer<'a> {
        Normalizer { variables, atoms: Vec::new(), numbers: FxHashMap::default() }
    }

    pub fn view<'n>(&'n mut self, terms: &'n Terms) -> View<'n, 'a> {
        View { normalizer: self, terms, known: FxHashMap::default() }
    }

    /// Bounds that the polynomial stays within.
    pub fn range(&self, polynomial: &Polynomial) -> Range {
        polynomial.terms().iter().fold((0, 0), |sum: Range, (monomial, factor)| {
            let (low, high) = monomial.atoms().fold((*factor, *factor), |(low, high), atom| {
                let (least, most) = self.atoms[atom].1;
                let corners =
                    [(low, least), (low, most), (high, least), (high, most)].map(|(a, b)| a.saturating_mul(b));
                corners.iter().fold((i128::MAX, i128::MIN), |(low, high), &corner| (low.min(corner), high.max(corner)))
            });
            (sum.0.saturating_add(low), sum.1.saturating_add(high))
        })
    }

    /// The polynomial in the variables' own names.
    pub fn display(&self, polynomial: &Polynomial) -> String {
        let mut text = String::new();
        for (monomial, factor) in polynomial.terms().iter().rev() {
            let (mut factor, mut divisor, mut names) = (*factor, 1, Vec::new());
            for atom in monomial.atoms() {
                names.push(match &self.atoms[atom].0 {
                    Atom::Variable(index) => {
                        let Variable { name, step, .. } = &self.variables[*index];
                        let common = gcd(factor.abs(), i128::from(*step));
                        (factor, divisor) = (factor / common, divisor * (i128::from(*step) / common));
                        name.clone()
                    }
                    Atom::Wrap(ty, inner) => {
                        format!("{}{}({})", if ty.signed { 'i' } else { 'u' }, ty.bits, self.display(inner))
                    }
                    Atom::Operation(op, _, a, b) => {
                        format!("({} {} {})", self.operand(a), op.symbol(), self.operand(b))
                    }
                });
            }
            if factor.abs() != 1 || names.is_empty() {
                names.insert(0, factor.abs().to_string());
            }
            text += [["", "-"], [" + ", " - "]][usize::from(!text.is_empty())][usize::from(factor < 0)];
            text += &names.join("*");
            if divisor != 1 {
                text += &format!("/{divisor}");
            }
            if text.len() > 400 {
                return text + " ...";
            }
        }
        if text.is_empty() { "0".into() } else { text }
    }

    fn operand(&self, polynomial: &Polynomial) -> String {
        if polynomial.terms().len() > 1 { format!("({})", self.display(polynomial)) } else { self.display(polynomial) }
    }

    /// The polynomial's value when variable `i` is `point[i]` of its steps.
    #[cfg(test)]
    pub fn evaluate(&self, polynomial: &Polynomial, point: &[i64]) -> Option<i128> {
        let atom = |index: usize| match &self.atoms[index].0 {
            Atom::Variable(index) => Some(i128::from(point[*index])),
            Atom::Wrap(ty, inner) => Some(ty.number(ty.wrap(self.evaluate(inner, point)? as i64))),
            Atom::Operation(op, ty, a, b) => {
                Some(ty.number(op.apply(*ty, self.evaluate(a, point)? as i64, self.evaluate(b, point)? as i64)?))
            }
        };
        polynomial.terms().iter().try_fold(0i128, |sum, (monomial, factor)| {
            Some(sum.wrapping_add(
                monomial.atoms().try_fold(*factor, |product, index| Some(product.wrapping_mul(atom(index)?)))?,
            ))
        })
    }

    fn atom(&mut self, atom: Atom, range: Range, factor: i128) -> Option<Polynomial> {
        if range.0 == range.1 {
            return Some(Polynomial::constant(range.0 * factor));
        }
        if let Some(&number) = self.numbers.get(&atom) {
            return Some(Polynomial::atom(number, factor));
        }
        let number = u16::try_from(self.atoms.len()).ok()?;
        self.numbers.insert(atom.clone(), number);
        self.atoms.push((atom, range));
        Some(Polynomial::atom(number, factor))
    }

    fn reduce(&mut self, ty: IntType, polynomial: Polynomial) -> Option<Polynomial> {
        let (least, most) = ty.range();
        let fits = |(low, high): Range| least <= low && high <= most;
        match polynomial.as_constant() {
            Some(value) => Some(Polynomial::constant(ty.number(ty.wrap(value as i64)))),
            None if fits(self.range(&polynomial)) => Some(polynomial),
            None => self.atom(Atom::Wrap(ty, polynomial), ty.range(), 1),
        }
    }

    /// An operation that needs its operands' exact values.
    fn operate(&mut self, op: Op, ty: IntType, a: Polynomial, b: Polynomial) -> Option<Polynomial> {
        let (left, right) = (self.range(&a), self.range(&b));
        let constant = b.as_constant();
        let natural = left.0 >= 0 && right.0 >= 0;
        let range = match (op, constant) {
            (Op::Div | Op::Rem, Some(divisor @ 1..)) => return self.divide(op, ty, a, divisor),
            (Op::Shr, Some(count @ 0..63)) if natural => return self.divide(Op::Div, ty, a, 1 << count),
            (Op::And, Some(mask)) if natural && (mask + 1).count_ones() == 1 => {
                return self.divide(Op::Rem, ty, a, mask + 1);
            }
            (Op::Or | Op::Xor, Some(0)) => return Some(a),
            (Op::Or | Op::Xor, _) if left == (0, 0) => return Some(b),
            _ if op.is_comparison() => {
                let (low, high) = self.range(&a.minus(&b)?);
                let (always, never) = match op {
                    Op::Lt => (high < 0, low >= 0),
                    Op::Le => (high <= 0, low > 0),
                    Op::Eq => (low == 0 && high == 0, low > 0 || high < 0),
                    _ => (low > 0 || high < 0, low == 0 && high == 0),
                };
                (i128::from(always), i128::from(!never))
            }
            (Op::And, _) if natural => (0, left.1.min(right.1)),
            (Op::Or | Op::Xor, _) if natural => {
                (0, ((left.1.max(right.1) + 1) as u128).next_power_of_two() as i128 - 1)
            }
            (Op::Div | Op::Rem | Op::Shr, _) if natural => (0, left.1),
            _ => ty.range(),
        };
        let commutes = matches!(op, Op::And | Op::Or | Op::Xor | Op::Eq | Op::Ne);
        let (a, b) = if commutes && a < b { (b, a) } else { (a, b) };
        self.atom(Atom::Operation(op, ty, a, b), range, 1)
    }

    fn divide(&mut self, op: Op, ty: IntType, dividend: Polynomial, divisor: i128) -> Option<Polynomial> {
        let (mut whole, mut rest) = dividend.split(divisor);
        // Rounding toward zero lets whole multiples move out of the division only while no sign changes.
        if rest.as_constant() != Some(0) && (self.range(&dividend).0 < 0 || self.range(&rest).0 < 0) {
            (whole, rest) = (Polynomial::default(), dividend);
        }
        let (low, high) = self.range(&rest);
        let exact = rest
            .as_constant()
            .map(|value| Polynomial::constant(if op == Op::Div { value / divisor } else { value % divisor }));
        let range = match op {
            Op::Div => (low / divisor, high / divisor),
            _ if low >= 0 && high < divisor => return Some(rest),
            _ => (if low < 0 { 1 - divisor } else { 0 }, divisor - 1),
        };
        let part =
            exact.or_else(|| self.atom(Atom::Operation(op, ty, rest, Polynomial::constant(divisor)), range, 1))?;
        if op == Op::Div { whole.plus(&part) } else { Some(part) }
    }
}

impl View<'_, '_> {
    /// The number that the term stands for, or `None` if its normal form is too large.
    pub fn normal(&mut self, id: TermId) -> Option<Polynomial> {
        self.exact(id, 0)
    }

    fn exact(&mut self, id: TermId, depth: usize) -> Option<Polynomial> {
        let polynomial = self.modular(id, depth)?;
        self.normalizer.reduce(self.terms[id].ty, polynomial)
    }

    /// A polynomial congruent to the term, modulo the width of `ty`.
    fn operand(&mut self, id: TermId, ty: IntType, depth: usize) -> Option<Polynomial> {
        if self.terms[id].ty.bits >= ty.bits { self.modular(id, depth) } else { self.exact(id, depth) }
    }

    fn modular(&mut self, id: TermId, depth: usize) -> Option<Polynomial> {
        let term = self.terms[id];
        if term.variables == 0 {
            return Some(Polynomial::constant(i128::from(term.value)));
        }
        if let Some(known) = self.known.get(&id) {
            return Some(known.clone());
        }
        let (ty, depth) = (term.ty, Some(depth + 1).filter(|&depth| depth < MAX_DEPTH)?);
        let polynomial = match term.kind {
            TermKind::Constant => Polynomial::constant(i128::from(term.value)),
            TermKind::Variable(index) => {
                let Variable { step, least, most, .. } = self.normalizer.variables[index];
                self.normalizer.atom(Atom::Variable(index), (least.into(), most.into()), step.into())?
            }
            TermKind::Convert(inner) => self.operand(inner, ty, depth)?,
            TermKind::Binary(Op::Add, a, b) => self.operand(a, ty, depth)?.plus(&self.operand(b, ty, depth)?)?,
            TermKind::Binary(Op::Sub, a, b) => self.operand(a, ty, depth)?.minus(&self.operand(b, ty, depth)?)?,
            TermKind::Binary(Op::Mul, a, b) => self.operand(a, ty, depth)?.times(&self.operand(b, ty, depth)?)?,
            TermKind::Binary(Op::Shl, a, b)
                if self.terms[b].variables == 0 && (0..63).contains(&self.terms[b].value) =>
            {
                self.operand(a, ty, depth)?.times(&Polynomial::constant(1 << self.terms[b].value))?
            }
            TermKind::Binary(op, a, b) => {
                let (a, b) = (self.exact(a, depth)?, self.exact(b, depth)?);
                self.normalizer.operate(op, ty, a, b)?
            }
        };
        self.known.insert(id, polynomial.clone());
        Some(polynomial)
    }
}

pub(super) fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a } else { gcd(b, a % b) }
}
