//! Polynomials with integer coefficients over numbered atoms.

const MAX_TERMS: usize = 64;
const MAX_DEGREE: usize = 7;

/// A product of atoms, in ascending order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Monomial {
    degree: u8,
    atoms: [u16; MAX_DEGREE],
}

impl Monomial {
    pub fn atoms(&self) -> impl Iterator<Item = usize> {
        self.atoms[..usize::from(self.degree)].iter().map(|&atom| usize::from(atom))
    }

    fn times(mut self, other: Monomial) -> Option<Monomial> {
        let (own, more) = (usize::from(self.degree), usize::from(other.degree));
        if own == 0 || more == 0 {
            return Some(if own == 0 { other } else { self });
        }
        self.atoms.get_mut(own..own + more)?.copy_from_slice(&other.atoms[..more]);
        self.atoms[..own + more].sort_unstable();
        self.degree += other.degree;
        Some(self)
    }
}

/// A sum of monomials in ascending order, none with a zero coefficient. Operations give `None` past the size limits.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Polynomial(Vec<(Monomial, i128)>);

impl Polynomial {
    pub fn constant(value: i128) -> Polynomial {
        Polynomial(if value == 0 { Vec::new() } else { vec![(Monomial::default(), value)] })
    }

    pub(super) fn atom(index: u16, coefficient: i128) -> Polynomial {
        let mut monomial = Monomial { degree: 1, ..Monomial::default() };
        monomial.atoms[0] = index;
        Polynomial(vec![(monomial, coefficient)])
    }

    pub(super) fn terms(&self) -> &[(Monomial, i128)] {
        &self.0
    }

    pub fn as_constant(&self) -> Option<i128> {
        match self.0.as_slice() {
            [] => Some(0),
            [(monomial, value)] if monomial.degree == 0 => Some(*value),
            _ => None,
        }
    }

    pub fn plus(&self, other: &Polynomial) -> Option<Polynomial> {
        self.merge(other, 1)
    }

    pub fn minus(&self, other: &Polynomial) -> Option<Polynomial> {
        self.merge(other, -1)
    }

    /// `self + sign * other`, in one pass over both.
    fn merge(&self, other: &Polynomial, sign: i128) -> Option<Polynomial> {
        if !self.0.iter().chain(&other.0).all(is_moderate) {
            return None;
        }
        let (mut terms, mut own) = (Vec::with_capacity(self.0.len() + other.0.len()), self.0.iter().peekable());
        for &(monomial, factor) in &other.0 {
            terms.extend(std::iter::from_fn(|| own.next_if(|it| it.0 < monomial)));
            let sum = own.next_if(|it| it.0 == monomial).map_or(0, |it| it.1) + sign * factor;
            terms.extend((sum != 0).then_some((monomial, sum)));
        }
        terms.extend(own);
        (terms.len() <= MAX_TERMS).then_some(Polynomial(terms))
    }

    pub fn times(&self, other: &Polynomial) -> Option<Polynomial> {
        let mut terms = Vec::with_capacity(self.0.len() * other.0.len());
        for a in &self.0 {
            for b in &other.0 {
                terms.push((a.0.times(b.0)?, multiply(a.1, b.1)?));
            }
        }
        Polynomial::collect(terms)
    }

    /// `(q, r)` with `self = divisor * q + r`, where `r` keeps the terms that `divisor` does not divide.
    pub(super) fn split(&self, divisor: i128) -> (Polynomial, Polynomial) {
        let (whole, rest): (Vec<_>, Vec<_>) = self.0.iter().partition(|(_, factor)| factor % divisor == 0);
        (Polynomial(whole.into_iter().map(|(it, factor)| (it, factor / divisor)).collect()), Polynomial(rest))
    }

    fn collect(mut terms: Vec<(Monomial, i128)>) -> Option<Polynomial> {
        if !terms.iter().all(is_moderate) {
            return None;
        }
        terms.sort_unstable_by_key(|term| term.0);
        terms.dedup_by(|next, kept| {
            let same = next.0 == kept.0;
            kept.1 += if same { next.1 } else { 0 };
            same
        });
        terms.retain(|term| term.1 != 0);
        (terms.len() <= MAX_TERMS).then_some(Polynomial(terms))
    }
}

/// Coefficients stay far below the limit of `i128`, so that sums need no check.
fn is_moderate(term: &(Monomial, i128)) -> bool {
    term.1.unsigned_abs() <= 1 << 100
}

/// Nearly all values fit in 64 bits, where no check for overflow is needed.
#[inline]
pub(super) fn multiply(a: i128, b: i128) -> Option<i128> {
    match (i64::try_from(a), i64::try_from(b)) {
        (Ok(a), Ok(b)) => Some(i128::from(a) * i128::from(b)),
        _ => a.checked_mul(b),
    }
}
