//! Formulas over unbounded integers whose symbols have no values yet: sizes, strides, thread indices.
//!
//! A formula is a polynomial over atoms, and equal polynomials share one number. A condition is a formula that is 0 or 1.

mod build;
mod conditions;
mod search;
mod spell;
mod state;
mod store;
mod summand;
mod value;

use std::borrow::Cow;
use std::cell::{Cell, RefCell};

use rustc_hash::FxHashMap;

pub use search::Search;
pub use summand::Summand;
pub use value::{Interval, Point};

use super::polynomial::{Term, as_constant, merge};
use store::{Entry, Recent, Stretch};

/// The formulas that there is room for from the start. Room costs nothing until it is used, and growing means copying.
const ROOM: usize = 1 << 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Form(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol(u32);

/// Who chooses a symbol's value. A search settles symbols in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// A name that nothing in reach declares.
    Unresolved,
    /// The compiler: a template parameter or a type's size.
    Constant,
    /// The caller.
    Input,
    /// Whoever filled the memory that it is loaded from.
    Data,
    /// Code that could not be followed, so that no value is known to be legal.
    Opaque,
    /// Nobody: it takes every value of a range, as a thread index or a loop's count does.
    Axis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    /// A product that is too large to multiply out.
    Mul,
    /// Rounds toward zero.
    Div,
    Rem,
    Min,
    Max,
    Gcd,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    /// Both conditions hold.
    Both,
    /// The least power of two that is no less than the first operand. The second is zero.
    PowerOfTwo,
    /// The logarithm to base two of the first operand, in units of one over the second.
    Log2,
    /// The square root of the first operand, in the same units.
    Root,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atom {
    Symbol(Symbol),
    Apply(Function, Form, Form),
    Negative(Form),
    Zero(Form),
    Select(Form, Form, Form),
}

impl Atom {
    pub fn operands(self) -> impl Iterator<Item = Form> {
        let list = match self {
            Atom::Symbol(_) => [None; 3],
            Atom::Negative(a) | Atom::Zero(a) => [Some(a), None, None],
            Atom::Apply(_, a, b) => [Some(a), Some(b), None],
            Atom::Select(a, b, c) => [Some(a), Some(b), Some(c)],
        };
        list.into_iter().flatten()
    }
}

struct SymbolEntry {
    name: Cow<'static, str>,
    role: Role,
    form: Form,
    /// The symbols that its value is a function of.
    inputs: Stretch,
}

pub struct Algebra {
    forms: Vec<Entry>,
    /// The terms of all formulas, and all lists of symbols.
    terms: Vec<Term>,
    lists: Vec<Symbol>,
    /// The formulas that are no single atom, by the hash of their terms.
    numbers: FxHashMap<u32, Form>,
    atoms: Vec<(Atom, Form)>,
    atom_forms: FxHashMap<Atom, Form>,
    symbols: Vec<SymbolEntry>,
    /// Rules build the same formulas for access after access.
    constants: Recent<i128, 256>,
    sums: Recent<(Form, Form), 1024>,
    differences: Recent<(Form, Form), 1024>,
    products: Recent<(Form, Form), 1024>,
    atoms_within: RefCell<FxHashMap<Form, Box<[Atom]>>>,
    /// Room for a result that may turn out to be known.
    spare_terms: Vec<Term>,
    spare_symbols: Vec<Symbol>,
    work: Cell<usize>,
    /// Where in a point each symbol was last found, by the low bits of its atom's number. Most points share an order.
    places: Box<[Cell<u16>; 1024]>,
}

impl Form {
    pub const ZERO: Form = Form(0);
    pub const ONE: Form = Form(1);
    /// Stands for every formula once the atoms have run out.
    const LOST: Form = Form(2);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Symbol {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Algebra {
    pub fn new() -> Algebra {
        let (numbers, atom_forms) = Default::default();
        let (atoms_within, spare_terms, spare_symbols, work) = Default::default();
        let mut algebra = Algebra {
            forms: Vec::with_capacity(ROOM),
            terms: Vec::with_capacity(2 * ROOM),
            lists: Vec::with_capacity(8 * ROOM),
            numbers,
            atoms: Vec::with_capacity(ROOM),
            atom_forms,
            symbols: Vec::with_capacity(ROOM / 2),
            constants: Recent::new(),
            sums: Recent::new(),
            differences: Recent::new(),
            products: Recent::new(),
            atoms_within,
            places: Box::new([const { Cell::new(0) }; _]),
            spare_terms,
            spare_symbols,
            work,
        };
        algebra.constant(0);
        algebra.constant(1);
        algebra.symbol("?".into(), Role::Opaque, Interval::ALL, &[]);
        algebra
    }

    pub const MAX_ATOMS: usize = u16::MAX as usize;

    /// Whether it has run out of atoms, so that new formulas mean nothing.
    pub fn is_full(&self) -> bool {
        self.atoms.len() >= Self::MAX_ATOMS
    }

    /// Whether only the room is left that it takes to judge what has been traced.
    pub fn is_crowded(&self) -> bool {
        self.atoms.len() >= Self::MAX_ATOMS / 4 * 3
    }

    /// How many terms have been evaluated so far. Budgets count these, and not time.
    pub fn work(&self) -> usize {
        self.work.get()
    }

    pub fn symbol_count(&self) -> usize {
        self.symbols.len()
    }

    pub fn all_symbols(&self) -> impl Iterator<Item = Symbol> + use<> {
        (0..self.symbols.len() as u32).map(Symbol)
    }

    pub fn name(&self, symbol: Symbol) -> &str {
        &self.symbols[symbol.index()].name
    }

    pub fn role(&self, symbol: Symbol) -> Role {
        self.symbols[symbol.index()].role
    }

    pub fn inputs(&self, symbol: Symbol) -> &[Symbol] {
        self.symbols[symbol.index()].inputs.of(&self.lists)
    }

    pub fn form_of(&self, symbol: Symbol) -> Form {
        self.symbols[symbol.index()].form
    }

    /// The symbols in a formula, in order.
    pub fn symbols(&self, form: Form) -> &[Symbol] {
        self.entry(form).symbols.of(&self.lists)
    }

    /// The symbols in a formula, and those that they are functions of.
    pub fn sources(&self, form: Form) -> impl Iterator<Item = Symbol> {
        self.symbols(form).iter().flat_map(|&symbol| self.inputs(symbol).iter().copied().chain([symbol]))
    }

    pub fn mentions(&self, form: Form, symbol: Symbol) -> bool {
        self.symbols(form).binary_search(&symbol).is_ok()
    }

    pub fn has(&self, form: Form, role: Role) -> bool {
        self.entry(form).roles >> role as u8 & 1 == 1
    }

    /// Whether the compiler knows the formula's value.
    pub fn is_static(&self, form: Form) -> bool {
        self.entry(form).roles >> Role::Input as u8 == 0
    }

    pub fn as_constant(&self, form: Form) -> Option<i128> {
        as_constant(self.terms(form))
    }

    /// The atom, if the formula is no more than one.
    pub fn as_atom(&self, form: Form) -> Option<Atom> {
        self.entry(form).atom.map(|index| self.atoms[usize::from(index)].0)
    }

    pub fn as_symbol(&self, form: Form) -> Option<Symbol> {
        match self.as_atom(form)? {
            Atom::Symbol(symbol) => Some(symbol),
            _ => None,
        }
    }

    pub fn summands(&self, form: Form) -> Vec<Summand> {
        self.each_summand(form).collect()
    }

    pub fn each_summand(&self, form: Form) -> impl ExactSizeIterator<Item = Summand> {
        let terms = self.terms(form).iter();
        terms.map(|(monomial, factor)| Summand {
            factor: *factor,
            atoms: monomial.atoms().map(|at| self.atoms[at].1).collect(),
        })
    }

    /// Every atom in a formula, at any depth, outermost first.
    pub fn atoms_in(&self, form: Form) -> Vec<Atom> {
        self.atoms_within.borrow_mut().entry(form).or_insert_with(|| self.find_atoms(form).into()).to_vec()
    }

    fn find_atoms(&self, form: Form) -> Vec<Atom> {
        let (mut found, mut pending) = (Vec::new(), vec![form]);
        while let Some(form) = pending.pop() {
            for atom in self.terms(form).iter().flat_map(|(monomial, _)| monomial.atoms()).map(|at| self.atoms[at].0) {
                if !found.contains(&atom) {
                    found.push(atom);
                    pending.extend(atom.operands());
                }
            }
        }
        found
    }

    /// Whether one comparison is the negation of the other.
    pub fn are_opposite(&self, a: Form, b: Form) -> bool {
        let (Some(Atom::Negative(a)), Some(Atom::Negative(b))) = (self.as_atom(a), self.as_atom(b)) else {
            return false;
        };
        let (a, b, mut sum) = (self.terms(a), self.terms(b), Vec::new());
        a.last().map(|(monomial, _)| *monomial) == b.last().map(|(monomial, _)| *monomial)
            && merge(a, b, 1, &mut sum).and_then(|()| as_constant(&sum)).is_some_and(|total| total >= -1)
    }

    fn entry(&self, form: Form) -> &Entry {
        &self.forms[form.0 as usize]
    }

    fn terms(&self, form: Form) -> &[Term] {
        self.entry(form).terms.of(&self.terms)
    }
}
