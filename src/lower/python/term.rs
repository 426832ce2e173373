//! What an expression comes to: a value that the compiler knows, or typed code for a block.

use super::{Lowering, builtin_element};
use crate::ir::{Decl, Name};
use crate::lower::cpp::foreign::Object;
use crate::lower::handed::{Argument, Chosen, Concrete, Handed};
use crate::program::{Builtin, Cause, Code, Limit, Outcome, Shadow, Shape, Stop};
use crate::source::Span;
use crate::symbolic::IntType;

pub const BOOL: IntType = IntType { bits: 1, signed: false };
const MAX_UNROLLED: i64 = 512;
const MAX_LANES: usize = 1 << 20;

#[derive(Clone)]
pub enum Term<'a> {
    /// A plain assignment makes a constant a run-time value, whose division rounds toward zero. It then `is_held`.
    Int {
        value: i64,
        shadow: Shadow,
        is_held: bool,
    },
    Bool(bool),
    Real(Option<f64>),
    None,
    Text(Name),
    Type(Scalar),
    /// With whether it is a method, whose object is known by the paths that start at it.
    Function(&'a Decl, bool),
    Library(Name, bool),
    /// A function of the library with its first argument.
    Method(Box<Term<'a>>, Name),
    Tuple(Vec<Term<'a>>),
    Slice([Option<i64>; 3]),
    /// Its start, end and step, and whether it is written out.
    Range(Box<[Term<'a>; 3]>, bool),
    Block(Block),
    Window(Box<Window<'a>>),
    Object(Object),
}

#[derive(Clone)]
pub struct Block {
    /// It has no effect.
    pub code: Code,
    pub ty: Scalar,
    pub shape: Vec<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scalar {
    Int(IntType),
    /// With whether it is `bfloat16`.
    Float(u8, bool),
    /// An element of this many bits, of a tensor whose type is the caller's to choose. It is computed as an integer.
    Data(u8),
    Pointer(Element),
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Element {
    Int(IntType),
    Float(u8, bool),
    Data(u8),
}

/// A block pointer, or a tensor descriptor, which has no offsets.
#[derive(Clone)]
pub struct Window<'a> {
    pub base: Term<'a>,
    pub shape: Vec<Term<'a>>,
    pub strides: Vec<Term<'a>>,
    pub offsets: Vec<Term<'a>>,
    pub block: Vec<u32>,
}

impl Element {
    pub fn of(Chosen { bytes, builtin }: Chosen) -> Element {
        builtin.map_or(Element::Data(bytes.clamp(1, 8) * 8), |builtin| builtin_element(Name::new(""), builtin))
    }

    pub fn scalar(self) -> Scalar {
        match self {
            Element::Int(int) => Scalar::Int(int),
            Element::Float(bits, is_brain) => Scalar::Float(bits, is_brain),
            Element::Data(bits) => Scalar::Data(bits),
        }
    }

    /// How it lies in memory.
    pub fn stored(self) -> IntType {
        match self {
            Element::Int(int) => IntType { bits: int.bits.max(8), ..int },
            Element::Float(bits, _) | Element::Data(bits) => IntType { bits, signed: true },
        }
    }
}

impl Scalar {
    pub fn element(self) -> Option<Element> {
        match self {
            Scalar::Int(int) => Some(Element::Int(int)),
            Scalar::Float(bits, is_brain) => Some(Element::Float(bits, is_brain)),
            Scalar::Data(bits) => Some(Element::Data(bits)),
            Scalar::Pointer(_) | Scalar::Unknown => None,
        }
    }
}

impl Block {
    pub fn float(bits: u8, shape: Vec<u32>) -> Block {
        Block::data(Scalar::Float(bits, false), shape)
    }

    /// One whose values are not worked out.
    pub fn data(ty: Scalar, shape: Vec<u32>) -> Block {
        Block { code: Code::Builtin(Builtin::Input(0, Shadow::UNKNOWN), Vec::new(), Span::default()), ty, shape }
    }

    /// One whose values are not worked out, and are made from others, lane by lane.
    pub fn made_from(sources: Vec<Code>, ty: Scalar, shape: Vec<u32>) -> Block {
        Block { code: Code::Opaque(sources), ty, shape }
    }

    pub fn in_slot(slot: u32, ty: Scalar, shape: Vec<u32>) -> Block {
        Block { code: Code::Local(slot).load(IntType::I64, Span::default()), ty, shape }
    }

    pub fn slot(&self) -> Option<u32> {
        let Code::Load(place, IntType::I64, _) = &self.code else { return None };
        if let Code::Local(slot) = **place { Some(slot) } else { None }
    }

    pub fn is_float(&self) -> bool {
        matches!(self.ty, Scalar::Float(..))
    }
}

pub fn lanes_of(shape: &[u32]) -> Outcome<Shape> {
    let lanes = Shape::of(shape).ok_or_else(|| Stop::unsupported("a block of this many axes"))?;
    if lanes.count() > MAX_LANES { Err(Stop::past(Limit::Lanes, MAX_LANES)) } else { Ok(lanes) }
}

pub fn broadcast(first: &[u32], second: &[u32]) -> Outcome<Vec<u32>> {
    let (mut long, short) =
        if first.len() >= second.len() { (first.to_vec(), second) } else { (second.to_vec(), first) };
    for (size, &other) in long.iter_mut().rev().zip(short.iter().rev()) {
        if *size != other && *size != 1 && other != 1 {
            return Err(Stop::ill_formed("the shapes of two blocks do not agree"));
        }
        *size = other.max(*size);
    }
    lanes_of(&long).map(|_| long)
}

impl<'a> Window<'a> {
    pub fn new(
        base: Term<'a>,
        shape: Term<'a>,
        strides: Term<'a>,
        offsets: Option<Term<'a>>,
        block: &Term<'a>,
    ) -> Outcome<Self> {
        let (shape, strides, block) = (shape.into_items(), strides.into_items(), block.sizes()?);
        let offsets = offsets.map(Term::into_items).unwrap_or_default();
        let fits =
            shape.len() == block.len() && strides.len() == block.len() && [0, block.len()].contains(&offsets.len());
        if fits {
            Ok(Window { base, shape, strides, offsets, block })
        } else {
            Err(Stop::ill_formed("the ranks of a block pointer do not agree"))
        }
    }

    fn parts(&self) -> impl Iterator<Item = &Term<'a>> {
        [&self.base].into_iter().chain(&self.shape).chain(&self.strides).chain(&self.offsets)
    }
}

impl<'a> Term<'a> {
    pub fn int(value: i64) -> Term<'a> {
        Term::Int { value, shadow: Shadow::CLEAN, is_held: false }
    }

    /// What the compiler is handed.
    pub fn of(constant: &Argument<'a>) -> Term<'a> {
        match constant {
            &Handed::Leaf(Concrete::Number(value, shadow)) => Term::Int { value, shadow, is_held: false },
            &Handed::Leaf(Concrete::Flag(value, _)) => Term::Bool(value),
            &Handed::Leaf(Concrete::Real(value)) => Term::Real(value),
            &Handed::Leaf(Concrete::Type(chosen)) => Term::Type(Element::of(chosen).scalar()),
            &Handed::Element(name, builtin) => Term::Type(builtin_element(name, builtin).scalar()),
            &Handed::Text(text) => Term::Text(text),
            &Handed::Function(decl, is_bound) => Term::Function(decl, is_bound),
            Handed::RunTime(number) => Term::of(number),
            &Handed::Library(name, is_own) => Term::Library(name, is_own),
            Handed::List(items) => Term::Tuple(items.iter().map(Term::of).collect()),
            Handed::Null => Term::None,
            _ => Term::Library(Name::new("a constant"), false),
        }
    }

    pub fn constant(&self) -> Option<i64> {
        match *self {
            Term::Int { value, .. } => Some(value),
            Term::Bool(value) => Some(value.into()),
            _ => None,
        }
    }

    /// `None` if only a run can tell.
    pub fn truth(&self) -> Option<bool> {
        match self {
            Term::Block(_) | Term::Real(None) | Term::Library(..) => None,
            Term::Real(Some(value)) => Some(*value != 0.0),
            Term::None => Some(false),
            Term::Text(text) => Some(*text != ""),
            Term::Tuple(items) => Some(!items.is_empty()),
            other => Some(other.constant() != Some(0)),
        }
    }

    pub fn into_items(self) -> Vec<Term<'a>> {
        if let Term::Tuple(items) = self { items } else { vec![self] }
    }

    /// The items of a tuple, or of a short range with constant bounds.
    pub fn unrolled(self) -> Option<Vec<Term<'a>>> {
        let Term::Range(bounds, _) = self else {
            return if let Term::Tuple(items) = self { Some(items) } else { None };
        };
        let [Some(start), Some(end), Some(step @ (..=-1 | 1..))] = bounds.each_ref().map(Term::constant) else {
            return None;
        };
        let count = (end.saturating_sub(start).saturating_add(step - step.signum()) / step).max(0);
        (count <= MAX_UNROLLED).then(|| (0..count).map(|turn| Term::int(start + turn * step)).collect())
    }

    /// A shape, written as a tuple or as one size.
    pub fn sizes(&self) -> Outcome<Vec<u32>> {
        let items = if let Term::Tuple(items) = self { items.as_slice() } else { std::slice::from_ref(self) };
        let sizes: Option<Vec<i64>> = items.iter().map(Term::constant).collect();
        let sizes = sizes.ok_or_else(|| Stop::ill_formed("the size of a block is not a constant"))?;
        let refuse = |size: i64| Stop::new(Cause::BlockSize(size));
        let size = |&size: &i64| u32::try_from(size).ok().filter(|own| own.is_power_of_two()).ok_or(refuse(size));
        let count = sizes.iter().fold(1, |count: i64, &size| count.saturating_mul(size));
        let sizes: Vec<u32> = sizes.iter().map(size).collect::<Outcome<_>>()?;
        if count > MAX_LANES as i64 { Err(refuse(count)) } else { lanes_of(&sizes).map(|_| sizes) }
    }

    pub fn shape(&self) -> &[u32] {
        if let Term::Block(block) = self { &block.shape } else { &[] }
    }

    pub fn for_each_block(&self, visit: &mut impl FnMut(&Block)) {
        match self {
            Term::Block(block) => visit(block),
            Term::Tuple(items) => items.iter().for_each(|item| item.for_each_block(visit)),
            Term::Window(window) => window.parts().for_each(|part| part.for_each_block(visit)),
            Term::Method(object, _) => object.for_each_block(visit),
            _ => {}
        }
    }

    pub fn for_each_object(&self, visit: &mut impl FnMut(&Object)) {
        match self {
            Term::Object(object) => visit(object),
            Term::Tuple(items) => items.iter().for_each(|item| item.for_each_object(visit)),
            Term::Method(object, _) => object.for_each_object(visit),
            _ => {}
        }
    }

    /// A constant takes the narrowest of the usual types that holds it.
    pub fn into_block(self) -> Outcome<Block> {
        let (code, ty) = match self {
            Term::Block(block) => return Ok(block),
            Term::Int { value, shadow, .. } => {
                let ty =
                    [IntType::I32, IntType { bits: 32, signed: false }].into_iter().find(|ty| ty.wrap(value) == value);
                let input = || Code::Builtin(Builtin::Input(value, shadow), Vec::new(), Span::default());
                (if shadow == Shadow::CLEAN { Code::Constant(value) } else { input() }, ty.unwrap_or(IntType::I64))
            }
            Term::Bool(value) => (Code::Constant(value.into()), BOOL),
            Term::Real(value) => {
                let bits = Code::Constant(value.map_or(1, |value| value.to_bits() as i64));
                return Ok(Block::made_from(vec![bits], Scalar::Float(32, false), Vec::new()));
            }
            Term::None => return Err(Stop::rejected("it computes with `None`")),
            Term::Library(name, _) => return Err(Stop::not_found(name.as_str())),
            _ => return Err(Stop::unsupported("this kind of operand")),
        };
        Ok(Block { code, ty: Scalar::Int(ty), shape: Vec::new() })
    }
}

impl<'a> Lowering<'_, 'a> {
    /// Works a block out now, into a slot of its own.
    pub(super) fn keep(&mut self, block: Block) -> Block {
        if block.is_float() && !self.keeps_prints {
            return Block::data(block.ty, block.shape);
        }
        let slot = self.slot();
        self.out.push(Code::Local(slot).store(block.code, IntType::I64, Span::default()));
        Block::in_slot(slot, block.ty, block.shape)
    }

    /// A term that stays what it is now. With `may_change`, its numbers get slots too, so that it can be assigned to.
    pub(super) fn hold(&mut self, term: Term<'a>, may_change: bool) -> Term<'a> {
        let all =
            |this: &mut Self, items: Vec<Term<'a>>| items.into_iter().map(|item| this.hold(item, may_change)).collect();
        match term {
            Term::Block(block) => Term::Block(self.keep(block)),
            Term::Tuple(items) => Term::Tuple(all(self, items)),
            Term::Window(window) => {
                let Window { base, shape, strides, offsets, block } = *window;
                let (shape, strides, offsets) = (all(self, shape), all(self, strides), all(self, offsets));
                Term::Window(Box::new(Window { base: self.hold(base, may_change), shape, strides, offsets, block }))
            }
            Term::Object(object) if may_change => Term::Object(self.copy_of(object)),
            Term::Int { .. } | Term::Bool(_) | Term::Real(_) if may_change => {
                term.clone().into_block().map_or(term, |block| Term::Block(self.keep(block)))
            }
            other => other,
        }
    }

    /// Stores a term in the slots of one that [`Self::hold`] has made.
    pub(super) fn assign(&mut self, target: &Term<'a>, source: &Term<'a>) {
        match (target, source) {
            (Term::Tuple(targets), Term::Tuple(sources)) => {
                targets.iter().zip(sources).for_each(|(to, from)| self.assign(to, from))
            }
            (Term::Window(target), Term::Window(source)) if target.block == source.block => {
                target.parts().zip(source.parts()).for_each(|(to, from)| self.assign(to, from))
            }
            (Term::Object(object), _) => self.assign_object(*object, source),
            _ => target.for_each_block(&mut |block| {
                let fits = |new: &Block| broadcast(&block.shape, &new.shape).is_ok_and(|shape| shape == block.shape);
                let new = source.clone().into_block().ok().filter(fits).unwrap_or_else(|| Block::float(32, Vec::new()));
                self.out
                    .extend(block.slot().map(|slot| Code::Local(slot).store(new.code, IntType::I64, Span::default())));
            }),
        }
    }
}
