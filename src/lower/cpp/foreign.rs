//! Calls from a kernel in the CuTe DSL into `rules/cute-dsl.toml`, whose C++ gives both languages one CuTe.

use super::{Argument, Category, Frame, Operand};
use crate::ir::{Builtin, DeclKind, Name};
use crate::lower::Evaluator;
use crate::lower::handed::{CUTE, Chosen};
use crate::lower::names::types::{Arg, Kind, Type};
use crate::lower::names::{Entity, Found};
use crate::program::{Code, Outcome, Stop};
use crate::source::Span;
use crate::symbolic::IntType;

/// The namespace of the functions that the DSL spells or takes in its own way.
const DSL: &str = "cute::dsl";

/// An argument or a result.
#[derive(Clone)]
pub enum Foreign {
    Absent,
    Static(i64),
    Int(Code, IntType),
    /// A number that is not worked out.
    Data(Code),
    Pointer(Code, Chosen),
    Element(Chosen),
    Tuple(Vec<Foreign>),
    Object(Object),
}

/// An instance of a class, in the kernel's frame.
#[derive(Clone, Copy)]
pub struct Object {
    pub ty: Type,
    pub at: u32,
    pub size: u32,
}

pub struct Call<'c> {
    pub name: Name,
    pub positional: Vec<Foreign>,
    pub keywords: Vec<(Name, Foreign)>,
    /// It grows by the call's temporaries.
    pub frame_size: &'c mut u32,
    pub span: Span,
}

impl<'a> Evaluator<'a> {
    fn foreign_functions(&mut self, name: Name) -> Vec<Found<'a>> {
        let functions = |found: &[Found<'a>]| {
            Vec::from_iter(found.iter().copied().filter(|candidate| candidate.decl.kind == DeclKind::Function))
        };
        let own = functions(&self.declared_in(Name::new(DSL), name));
        if own.is_empty() { functions(&self.declared_in(Name::new(CUTE), name)) } else { own }
    }

    pub fn has_foreign_function(&mut self, name: Name) -> bool {
        !self.foreign_functions(name).is_empty()
    }

    /// The code that makes the call, and its result.
    pub fn call_foreign(&mut self, call: Call<'_>) -> Outcome<(Code, Foreign)> {
        let Call { name, mut positional, keywords, frame_size, span } = call;
        let candidates = self.foreign_functions(name);
        for (keyword, value) in keywords {
            let place = |found: &Found<'a>| found.decl.params().iter().position(|param| param.name == keyword);
            let place =
                candidates.iter().find_map(place).ok_or_else(|| Stop::not_found(&format!("{name}({keyword}=)")))?;
            positional.resize(positional.len().max(place + 1), Foreign::Absent);
            positional[place] = value;
        }
        let scope = self.namespace_scope(Name::new(DSL));
        let mut frame = Frame { size: *frame_size, is_tolerant: true, ..self.frame(scope) };
        let args = self.foreign_arguments(&mut frame, positional, span)?;
        let result = self.call_best(&mut frame, &candidates, (None, &[]), args, span)?;
        let result =
            result.ok_or_else(|| Stop::mismatch(false, format!("no overload of `{name}` takes these arguments")))?;
        let ty = result.ty.bare();
        let outcome = if ty == Type::VOID {
            (result.code, Foreign::Absent)
        } else {
            let at = self.reserve(&mut frame, ty)?;
            let style = super::overload::Style::Copy;
            (
                self.initialize_from(&mut frame, Code::Local(at), ty, Argument::One(result), style)?,
                self.foreign_at(ty, at, span)?,
            )
        };
        *frame_size = frame.size.next_multiple_of(16);
        Ok(outcome)
    }

    fn foreign_arguments(&mut self, frame: &mut Frame, values: Vec<Foreign>, span: Span) -> Outcome<Vec<Argument>> {
        values.into_iter().map(|value| self.foreign_operand(frame, value, span).map(Argument::One)).collect()
    }

    fn foreign_operand(&mut self, frame: &mut Frame, value: Foreign, span: Span) -> Outcome<Operand> {
        let empty = match value {
            Foreign::Int(code, int) => return Ok(Operand::value(code, self.types.intern(Kind::Int(int)), span)),
            Foreign::Data(code) => return Ok(Operand::value(Code::Opaque(vec![code]), Type::FLOAT, span)),
            Foreign::Pointer(code, element) => {
                let target = self.chosen_type(element);
                return Ok(Operand::value(code, self.pointer_to(target), span));
            }
            Foreign::Object(object) => return Ok(Operand::place(Code::Local(object.at), object.ty, span)),
            Foreign::Tuple(items) => {
                let items = self.foreign_arguments(frame, items, span)?;
                return self.call_layout_word(frame, "list", items, span);
            }
            Foreign::Absent => self.cute_type("Underscore", Vec::new())?,
            Foreign::Static(value) => {
                let ty = if i32::try_from(value).is_ok() { Type::INT } else { Type::LONG };
                self.cute_type("C", vec![Entity::integer(value, ty)])?
            }
            Foreign::Element(element) => {
                let element = self.chosen_type(element);
                self.cute_type("addrlint_element", vec![Entity::Type(element)])?
            }
        };
        Ok(Operand { code: Code::Local(self.reserve(frame, empty)?), ty: empty, category: Category::Temporary, span })
    }

    /// What the DSL makes of an object in the frame.
    fn foreign_at(&mut self, ty: Type, at: u32, span: Span) -> Outcome<Foreign> {
        let load = |int: IntType| Code::Local(at).load(int, span);
        if let Some(items) = self.tuple_items(ty)? {
            let items = items.into_iter().map(|(item, offset)| self.foreign_at(item, at + offset, span));
            return items.collect::<Outcome<_>>().map(Foreign::Tuple);
        }
        Ok(match (self.kind(ty), self.cute_class(ty)) {
            (_, Some(("C", &[Arg::Value(value, _)]))) => Foreign::Static(value),
            (_, Some(("Underscore", _))) => Foreign::Absent,
            (_, Some(("addrlint_element", &[Arg::Type(element)]))) => Foreign::Element(self.as_chosen(element)?),
            (Kind::Class(_), _) => Foreign::Object(Object { ty, at, size: self.size_of(ty)? }),
            (Kind::Pointer(target), _) => Foreign::Pointer(load(IntType::I64), self.as_chosen(target)?),
            (Kind::Bool, _) => Foreign::Int(load(IntType::U8), IntType::I32),
            (Kind::Int(int), _) => Foreign::Int(load(int), int),
            (Kind::Float(bits), _) => Foreign::Data(load(IntType { bits, signed: false })),
            _ => return Err(crate::program::Gap::UnknownType.into()),
        })
    }

    fn as_chosen(&mut self, ty: Type) -> Outcome<Chosen> {
        let builtin = match self.kind(ty) {
            Kind::Bool => Some(Builtin::Bool),
            Kind::Int(IntType { bits, signed }) => Some(Builtin::Int { bits, signed }),
            Kind::Float(bits) => Some(Builtin::Float { bits }),
            _ => None,
        };
        Ok(Chosen { bytes: self.size_of(ty)?.min(8) as u8, builtin })
    }
}
