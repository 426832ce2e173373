//! Polynomials with integer coefficients over numbered atoms.

const MAX_TERMS: usize = 64;
pub(super) const MAX_DEGREE: usize = 7;

/// A product of atoms. From the top, 16 bits each hold how many there are and then each of them, in ascending order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Monomial(u128);

/// A monomial with its coefficient.
pub(super) type Term = (Monomial, i128);

impl Monomial {
    pub(super) fn of(atom: u16) -> Monomial {
        Monomial(1 << 112 | u128::from(atom) << 96)
    }

    pub(super) fn degree(self) -> usize {
        (self.0 >> 112) as usize
    }

    #[inline]
    pub fn atoms(&self) -> impl Iterator<Item = usize> {
        let mut rest = self.0;
        (0..self.degree()).map(move |_| {
            rest <<= 16;
            (rest >> 112) as usize
        })
    }

    pub(super) fn times(self, other: Monomial) -> Option<Monomial> {
        let (degree, mut atoms) = (self.degree() + other.degree(), [0; MAX_DEGREE]);
        if self.0 == 0 || other.0 == 0 {
            return Some(self.max(other));
        }
        atoms
            .get_mut(..degree)?
            .iter_mut()
            .zip(self.atoms().chain(other.atoms()))
            .for_each(|(slot, atom)| *slot = atom);
        atoms[..degree].sort_unstable();
        Some(Monomial(atoms.into_iter().fold(degree as u128, |all, atom| all << 16 | atom as u128)))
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
        Polynomial(vec![(Monomial::of(index), coefficient)])
    }

    pub(super) fn terms(&self) -> &[(Monomial, i128)] {
        &self.0
    }

    pub fn as_constant(&self) -> Option<i128> {
        as_constant(&self.0)
    }

    pub fn plus(&self, other: &Polynomial) -> Option<Polynomial> {
        Polynomial::made(|terms| merge(&self.0, &other.0, 1, terms))
    }

    pub fn minus(&self, other: &Polynomial) -> Option<Polynomial> {
        Polynomial::made(|terms| merge(&self.0, &other.0, -1, terms))
    }

    pub fn times(&self, other: &Polynomial) -> Option<Polynomial> {
        Polynomial::made(|terms| product(&self.0, &other.0, terms))
    }

    fn made(make: impl FnOnce(&mut Vec<Term>) -> Option<()>) -> Option<Polynomial> {
        let mut terms = Vec::new();
        make(&mut terms).map(|()| Polynomial(terms))
    }

    /// `(q, r)` with `self = divisor * q + r`, where `r` keeps the terms that `divisor` does not divide.
    pub(super) fn split(&self, divisor: i128) -> (Polynomial, Polynomial) {
        let (whole, rest): (Vec<_>, Vec<_>) = self.0.iter().partition(|(_, factor)| factor % divisor == 0);
        (
            Polynomial(whole.into_iter().map(|(monomial, factor)| (monomial, factor / divisor)).collect()),
            Polynomial(rest),
        )
    }
}

pub(super) fn as_constant(terms: &[Term]) -> Option<i128> {
    match terms {
        [] => Some(0),
        [(Monomial(0), value)] => Some(*value),
        _ => None,
    }
}

/// Sets `terms` to `a + sign * b`, in one pass over both.
pub(super) fn merge(a: &[Term], b: &[Term], sign: i128, terms: &mut Vec<Term>) -> Option<()> {
    (a.iter().all(is_moderate) && b.iter().all(is_moderate)).then_some(())?;
    terms.clear();
    terms.reserve(a.len() + b.len());
    let mut own = a.iter().peekable();
    for &(monomial, factor) in b {
        while let Some(&lower) = own.next_if(|(other, _)| *other < monomial) {
            terms.push(lower);
        }
        let sum = own.next_if(|(other, _)| *other == monomial).map_or(0, |(_, own_factor)| *own_factor) + sign * factor;
        if sum != 0 {
            terms.push((monomial, sum));
        }
    }
    terms.extend(own);
    (terms.len() <= MAX_TERMS).then_some(())
}

/// Sets `terms` to `a * b`.
pub(super) fn product(a: &[Term], b: &[Term], terms: &mut Vec<Term>) -> Option<()> {
    terms.clear();
    terms.reserve(a.len() * b.len());
    for a in a {
        for b in b {
            terms.push(Some((a.0.times(b.0)?, multiply(a.1, b.1)?)).filter(is_moderate)?);
        }
    }
    // A number leaves the order as it is.
    if as_constant(a).is_none() && as_constant(b).is_none() {
        return collect(terms);
    }
    (terms.len() <= MAX_TERMS).then_some(())
}

/// Puts terms in order, and adds up those that have one monomial.
pub(super) fn collect(terms: &mut Vec<Term>) -> Option<()> {
    terms.iter().all(is_moderate).then_some(())?;
    terms.sort_unstable_by_key(|term| term.0);
    terms.dedup_by(|next, kept| {
        let same = next.0 == kept.0;
        kept.1 += if same { next.1 } else { 0 };
        same
    });
    terms.retain(|term| term.1 != 0);
    (terms.len() <= MAX_TERMS).then_some(())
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
