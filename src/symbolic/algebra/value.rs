//! A formula's value at a point, and its range over a box.

use super::{Algebra, Atom, Form, Function, Symbol};
use crate::symbolic::normal::gcd;
use crate::symbolic::polynomial::{Term, multiply};

/// Stands for no bound at all, and leaves room for arithmetic.
const FAR: i128 = 1 << 62;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub least: i128,
    pub most: i128,
}

impl Interval {
    pub const ALL: Interval = Interval { least: -FAR, most: FAR };
    pub const NATURAL: Interval = Interval { least: 0, most: FAR };
    pub const POSITIVE: Interval = Interval { least: 1, most: FAR };
    pub const CONDITION: Interval = Interval { least: 0, most: 1 };

    pub fn new(least: i128, most: i128) -> Interval {
        Interval { least: least.clamp(-FAR, FAR), most: most.clamp(-FAR, FAR) }
    }

    pub fn single(self) -> Option<i128> {
        (self.least == self.most && self.least.abs() < FAR).then_some(self.least)
    }

    /// Whether its upper end is a real bound, and not what is left of no bound.
    pub fn is_bounded(self) -> bool {
        self.most < 1 << 44
    }

    fn over(corners: [i128; 4]) -> Interval {
        Interval::new(corners.into_iter().fold(FAR, i128::min), corners.into_iter().fold(-FAR, i128::max))
    }

    fn times(self, other: Interval) -> Interval {
        // No end is beyond `FAR`, so each fits in 64 bits.
        let times = |a: i128, b: i128| i128::from(a as i64) * i128::from(b as i64);
        if (0..=self.most).contains(&self.least) && (0..=other.most).contains(&other.least) {
            return Interval {
                least: times(self.least, other.least).min(FAR),
                most: times(self.most, other.most).min(FAR),
            };
        }
        Interval::over([
            times(self.least, other.least),
            times(self.least, other.most),
            times(self.most, other.least),
            times(self.most, other.most),
        ])
    }
}

/// Values for some symbols, in the order in which they were chosen.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Point(pub Vec<(Symbol, i128)>);

impl Point {
    pub fn get(&self, symbol: Symbol) -> Option<i128> {
        self.0.iter().find(|(known, _)| *known == symbol).map(|(_, value)| *value)
    }

    pub fn set(&mut self, symbol: Symbol, value: i128) {
        match self.0.iter_mut().find(|(known, _)| *known == symbol) {
            Some(known) => known.1 = value,
            None => self.0.push((symbol, value)),
        }
    }

    pub fn with(&self, symbol: Symbol, value: i128) -> Point {
        let mut point = self.clone();
        point.set(symbol, value);
        point
    }
}

pub(super) fn apply(function: Function, a: i128, b: i128) -> Option<i128> {
    let count = || u32::try_from(b).ok().filter(|&count| count < 64);
    Some(match function {
        Function::Mul | Function::Both => multiply(a, b)?,
        Function::Div if let (Ok(a), Ok(b)) = (u64::try_from(a), u64::try_from(b)) => a.checked_div(b)?.into(),
        Function::Rem if let (Ok(a), Ok(b)) = (u64::try_from(a), u64::try_from(b)) => a.checked_rem(b)?.into(),
        Function::Div => a.checked_div(b)?,
        Function::Rem => a.checked_rem(b)?,
        Function::Min => a.min(b),
        Function::Max => a.max(b),
        Function::Gcd => gcd(a.checked_abs()?, b.checked_abs()?),
        Function::And => a & b,
        Function::Or => a | b,
        Function::Xor => a ^ b,
        Function::Shl => a.checked_mul(1 << count()?)?,
        Function::Shr => a >> count()?,
        Function::Log2 => (a > 0).then(|| ((a as f64).log2() * b as f64) as i128)?,
        Function::Root => a.checked_mul(b)?.checked_mul(b)?.checked_isqrt()?,
        Function::PowerOfTwo if a <= 0 => 0,
        Function::PowerOfTwo => i128::try_from(a.unsigned_abs().checked_next_power_of_two()?).ok()?,
    })
}

pub(super) fn atom_range(atom: Atom, range: &mut impl FnMut(Form) -> Interval) -> Interval {
    let condition = |always: bool, never: bool| Interval::new(always.into(), (!never).into());
    match atom {
        Atom::Symbol(_) => Interval::ALL,
        Atom::Negative(a) => {
            let a = range(a);
            condition(a.most < 0, a.least >= 0)
        }
        Atom::Zero(a) => {
            let a = range(a);
            condition(a.single() == Some(0), a.least > 0 || a.most < 0)
        }
        Atom::Select(test, a, b) => match (range(test).single(), range(a), range(b)) {
            (Some(0), _, b) => b,
            (Some(_), a, _) => a,
            (None, a, b) => Interval::new(a.least.min(b.least), a.most.max(b.most)),
        },
        Atom::Apply(function, a, b) => function_range(function, range(a), range(b)),
    }
}

fn function_range(function: Function, a: Interval, b: Interval) -> Interval {
    if let Some(value) = a.single().zip(b.single()).and_then(|(a, b)| apply(function, a, b)) {
        return Interval::new(value, value);
    }
    let natural = a.least >= 0 && b.least >= 0;
    let divided = |top: i128, by: i128| if top.abs() >= FAR { top } else { i128::from(top as i64 / by.max(1) as i64) };
    match function {
        Function::Mul | Function::Both => a.times(b),
        Function::Min => Interval::new(a.least.min(b.least), a.most.min(b.most)),
        Function::Max => Interval::new(a.least.max(b.least), a.most.max(b.most)),
        Function::Div if b.least >= 0 => Interval::over(
            [(a.least, b.least), (a.least, b.most), (a.most, b.least), (a.most, b.most)].map(|(a, b)| divided(a, b)),
        ),
        Function::Rem if natural && a.most < b.least => a,
        Function::Rem if b.least >= 0 => {
            Interval::new(if a.least < 0 { 1 - b.most } else { 0 }, a.most.max(0).min(b.most - 1).max(0))
        }
        Function::Gcd if b.least > 0 => Interval::new(1, b.most),
        Function::Gcd => Interval::NATURAL,
        Function::And if natural => Interval::new(0, a.most.min(b.most)),
        Function::And if b.least >= 0 => Interval::new(0, b.most),
        Function::Or | Function::Xor if natural => {
            Interval::new(0, ((a.most.max(b.most) + 1) as u128).next_power_of_two() as i128 - 1)
        }
        Function::Shl if natural => Interval::new(a.least, a.most << b.most.min(62)),
        Function::Log2 if natural => Interval::new(0, b.most.min(FAR >> 6) << 6),
        Function::Root if natural => Interval::NATURAL,
        Function::Shr if natural => Interval::new(0, a.most),
        Function::PowerOfTwo => {
            let [least, most] = [a.least, a.most].map(|bound| apply(function, bound, 0).unwrap_or(FAR));
            Interval::new(least, most)
        }
        _ => Interval::ALL,
    }
}

impl Algebra {
    /// `None` if a symbol has no value there, or the formula divides by zero.
    pub fn value(&self, form: Form, point: &Point) -> Option<i128> {
        let (terms, mut sum) = (self.terms(form), 0i128);
        self.work.set(self.work.get() + terms.len());
        for (monomial, factor) in terms {
            let mut product = *factor;
            for at in monomial.atoms() {
                product = multiply(product, self.atom_value(at, point)?)?;
            }
            sum = sum.checked_add(product)?;
        }
        Some(sum)
    }

    pub fn holds(&self, condition: Form, point: &Point) -> bool {
        self.value(condition, point).is_some_and(|value| value != 0)
    }

    fn atom_value(&self, index: usize, point: &Point) -> Option<i128> {
        match self.atoms[index].0 {
            Atom::Symbol(symbol) => {
                let (place, is_its) =
                    (&self.places[index % self.places.len()], |own: &&(Symbol, i128)| own.0 == symbol);
                let search =
                    || point.0.iter().zip(0..u16::MAX).find(|(own, _)| is_its(own)).inspect(|(_, at)| place.set(*at));
                point.0.get(usize::from(place.get())).filter(is_its).or_else(|| Some(search()?.0)).map(|own| own.1)
            }
            Atom::Negative(a) => Some((self.value(a, point)? < 0).into()),
            Atom::Zero(a) => Some((self.value(a, point)? == 0).into()),
            Atom::Select(test, a, b) => self.value(if self.value(test, point)? != 0 { a } else { b }, point),
            Atom::Apply(function, a, b) => match self.value(a, point)? {
                0 if function == Function::Both => Some(0),
                first => apply(function, first, self.value(b, point)?),
            },
        }
    }

    /// Bounds on a formula. An atom that `known` says nothing about is bounded through its operands.
    pub fn range(&self, form: Form, known: &impl Fn(Atom) -> Option<Interval>) -> Interval {
        if self.entry(form).roles == 0 {
            self.work.set(self.work.get() + 2 * self.terms(form).len());
            return self.own_range(form);
        }
        self.combine(self.terms(form), &mut |index| {
            let (atom, own) = self.atoms[index];
            known(atom).unwrap_or_else(|| match atom {
                Atom::Symbol(_) => self.own_range(own),
                _ => atom_range(atom, &mut |operand| self.range(operand, known)),
            })
        })
    }

    /// Bounds that hold whatever the symbols are.
    pub fn own_range(&self, form: Form) -> Interval {
        let [least, most] = self.entry(form).range.map(i128::from);
        Interval { least, most }
    }

    pub(super) fn combine(&self, terms: &[Term], atom: &mut impl FnMut(usize) -> Interval) -> Interval {
        self.work.set(self.work.get() + 2 * terms.len());
        // No end is beyond `FAR`, so each fits in 64 bits.
        const END: i64 = FAR as i64;
        let plus =
            |a: i64, b: i64, far: i64| if a == far || b == far { far } else { a.saturating_add(b).clamp(-END, END) };
        let times = |a: i64, b: i64| a.saturating_mul(b).clamp(-END, END);
        let (mut least, mut most) = (0, 0);
        for (monomial, factor) in terms {
            let factor = (*factor).clamp(-FAR, FAR) as i64;
            let (mut low, mut high) = (factor, factor);
            for index in monomial.atoms() {
                let range = atom(index);
                let (from, to) = (range.least as i64, range.most as i64);
                let [a, b] = [times(low, from), times(low, to)];
                let [c, d] = if low == high { [a, b] } else { [times(high, from), times(high, to)] };
                (low, high) = (a.min(b).min(c.min(d)), a.max(b).max(c.max(d)));
            }
            (least, most) = (plus(least, low, -END), plus(most, high, END));
        }
        Interval { least: least.into(), most: most.into() }
    }
}
