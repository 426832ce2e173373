//! What the host's checks and formulas say of the inputs: which are tied to each other, and which a number comes from.

use super::{Input, Inputs, Kind};
use crate::program::Shadow;
use crate::symbolic::{Algebra, Atom, Form, Function, Symbol};

impl Inputs {
    /// Whether a check ties the two together.
    pub fn are_linked(&self, algebra: &Algebra, first: Symbol, second: Symbol) -> bool {
        let relates = |atom: &Atom| match *atom {
            // That a tensor can be cut into rows says nothing of how many it has.
            Atom::Zero(rest)
                if let Some(Atom::Apply(Function::Rem, count, _)) = algebra.as_atom(rest)
                    && algebra.each_summand(count).any(|term| term.atoms.len() > 1) =>
            {
                false
            }
            Atom::Zero(difference) | Atom::Negative(difference) => {
                // A bound on their product, as in `numel() > 0`, says nothing of how they compare.
                let is_product = algebra.each_summand(difference).all(|term| {
                    term.atoms.is_empty()
                        || [first, second].iter().all(|&own| term.atoms.contains(&algebra.form_of(own)))
                });
                algebra.mentions(difference, first) && algebra.mentions(difference, second) && !is_product
            }
            _ => false,
        };
        let both = self.conditions.iter().filter(|&&own| algebra.mentions(own, first) && algebra.mentions(own, second));
        both.flat_map(|&condition| algebra.atoms_in(condition)).any(|atom| relates(&atom))
    }

    /// Whether the grid counts how often one goes into the other.
    pub fn is_tiled_by(&self, algebra: &Algebra, whole: Symbol, tile: Symbol) -> bool {
        self.grid.iter().flat_map(|&size| algebra.atoms_in(size)).any(|atom| {
            matches!(atom, Atom::Apply(Function::Div, top, by) if algebra.mentions(top, whole) && algebra.mentions(by, tile))
        })
    }

    /// Whether the grid divides a product of two sizes.
    pub fn are_counted_together(&self, algebra: &Algebra, sizes: [Symbol; 2]) -> bool {
        let has_both = |top: Form| {
            algebra.each_summand(top).any(|term| sizes.iter().all(|&own| term.atoms.contains(&algebra.form_of(own))))
        };
        let mut atoms = self.grid.iter().flat_map(|&size| algebra.atoms_in(size));
        atoms.any(|atom| matches!(atom, Atom::Apply(Function::Div, top, _) if has_both(top)))
    }

    /// The axis of the grid that is made from this input and from no other size.
    pub fn axis_of(&self, algebra: &Algebra, input: &Input) -> Option<usize> {
        let is_its =
            |size: &Form| self.sizes().all(|own| algebra.mentions(*size, own.symbol) == (own.symbol == input.symbol));
        self.grid.iter().position(is_its).filter(|_| input.is_size())
    }

    /// Whether the code says how large an input is. If not, it is given what the kernel needs.
    pub fn is_stated(&self, algebra: &Algebra, symbol: Symbol) -> bool {
        let is_linked = |other: &Input| self.are_linked(algebra, symbol, other.symbol);
        // What is made up for code that is not understood need not agree with the kernel's constants.
        let is_guess = |other: &Input| other.shadow.has(Shadow::MADE_UP) && !other.reaches_launch;
        self.get(symbol).is_some_and(|input| {
            let is_tied = || {
                self.sizes().any(|other| other.reaches_launch && is_linked(other))
                    && !self.list.iter().any(|other| is_guess(other) && is_linked(other))
            };
            // A constant that the kernel is not given has its own value there.
            input.reaches_launch || !is_guess(input) && input.kind != Kind::Constant && (!input.is_size() || is_tied())
        })
    }

    /// Whether the launch is given every size that a number is made of.
    pub fn is_passed(&self, algebra: &Algebra, form: Form) -> bool {
        let is_passed = |symbol: Symbol| self.get(symbol).is_none_or(|input| !input.is_size() || input.reaches_launch);
        self.free_in(algebra, &[form]).into_iter().all(is_passed)
    }

    /// The bits of the inputs that a number is a sum or a product of. A quotient is no longer an extent, unless it
    /// counts the units of one.
    pub fn shadow_of(&self, algebra: &Algebra, form: Form) -> Shadow {
        let of_atom = |atom: Atom| match atom {
            Atom::Symbol(symbol) => match self.formula_of(symbol) {
                Some(formula) => self.shadow_of(algebra, formula),
                None => self.get(symbol).map_or(Shadow::MADE_UP, |input| input.shadow),
            },
            Atom::Apply(Function::Mul | Function::Min | Function::Max, ..) | Atom::Select(..) => {
                self.of_operands(algebra, atom)
            }
            Atom::Apply(Function::Div, top, by) if self.is_in_units(algebra, top, by) => self.shadow_of(algebra, top),
            _ => self.of_operands(algebra, atom).without(Shadow::INPUTS),
        };
        let atoms = algebra.each_summand(form).flat_map(|term| term.atoms).filter_map(|atom| algebra.as_atom(atom));
        atoms.fold(Shadow::CLEAN, |all, atom| all | of_atom(atom))
    }

    fn is_in_units(&self, algebra: &Algebra, top: Form, by: Form) -> bool {
        let whole = algebra.as_symbol(top).map_or(top, |symbol| self.formula_of(symbol).unwrap_or(top));
        let input = algebra.as_symbol(whole).and_then(|symbol| self.get(symbol));
        input.is_some_and(|input| algebra.as_constant(by) == Some(input.unit))
    }

    fn of_operands(&self, algebra: &Algebra, atom: Atom) -> Shadow {
        // A long formula is judged by its symbols, since its parts may be shared many times over.
        let of_symbols = |form: Form| {
            self.free_in(algebra, &[form])
                .into_iter()
                .filter_map(|symbol| self.get(symbol))
                .fold(Shadow::CLEAN, |all, input| all | input.shadow)
        };
        let of_operand = |form: Form| {
            if algebra.atoms_in(form).len() > 12 {
                of_symbols(form).without(Shadow::INPUTS)
            } else {
                self.shadow_of(algebra, form)
            }
        };
        atom.operands().fold(Shadow::CLEAN, |all, operand| all | of_operand(operand))
    }
}
