//! What the CuTe DSL adds to the Python that it shares with Triton: each lane is a thread, and layouts, tensors and atoms
//! are objects of the classes that C++ kernels get. The values that a tensor's `load()` gives are data, and have no shape.

use super::Lowering;
use super::call::Arguments;
use super::term::{BOOL, Block, Element, Scalar, Term};
use crate::ir::{Builtin, Name};
use crate::lower::cpp::foreign::{Call, Foreign, Object};
use crate::lower::handed::Chosen;
use crate::program::{Code, Gap, Outcome, Stop};
use crate::source::Span;
use crate::symbolic::IntType;

fn chosen(element: Element) -> Chosen {
    let builtin = match element {
        Element::Int(BOOL) => Some(Builtin::Bool),
        Element::Int(IntType { bits, signed }) => Some(Builtin::Int { bits, signed }),
        Element::Float(bits @ 32.., _) => Some(Builtin::Float { bits }),
        Element::Float(..) | Element::Data(_) => None,
    };
    Chosen { bytes: element.stored().bits.div_ceil(8), builtin }
}

fn foreign(term: &Term<'_>) -> Outcome<Foreign> {
    Ok(match term {
        Term::Int { value, .. } => Foreign::Static(*value),
        Term::Bool(value) => Foreign::Static((*value).into()),
        Term::None | Term::Slice([None, None, None]) | Term::Text(_) | Term::Library(_, true) => Foreign::Absent,
        Term::Tuple(items) => Foreign::Tuple(items.iter().map(foreign).collect::<Outcome<_>>()?),
        Term::Type(ty) if let Some(element) = ty.element() => Foreign::Element(chosen(element)),
        Term::Object(object) => Foreign::Object(*object),
        _ => match term.clone().into_block()? {
            Block { code, ty: Scalar::Int(int), .. } => {
                Foreign::Int(code, if int == BOOL { IntType::I32 } else { int })
            }
            Block { code, ty: Scalar::Pointer(element), .. } => Foreign::Pointer(code, chosen(element)),
            Block { ty: Scalar::Unknown, .. } => return Err(Gap::UnknownType.into()),
            Block { code, .. } => Foreign::Data(code),
        },
    })
}

fn term<'a>(value: Foreign) -> Term<'a> {
    let scalar = |code: Code, ty: Scalar| Term::Block(Block { code, ty, shape: Vec::new() });
    match value {
        Foreign::Absent => Term::None,
        Foreign::Static(value) => Term::int(value),
        Foreign::Int(code, int) => scalar(code, Scalar::Int(int)),
        Foreign::Data(code) => scalar(Code::Opaque(vec![code]), Scalar::Float(32, false)),
        Foreign::Pointer(code, element) => scalar(code, Scalar::Pointer(Element::of(element))),
        Foreign::Element(element) => Term::Type(Element::of(element).scalar()),
        Foreign::Tuple(items) => Term::Tuple(items.into_iter().map(term).collect()),
        Foreign::Object(object) => Term::Object(object),
    }
}

impl<'a> Lowering<'_, 'a> {
    /// A function or a method of the DSL.
    pub(super) fn cute_library(&mut self, name: Name, arguments: &Arguments<'a>, span: Span) -> Outcome<Term<'a>> {
        let (all, mut has_memory) = (arguments.all(), false);
        for argument in &all {
            argument.for_each_block(&mut |block| has_memory |= matches!(block.ty, Scalar::Pointer(_)));
            argument.for_each_object(&mut |_| has_memory = true);
        }
        let is_data = |own: &Term<'a>| {
            matches!(own, Term::Real(_) | Term::Block(Block { ty: Scalar::Float(..) | Scalar::Data(_), .. }))
        };
        let shared = match name.as_str() {
            "const_expr" | "assume" | "make_warp_uniform" | "align" => return Ok(arguments.get(0, "value").clone()),
            "range_constexpr" => "static_range",
            "min" => "least",
            "max" => "greatest",
            "select_" => "where",
            own @ ("range" | "cast" | "to" | "least" | "greatest" | "abs" | "len" | "int" | "float" | "bool"
            | "tuple" | "list") => own,
            _ if self.evaluator.has_foreign_function(name) => return self.call_cute(name, arguments, span),
            // The rest of the library that takes data, and no memory, is arithmetic.
            _ if !has_memory && all.iter().any(is_data) => return Ok(Term::Block(Block::float(32, Vec::new()))),
            other => return Err(Stop::not_found(other)),
        };
        self.library(shared, arguments, span)
    }

    fn call_cute(&mut self, name: Name, arguments: &Arguments<'a>, span: Span) -> Outcome<Term<'a>> {
        let positional = arguments.positional.iter().map(foreign).collect::<Outcome<_>>()?;
        // These two say where the compiler is in the source.
        let keywords = arguments.keywords.iter().filter(|(keyword, _)| !matches!(keyword.as_str(), "loc" | "ip"));
        let keywords = keywords.map(|(keyword, value)| Ok((*keyword, foreign(value)?))).collect::<Outcome<_>>()?;
        let (code, result) =
            self.evaluator.call_foreign(Call { name, positional, keywords, frame_size: &mut self.frame_size, span })?;
        self.out.push(code);
        Ok(self.hold(term(result), false))
    }

    /// Calls a function of the pack, or else stands in for it.
    pub(super) fn operate(&mut self, name: &str, operands: Vec<Term<'a>>, span: Span) -> Outcome<Term<'a>> {
        let arguments = Arguments { positional: operands, keywords: Vec::new() };
        self.call_cute(Name::new(name), &arguments, span)
            .or_else(|stop| self.unknown(stop, &arguments.positional, false, span))
    }

    pub(super) fn attribute_of(&mut self, object: Term<'a>, name: Name, span: Span) -> Outcome<Term<'a>> {
        let getter = Name::new(&format!("attribute_{name}"));
        if self.evaluator.has_foreign_function(getter) {
            self.operate(getter.as_str(), vec![object], span)
        } else {
            Ok(Term::Method(Box::new(object), name))
        }
    }

    /// An object in a place of its own, which can be assigned to.
    pub(super) fn copy_of(&mut self, object: Object) -> Object {
        let copy = Object { at: self.frame_size.next_multiple_of(16), ..object };
        self.frame_size = (copy.at + copy.size).next_multiple_of(16);
        self.assign_object(copy, &Term::Object(object));
        copy
    }

    pub(super) fn assign_object(&mut self, Object { ty, at, size }: Object, source: &Term<'a>) {
        self.out.push(match source {
            Term::Object(source) if source.ty == ty => {
                let [to, from] = [at, source.at].map(|own| Box::new(Code::Local(own)));
                Code::Copy { to, from, size, alignment: 1, span: Span::default() }
            }
            Term::None => Code::NOTHING,
            _ => Code::Fail(Stop::unsupported("a variable that holds objects of two types")),
        });
    }
}
