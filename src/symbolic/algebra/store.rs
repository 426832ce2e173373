//! Gives each formula its number. A trace makes very many, so their parts lie in a few long lists, and none has an
//! allocation of its own.

use std::borrow::Cow;
use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

use super::{Algebra, Atom, Form, Interval, Role, Symbol, SymbolEntry, value};
use crate::symbolic::polynomial::{Monomial, Term};

/// A formula that is larger than this, written out, becomes an opaque symbol.
const MAX_SIZE: u32 = 600;

pub struct Entry {
    pub terms: Stretch,
    pub symbols: Stretch,
    /// Its number among the atoms, if it is no more than one.
    pub atom: Option<u16>,
    /// One bit for the role of each of its symbols.
    pub roles: u8,
    size: u32,
    pub range: [i64; 2],
    /// Worked out when they are first asked for.
    pub opposite: Option<Form>,
    pub split: Option<(Form, Form)>,
}

/// A part of one of the long lists.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Stretch {
    start: u32,
    length: u32,
}

impl Stretch {
    fn add<T: Copy>(list: &mut Vec<T>, items: &[T]) -> Stretch {
        list.extend_from_slice(items);
        Stretch { start: (list.len() - items.len()) as u32, length: items.len() as u32 }
    }

    #[inline]
    pub fn of<T>(self, list: &[T]) -> &[T] {
        &list[self.start as usize..][..self.length as usize]
    }
}

/// Some results of an operation. A new one takes the place of an old one, which can be worked out again.
pub struct Recent<K, const N: usize>(Box<[Option<(K, Form)>]>);

impl<K: Copy + Eq + Hash, const N: usize> Recent<K, N> {
    pub fn new() -> Self {
        Recent(vec![None; N].into())
    }

    #[inline]
    pub fn get(&self, key: K) -> Option<Form> {
        self.0[FxBuildHasher.hash_one(key) as usize % N].filter(|(known, _)| *known == key).map(|(_, form)| form)
    }

    pub fn set(&mut self, key: K, form: Form) -> Form {
        self.0[FxBuildHasher.hash_one(key) as usize % N] = Some((key, form));
        form
    }
}

impl Algebra {
    pub fn constant(&mut self, value: i128) -> Form {
        self.constants.get(value).unwrap_or_else(|| {
            let form = self.intern(&[(Monomial::default(), value)][..usize::from(value != 0)]);
            self.constants.set(value, form)
        })
    }

    pub fn symbol(&mut self, name: Cow<'static, str>, role: Role, range: Interval, inputs: &[Form]) -> (Symbol, Form) {
        let (symbol, mut sources) = (Symbol(self.symbols.len() as u32), std::mem::take(&mut self.spare_symbols));
        sources.clear();
        for &own in inputs.iter().flat_map(|&input| self.symbols(input)) {
            // The inputs of a symbol that is there already came with it.
            if sources.binary_search(&own).is_err() {
                include(&mut sources, self.inputs(own));
                include(&mut sources, &[own]);
            }
        }
        let inputs = Stretch::add(&mut self.lists, &sources);
        self.spare_symbols = sources;
        self.symbols.push(SymbolEntry { name, role, form: Form::LOST, inputs });
        if self.atoms.len() <= usize::from(u16::MAX) {
            self.symbols[symbol.index()].form = match range.single() {
                Some(value) => self.constant(value),
                None => self.add_atom(Atom::Symbol(symbol), range),
            };
        }
        (symbol, self.form_of(symbol))
    }

    /// The formula of the terms that `compute` gives, unless it fails.
    pub(super) fn computed(&mut self, compute: impl FnOnce(&Self, &mut Vec<Term>) -> Option<()>) -> Option<Form> {
        let mut terms = std::mem::take(&mut self.spare_terms);
        let form = compute(self, &mut terms).map(|()| self.intern(&terms));
        self.spare_terms = terms;
        form
    }

    fn intern(&mut self, terms: &[Term]) -> Form {
        if let [(monomial, 1)] = terms
            && let Some(index) = monomial.atoms().next().filter(|_| monomial.degree() == 1)
        {
            return self.atoms[index].1;
        }
        // Where two have one hash, the later takes the next that is free.
        let mut key = FxBuildHasher.hash_one(terms) as u32;
        while let Some(&form) = self.numbers.get(&key) {
            if self.terms(form) == terms {
                return form;
            }
            key = key.wrapping_add(1);
        }
        let range = self.combine(terms, &mut |at| self.own_range(self.atoms[at].1));
        let atoms = terms.iter().flat_map(|(monomial, _)| monomial.atoms());
        let form = self.add_entry(terms, atoms, |algebra, at| algebra.atoms[at].1, range);
        self.numbers.insert(key, form);
        form
    }

    pub(super) fn atom(&mut self, atom: Atom) -> Form {
        if let Some(&form) = self.atom_forms.get(&atom) {
            return form;
        } else if self.atoms.len() > usize::from(u16::MAX) {
            return Form::LOST;
        }
        let range = value::atom_range(atom, &mut |operand| self.own_range(operand));
        let form = match range.single() {
            Some(value) => self.constant(value),
            None if atom.operands().map(|operand| self.entry(operand).size).sum::<u32>() > MAX_SIZE => {
                self.symbol("a long formula".into(), Role::Opaque, range, &Vec::from_iter(atom.operands())).1
            }
            None => self.add_atom(atom, range),
        };
        self.atom_forms.insert(atom, form);
        form
    }

    pub(super) fn add_atom(&mut self, atom: Atom, range: Interval) -> Form {
        let number = self.atoms.len() as u16;
        let form = self.add_entry(&[(Monomial::of(number), 1)], atom.operands(), |_, operand| operand, range);
        let entry = &mut self.forms[form.0 as usize];
        entry.atom = Some(number);
        if let Atom::Symbol(symbol) = atom {
            entry.roles = 1 << self.symbols[symbol.index()].role as u8;
            entry.symbols = Stretch::add(&mut self.lists, &[symbol]);
        }
        self.atoms.push((atom, form));
        form
    }

    /// Most often one part has all the symbols, and its list is shared.
    fn add_entry<P>(
        &mut self,
        terms: &[Term],
        parts: impl Iterator<Item = P>,
        form_of: impl Fn(&Self, P) -> Form,
        range: Interval,
    ) -> Form {
        let (mut size, mut roles, mut longest) = (1, 0, Stretch::default());
        let mut symbols = std::mem::take(&mut self.spare_symbols);
        symbols.clear();
        for part in parts.map(|part| self.entry(form_of(self, part))) {
            (size, roles) = (size + part.size, roles | part.roles);
            if part.symbols != longest {
                include(&mut symbols, part.symbols.of(&self.lists));
                longest = if part.symbols.length > longest.length { part.symbols } else { longest };
            }
        }
        let is_shared = symbols.len() == longest.length as usize;
        self.forms.push(Entry {
            terms: Stretch::add(&mut self.terms, terms),
            symbols: if is_shared { longest } else { Stretch::add(&mut self.lists, &symbols) },
            atom: None,
            roles,
            size,
            range: [range.least as i64, range.most as i64],
            opposite: None,
            split: None,
        });
        self.spare_symbols = symbols;
        Form(self.forms.len() as u32 - 1)
    }
}

/// Adds one ordered set to another, from their ends.
fn include(set: &mut Vec<Symbol>, more: &[Symbol]) {
    let (mut own, mut left) = (set.len(), more.len());
    let is_beyond = set.last() < more.first();
    set.extend_from_slice(more);
    if is_beyond {
        return;
    }
    let mut free = set.len();
    while left > 0 {
        let (mine, theirs) = (set[..own].last().copied(), more[left - 1]);
        free -= 1;
        set[free] = mine.map_or(theirs, |mine| mine.max(theirs));
        own -= usize::from(mine >= Some(theirs));
        left -= usize::from(mine <= Some(theirs));
    }
    set.drain(own..free);
}
