//! Integer terms, their normal form and ranges, and the search for small witnesses. Knows nothing of C++.

mod algebra;
mod integer;
mod normal;
mod polynomial;
mod term;
#[cfg(test)]
mod tests;
mod witness;

pub use algebra::{Algebra, Atom, Form, Function, Interval, Point, Role, Search, Symbol};
pub use integer::{IntType, Op};
pub use normal::Normalizer;
pub use polynomial::Polynomial;
pub use term::{TermId, TermKind, Terms, Variable, VariableSet};
pub use witness::{grid, shrink, sweep};
