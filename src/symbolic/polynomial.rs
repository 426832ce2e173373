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
        Polynomial::collect(self.0.iter().chain(&other.0).copied().collect())
    }

    pub fn minus(&self, other: &Polynomial) -> Option<Polynomial> {
        Polynomial::collect(self.0.iter().copied().chain(other.0.iter().map(|&(it, factor)| (it, -factor))).collect())
    }

    pub fn times(&self, other: &Polynomial) -> Option<Polynomial> {
        let pairs = self.0.iter().flat_map(|left| other.0.iter().map(move |right| (left, right)));
        Polynomial::collect(pairs.map(|(a, b)| Some((a.0.times(b.0)?, a.1.checked_mul(b.1)?))).collect::<Option<_>>()?)
    }

    /// `(q, r)` with `self = divisor * q + r`, where `r` keeps the terms that `divisor` does not divide.
    pub(super) fn split(&self, divisor: i128) -> (Polynomial, Polynomial) {
        let (whole, rest): (Vec<_>, Vec<_>) = self.0.iter().partition(|(_, factor)| factor % divisor == 0);
        (Polynomial(whole.into_iter().map(|(it, factor)| (it, factor / divisor)).collect()), Polynomial(rest))
    }

    fn collect(mut terms: Vec<(Monomial, i128)>) -> Option<Polynomial> {
        // Coefficients stay far below the limit of `i128`, so that sums need no check.
        if terms.iter().any(|(_, factor)| factor.unsigned_abs() > 1 << 100) {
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
