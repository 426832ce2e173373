//! Lets the `layout` layer compute with run-time values. Each becomes a symbol, and a formula over those becomes code.

use rustc_hash::FxHashMap;

use crate::layout::{self, Object, Tuple};
use crate::program::Code;
use crate::source::Span;
use crate::symbolic::{Algebra, Atom, Form, Function, IntType, Interval, Op, Role, Symbol};

/// How many coordinates an identity tensor may have.
const UNITS: usize = 8;

pub struct Formulas {
    pub algebra: Algebra,
    /// The strides of an identity tensor, one for each coordinate. No run gives them a value.
    units: [Form; UNITS],
    /// The code of each symbol, which has no effect.
    values: FxHashMap<Symbol, (Code, IntType)>,
}

impl Formulas {
    pub fn new() -> Formulas {
        let mut algebra = Algebra::new();
        let units = [(); UNITS].map(|()| algebra.symbol("a unit".into(), Role::Input, Interval::ALL, &[]).1);
        Formulas { algebra, units, values: FxHashMap::default() }
    }

    pub fn symbol(&mut self, code: Code, ty: IntType) -> Form {
        let (symbol, form) = self.algebra.symbol("a value".into(), Role::Input, Interval::ALL, &[]);
        self.values.insert(symbol, (code, ty));
        form
    }

    /// The words of identity tensors are handed the units too.
    pub fn apply(&mut self, word: &str, mut operands: Vec<Object>) -> Option<Object> {
        if matches!(word, "identity" | "coordinates" | "unflatten") {
            operands.push(Object::Tuple(self.units.map(Object::Number).into()));
        }
        layout::apply(&mut self.algebra, word, &operands).filter(|_| !self.algebra.is_full())
    }

    /// The sum of the units, each times a coordinate.
    pub fn of_coordinates(&mut self, coordinates: &[Form]) -> Form {
        coordinates.iter().zip(self.units).fold(Form::ZERO, |sum, (&coordinate, unit)| {
            let term = self.algebra.mul(coordinate, unit);
            self.algebra.add(sum, term)
        })
    }

    /// What each unit is multiplied by, up to the last that the formula has. `None` if it has none.
    pub fn coordinates(&mut self, form: Form) -> Option<Object> {
        let is_used = |&unit: &Form| self.algebra.as_symbol(unit).is_some_and(|own| self.algebra.mentions(form, own));
        let shape = Tuple::Modes(vec![Tuple::Leaf(Form::ONE); self.units.iter().rposition(is_used)? + 1]);
        self.apply("coordinates", vec![Object::Number(form), Object::from(&shape)])
    }

    /// Each product is as wide as its widest factor, and so wraps where CuTe's own would.
    pub fn code(&self, form: Form, span: Span) -> Option<(Code, IntType)> {
        let mut summands = self.algebra.summands(form);
        summands.sort_by_key(|summand| (summand.factor < 0, summand.atoms.is_empty()));
        let mut sum = None;
        for summand in summands {
            let factor = i64::try_from(summand.factor.abs()).ok()?;
            let atoms = summand.atoms.iter().map(|&atom| self.atom_code(self.algebra.as_atom(atom)?, span));
            let mut factors = atoms.collect::<Option<Vec<_>>>()?;
            factors.extend((factor != 1 || factors.is_empty()).then(|| constant(factor)));
            factors.sort_by_key(|(_, ty)| std::cmp::Reverse(ty.bits));
            let product = factors.into_iter().reduce(|a, b| combine(Op::Mul, a, b, span))?;
            sum = Some(match (sum, summand.factor < 0) {
                (None, false) => product,
                (sum, true) => combine(Op::Sub, sum.unwrap_or(constant(0)), product, span),
                (Some(sum), false) => combine(Op::Add, sum, product, span),
            });
        }
        Some(sum.unwrap_or(constant(0)))
    }

    fn atom_code(&self, atom: Atom, span: Span) -> Option<(Code, IntType)> {
        let op = match atom {
            Atom::Symbol(symbol) => return self.values.get(&symbol).cloned(),
            Atom::Negative(difference) => return self.comparison(Op::Lt, difference, span),
            Atom::Zero(difference) => return self.comparison(Op::Eq, difference, span),
            Atom::Apply(Function::Mul, ..) => Op::Mul,
            Atom::Apply(Function::Div, ..) => Op::Div,
            Atom::Apply(Function::Rem, ..) => Op::Rem,
            Atom::Apply(Function::Xor, ..) => Op::Xor,
            Atom::Apply(Function::Both, first, second) => {
                let (first, second) = (self.code(first, span)?.0, self.code(second, span)?.0);
                return Some((Code::branch(first, second, Code::Constant(0), span), IntType::I32));
            }
            _ => return None,
        };
        let mut operands = atom.operands().map(|operand| self.code(operand, span));
        Some(combine(op, operands.next()??, operands.next()??, span))
    }

    /// Holds the terms that are added against those that are taken away, so that monitors see an index and its bound.
    fn comparison(&self, op: Op, difference: Form, span: Span) -> Option<(Code, IntType)> {
        let mut sides = [constant(0), constant(0)].map(|(zero, _)| (zero, IntType::I64));
        for summand in self.algebra.summands(difference) {
            let mut term = constant(i64::try_from(summand.factor.abs()).ok()?);
            for &atom in summand.atoms.iter() {
                term = combine(Op::Mul, term, self.atom_code(self.algebra.as_atom(atom)?, span)?, span);
            }
            let side = &mut sides[usize::from(summand.factor < 0)];
            *side = combine(Op::Add, side.clone(), term, span);
        }
        let [left, right] = sides;
        Some((combine(op, left, right, span).0, IntType::I32))
    }
}

fn constant(value: i64) -> (Code, IntType) {
    (Code::Constant(value), if i32::try_from(value).is_ok() { IntType::I32 } else { IntType::I64 })
}

/// Numbers count as signed, since the normal form may subtract where CuTe does not.
fn combine(op: Op, (left, first): (Code, IntType), (right, second): (Code, IntType), span: Span) -> (Code, IntType) {
    let ty = if first.bits.max(second.bits) > 32 { IntType::I64 } else { IntType::I32 };
    let (left, right) = (left.convert(first, ty, span), right.convert(second, ty, span));
    match (op, left.constant()) {
        (Op::Add, Some(0)) | (Op::Mul, Some(1)) => (right, ty),
        _ => (Code::binary(op, ty, left, right, span), ty),
    }
}
