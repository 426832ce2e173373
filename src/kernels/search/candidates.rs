//! The values that the search for a witness tries for each kind of symbol.

use super::Case;
use super::legal::Question;
use crate::host::Meaning;
use crate::symbolic::{Atom, Function, Role, Symbol};

const SMALL: [i128; 12] = [1, 2, 3, 4, 5, 8, 12, 16, 24, 32, 64, 128];
const LARGE: [i128; 9] = [256, 257, 512, 1024, 1025, 2056, 4096, 8200, 32784];

impl Case<'_, '_> {
    fn is_vector_length(&self, symbol: Symbol) -> bool {
        self.accesses.iter().any(|access| self.trace.algebra.mentions(access.width, symbol))
    }

    /// The values to try for a symbol, best first.
    pub(super) fn candidates(&self, symbol: Symbol, question: &Question, atoms: &[Atom]) -> Vec<i128> {
        let algebra = &self.trace.algebra;
        let divides = |atom: &Atom| matches!(atom, Atom::Apply(Function::Div | Function::Rem, _, by) if algebra.mentions(*by, symbol));
        let sizes_block = || {
            self.launch().is_some_and(|launch| {
                launch.block.iter().any(|&size| algebra.as_symbol(self.trace[size].form) == Some(symbol))
            })
        };
        match (algebra.role(symbol), self.trace.meaning(symbol)) {
            _ if let Some(values) = self.trace.settings.get(&symbol) => values.clone(),
            (Role::Axis, _) => {
                // An axis that is split into several indices takes a few steps to move the outer ones.
                let is_split =
                    |atom: &Atom| matches!(atom, Atom::Apply(Function::Div, top, _) if algebra.mentions(*top, symbol));
                let further = if atoms.iter().any(is_split) { &[2, 4, 16][..] } else { &[] };
                let second = if question.values.is_empty() {
                    1
                } else {
                    algebra.own_range(algebra.form_of(symbol)).most.min(1 << 22)
                };
                [&[0, second], further].concat()
            }
            (_, Meaning::SizeOf) => vec![4, 2, 1, 8],
            (_, Meaning::Flag) | (Role::Opaque, _) => vec![1, 0],
            (_, Meaning::Address(_)) => vec![1 << 20],
            (Role::Input, _) if is_warp_size(algebra.name(symbol)) => vec![32, 64],
            (_, Meaning::Hardware) if !question.varied.contains(&symbol) => vec![128, 1, 2, 32, 1024, 1 << 16, 1 << 18],
            (_, Meaning::LaunchSize) if !question.varied.contains(&symbol) => vec![32, 1, 1024, 65535],
            (Role::Unresolved | Role::Constant, _) if self.is_vector_length(symbol) => vec![4, 8, 2, 1, 16],
            (Role::Unresolved | Role::Constant, _) => vec![128, 64, 32, 256, 16, 8, 4, 2, 1, 512, 0],
            _ if !question.varied.contains(&symbol) && (sizes_block() || atoms.iter().any(divides)) => {
                vec![128, 32, 256, 1, 2, 4, 8, 1024]
            }
            _ if !question.varied.contains(&symbol) => [&SMALL[..], &[256, 1024, 4096, 0]].concat(),
            // Where sizes may be large, a count of elements is as large as a product of them.
            (_, Meaning::Count(_)) if question.values.iter().any(|&value| value > 1 << 30) => {
                [&[1 << 34], &question.values[..]].concat()
            }
            _ if !question.values.is_empty() => question.values.clone(),
            _ => {
                // Just past each constant that the symbol meets: a tile, a cap, a vector.
                let mut constants: Vec<i128> = Vec::new();
                for atom in atoms.iter().filter(|atom| atom.operands().any(|operand| algebra.mentions(operand, symbol)))
                {
                    constants.extend(
                        atom.operands()
                            .filter_map(|operand| algebra.as_constant(operand))
                            .filter(|constant| (2..1 << 31).contains(constant)),
                    );
                }
                constants.sort_unstable();
                constants.dedup();
                let all = constants
                    .iter()
                    .take(4)
                    .fold(1, |product: i128, constant| product.saturating_mul(*constant))
                    .min(1 << 34);
                let near = constants.iter().take(4).chain([&all]).flat_map(|&constant| {
                    [constant, constant + 1, constant + 16, constant + constant / 2, 2 * constant]
                });
                let mut values: Vec<i128> = SMALL.into_iter().chain(LARGE).chain([33, 129]).chain(near).collect();
                values.sort_unstable();
                values.dedup();
                values
            }
        }
    }
}

fn is_warp_size(name: &str) -> bool {
    ["warp_size", "warpSize", "WARP_SIZE"].iter().any(|spelling| name.contains(spelling))
}
