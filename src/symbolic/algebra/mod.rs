//! Formulas over unbounded integers whose symbols have no values yet: sizes, strides, thread indices.
//!
//! A formula is a polynomial over atoms, and equal polynomials share one number. A condition is a formula that is 0 or 1.

mod build;
mod conditions;
mod search;
mod spell;
mod value;

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;

pub use search::Search;
pub use value::{Interval, Point};

use super::Polynomial;

/// A formula that is larger than this, written out, becomes an opaque symbol.
const MAX_SIZE: u32 = 600;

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

/// One term of a sum: a number times some atoms, each as a formula of its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summand {
    pub factor: i128,
    pub atoms: Vec<Form>,
}

struct Entry {
    polynomial: Rc<Polynomial>,
    symbols: Rc<[Symbol]>,
    /// One bit for the role of each of its symbols.
    roles: u8,
    size: u32,
    range: Interval,
    /// Worked out when they are first asked for.
    atoms_within: OnceCell<Box<[Atom]>>,
    split: Option<(Form, Form)>,
}

struct SymbolEntry {
    name: String,
    role: Role,
    range: Interval,
    /// The symbols that its value is a function of.
    inputs: Vec<Symbol>,
}

pub struct Algebra {
    forms: Vec<Entry>,
    numbers: FxHashMap<Rc<Polynomial>, Form>,
    atoms: Vec<(Atom, Form)>,
    atom_forms: FxHashMap<Atom, Form>,
    symbols: Vec<SymbolEntry>,
    /// Rules build the same formulas for access after access.
    constants: FxHashMap<i128, Form>,
    sums: FxHashMap<(Form, Form), Form>,
    products: FxHashMap<(Form, Form), Form>,
    work: Cell<usize>,
}

impl Form {
    pub const ZERO: Form = Form(0);
    pub const ONE: Form = Form(1);
    /// Stands for every formula once the atoms have run out.
    const LOST: Form = Form(2);
}

impl Symbol {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Algebra {
    pub fn new() -> Algebra {
        let (forms, numbers, atoms, atom_forms, symbols, constants, sums, products, work) = Default::default();
        let mut algebra = Algebra { forms, numbers, atoms, atom_forms, symbols, constants, sums, products, work };
        algebra.constant(0);
        algebra.constant(1);
        algebra.symbol("?".into(), Role::Opaque, Interval::ALL, &[]);
        algebra
    }

    /// Whether it has run out of atoms, so that new formulas mean nothing.
    pub fn is_full(&self) -> bool {
        self.atoms.len() >= usize::from(u16::MAX)
    }

    /// How many terms have been evaluated so far. Budgets count these, and not time.
    pub fn work(&self) -> usize {
        self.work.get()
    }

    pub fn constant(&mut self, value: i128) -> Form {
        if let Some(&form) = self.constants.get(&value) {
            return form;
        }
        let form = self.intern(Polynomial::constant(value));
        *self.constants.entry(value).or_insert(form)
    }

    pub fn symbol(&mut self, name: String, role: Role, range: Interval, inputs: &[Form]) -> (Symbol, Form) {
        let symbol = Symbol(self.symbols.len() as u32);
        let mut inputs: Vec<Symbol> = inputs.iter().flat_map(|&it| self.sources(it)).collect();
        inputs.sort_unstable();
        inputs.dedup();
        self.symbols.push(SymbolEntry { name, role, range, inputs });
        (symbol, self.atom(Atom::Symbol(symbol)))
    }

    pub fn name(&self, symbol: Symbol) -> &str {
        &self.symbols[symbol.index()].name
    }

    pub fn role(&self, symbol: Symbol) -> Role {
        self.symbols[symbol.index()].role
    }

    pub fn inputs(&self, symbol: Symbol) -> &[Symbol] {
        &self.symbols[symbol.index()].inputs
    }

    pub fn form_of(&self, symbol: Symbol) -> Form {
        self.atom_forms.get(&Atom::Symbol(symbol)).copied().unwrap_or(Form::LOST)
    }

    /// The symbols in a formula, in order.
    pub fn symbols(&self, form: Form) -> &[Symbol] {
        &self.entry(form).symbols
    }

    /// The symbols in a formula, and those that they are functions of.
    pub fn sources(&self, form: Form) -> impl Iterator<Item = Symbol> {
        self.symbols(form).iter().flat_map(|&it| self.inputs(it).iter().copied().chain([it]))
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
        self.polynomial(form).as_constant()
    }

    /// The atom, if the formula is no more than one.
    pub fn as_atom(&self, form: Form) -> Option<Atom> {
        let [(monomial, 1)] = self.polynomial(form).terms() else { return None };
        let mut atoms = monomial.atoms();
        atoms.next().filter(|_| atoms.next().is_none()).map(|index| self.atoms[index].0)
    }

    pub fn as_symbol(&self, form: Form) -> Option<Symbol> {
        match self.as_atom(form)? {
            Atom::Symbol(symbol) => Some(symbol),
            _ => None,
        }
    }

    pub fn summands(&self, form: Form) -> Vec<Summand> {
        let terms = self.polynomial(form).terms().iter();
        terms
            .map(|(it, factor)| Summand { factor: *factor, atoms: it.atoms().map(|at| self.atoms[at].1).collect() })
            .collect()
    }

    /// Every atom in a formula, at any depth, outermost first.
    pub fn atoms_in(&self, form: Form) -> Vec<Atom> {
        self.entry(form).atoms_within.get_or_init(|| self.find_atoms(form).into()).to_vec()
    }

    fn find_atoms(&self, form: Form) -> Vec<Atom> {
        let (mut found, mut pending) = (Vec::new(), vec![form]);
        while let Some(form) = pending.pop() {
            for atom in self.polynomial(form).terms().iter().flat_map(|it| it.0.atoms()).map(|at| self.atoms[at].0) {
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
        self.polynomial(a).plus(self.polynomial(b)).and_then(|it| it.as_constant()).is_some_and(|it| it >= -1)
    }

    fn entry(&self, form: Form) -> &Entry {
        &self.forms[form.0 as usize]
    }

    fn polynomial(&self, form: Form) -> &Polynomial {
        &self.entry(form).polynomial
    }

    fn intern(&mut self, polynomial: Polynomial) -> Form {
        if let Some(&form) = self.numbers.get(&polynomial) {
            return form;
        }
        let atoms: Vec<Form> =
            polynomial.terms().iter().flat_map(|it| it.0.atoms()).map(|at| self.atoms[at].1).collect();
        let range = self.combine(&polynomial, &mut |at| self.entry(self.atoms[at].1).range);
        self.add_entry(polynomial, &atoms, None, range)
    }

    fn atom(&mut self, atom: Atom) -> Form {
        if let Some(&form) = self.atom_forms.get(&atom) {
            return form;
        }
        let Ok(number) = u16::try_from(self.atoms.len()) else { return Form::LOST };
        let operands: Vec<Form> = atom.operands().collect();
        let (own, range) = match atom {
            Atom::Symbol(symbol) => (Some(symbol), self.symbols[symbol.index()].range),
            _ => (None, value::atom_range(atom, &mut |it| self.entry(it).range)),
        };
        let form = match range.single() {
            Some(value) => self.constant(value),
            None if operands.iter().map(|&it| self.entry(it).size).sum::<u32>() > MAX_SIZE => {
                self.symbol("a long formula".into(), Role::Opaque, range, &operands).1
            }
            None => {
                let form = self.add_entry(Polynomial::atom(number, 1), &operands, own, range);
                self.atoms.push((atom, form));
                form
            }
        };
        self.atom_forms.insert(atom, form);
        form
    }

    /// Most often one part has all the symbols, and its list is shared.
    fn all_symbols(&self, parts: &[Form], own: Option<Symbol>) -> Rc<[Symbol]> {
        let lists = || parts.iter().map(|&it| &self.entry(it).symbols);
        let Some(longest) = lists().max_by_key(|it| it.len()) else { return own.into_iter().collect() };
        let others = lists().filter(|it| !Rc::ptr_eq(it, longest)).flat_map(|it| it.iter().copied());
        let mut symbols: Vec<Symbol> = others.chain(own).filter(|it| longest.binary_search(it).is_err()).collect();
        if symbols.is_empty() {
            return Rc::clone(longest);
        }
        symbols.extend_from_slice(longest);
        symbols.sort();
        symbols.dedup();
        symbols.into()
    }

    fn add_entry(&mut self, polynomial: Polynomial, parts: &[Form], own: Option<Symbol>, range: Interval) -> Form {
        let symbols = self.all_symbols(parts, own);
        let size = 1 + parts.iter().map(|&it| self.entry(it).size).sum::<u32>();
        let (form, polynomial) = (Form(self.forms.len() as u32), Rc::new(polynomial));
        self.numbers.insert(Rc::clone(&polynomial), form);
        let roles =
            parts.iter().fold(own.map_or(0, |it| 1 << self.role(it) as u8), |all, &it| all | self.entry(it).roles);
        let atoms_within = OnceCell::new();
        self.forms.push(Entry { polynomial, symbols, roles, size, range, atoms_within, split: None });
        form
    }
}
