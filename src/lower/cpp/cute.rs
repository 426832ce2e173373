//! CuTe's operations in a C++ kernel. The classes of `rules/cute.toml` keep what is static in their types and the rest in
//! their fields, so an operand is read from both, and a result's type is made to fit it.

use super::{Argument, Category, Frame, Operand};
use crate::ir::Name;
use crate::layout::Object;
use crate::lower::Evaluator;
use crate::lower::formulas::Formulas;
use crate::lower::handed::CUTE;
use crate::lower::names::types::{Arg, Kind, Type};
use crate::lower::names::{Entity, Want};
use crate::program::{Code, FunctionId, Gap, Outcome, Stop};
use crate::source::Span;
use crate::symbolic::{Form, IntType};

/// The type of a result, and the code for each of its run-time numbers, in order.
type Encoded = (Type, Vec<Code>);

impl<'a> Evaluator<'a> {
    pub(super) fn call_layout_word(
        &mut self,
        frame: &mut Frame,
        word: &str,
        args: Vec<Argument>,
        span: Span,
    ) -> Outcome<Operand> {
        let (mut steps, mut operands) = (Vec::new(), Vec::new());
        for argument in args {
            let Argument::One(operand) = argument else { return Err(Gap::Layout.into()) };
            let ty = operand.ty;
            let mut address = if self.is_static(ty) { Code::NOTHING } else { self.address(frame, operand)? };
            if !is_plain(&address) {
                let slot = Code::Local(self.reserve(frame, Type::LONG)?);
                steps.push(slot.clone().store(address, IntType::I64, span));
                address = slot.load(IntType::I64, span);
            }
            operands.push(self.decode(ty, address, span)?);
        }
        let result = self.formulas().apply(word, operands).ok_or(Gap::Layout)?;
        let (ty, mut values) = self.encode(&result, span)?;
        if self.class_of(ty).is_none() {
            return Ok(Operand::value(Code::Sequence(steps).then(values.swap_remove(0)), ty, span));
        }
        self.temporary(frame, ty, span, |this, _, place| {
            let stores = this.numbers_in(ty, place)?.into_iter().zip(values);
            steps.extend(stores.map(|((place, int), value)| place.store(value, int, span)));
            Ok(if steps.is_empty() { Code::NOTHING } else { Code::Sequence(steps) })
        })
    }

    fn formulas(&mut self) -> &mut Formulas {
        self.formulas.get_or_insert_with(Formulas::new)
    }

    /// The name and the arguments of a class of the pack.
    pub(super) fn cute_class(&self, ty: Type) -> Option<(&'static str, &[Arg])> {
        let class = &self.types.classes[self.class_of(ty)?.0];
        let is_own = class.primary.decl.span.is_in_pack() && self.enclosing_namespace(class.primary.scope) == CUTE;
        is_own.then(|| (class.primary.decl.name.as_str(), class.args.as_slice()))
    }

    /// The value and its type, for a class such as `Int<4>`.
    pub(in crate::lower) fn static_number(&self, ty: Type) -> Option<(i64, Type)> {
        if let ("C", &[Arg::Value(value, own)]) = self.cute_class(self.referent(ty))? {
            Some((value, own))
        } else {
            None
        }
    }

    /// Whether it is a class of the pack whose type says all of it.
    fn is_static(&mut self, ty: Type) -> bool {
        self.cute_class(ty).is_some() && self.numbers_in(ty, Code::NOTHING).is_ok_and(|numbers| numbers.is_empty())
    }

    /// The result of a function of the pack, if its type says all of it. Only its operands are then run.
    pub(super) fn static_result(
        &mut self,
        frame: &mut Frame,
        id: FunctionId,
        (object, arguments): (Option<&Operand>, &[Argument]),
        span: Span,
    ) -> Outcome<Option<Operand>> {
        let (decl, ty) = (self.function(id).decl, self.return_type(id)?);
        if !decl.span.is_in_pack() || !self.is_static(ty) {
            return Ok(None);
        }
        let operands = object.into_iter().chain(arguments.iter().flat_map(Argument::operands));
        let effects = operands.rev().fold(Code::NOTHING, |rest, operand| self.effects(frame, &operand.code).then(rest));
        self.temporary(frame, ty, span, |_, _, _| Ok(effects)).map(Some)
    }

    /// What must be run of code whose value is not needed.
    fn effects(&self, frame: &Frame, code: &Code) -> Code {
        if self.may_act(frame, code) { code.clone() } else { Code::NOTHING }
    }

    /// Whether code may do more than work out a layout: run other code, change a variable or go through a pointer.
    fn may_act(&self, frame: &Frame, code: &Code) -> bool {
        let mut acts = match code {
            Code::Call(function, ..) => !self.function(*function).decl.span.is_in_pack(),
            Code::Load(place, ..) => !is_plain(place),
            Code::Store { place, .. } => !is_temporary(frame, place),
            _ => matches!(code, Code::Update { .. } | Code::Havoc(..)),
        };
        code.for_each_part(|part| acts = acts || self.may_act(frame, part));
        acts
    }

    /// The places of the scalars in an object.
    fn numbers_in(&mut self, ty: Type, address: Code) -> Outcome<Vec<(Code, IntType)>> {
        match (self.scalar(ty), self.kind(ty)) {
            (Some(int), _) => Ok(vec![(address, int)]),
            (_, Kind::Array(element, _)) => self.numbers_in(element, address),
            _ => {
                let parts = self.parts(ty)?.into_iter();
                let inner = parts.map(|(part, offset)| self.numbers_in(part, address.clone().offset(offset)));
                Ok(inner.collect::<Outcome<Vec<_>>>()?.concat())
            }
        }
    }

    /// The items of a tuple, with their offsets. It holds its first item, and a tuple of the others.
    pub(super) fn tuple_items(&mut self, ty: Type) -> Outcome<Option<Vec<(Type, u32)>>> {
        if !matches!(self.cute_class(ty), Some(("tuple", _))) {
            return Ok(None);
        }
        let [first, (rest, start)] = self.parts(ty)?[..] else { return Ok(Some(Vec::new())) };
        let others = self.tuple_items(rest)?.into_iter().flatten().map(|(item, offset)| (item, start + offset));
        Ok(Some([first].into_iter().chain(others).collect()))
    }

    fn decode(&mut self, ty: Type, address: Code, span: Span) -> Outcome<Object> {
        if let Some(int) = self.scalar(ty).filter(|_| self.is_integral(ty)) {
            return Ok(Object::Number(self.formulas().symbol(address.load(int, span), int)));
        }
        let unknown = || Stop::from(Gap::UnknownType);
        let (name, arguments) = self.cute_class(ty).map(|(name, own)| (name, own.to_vec())).ok_or_else(unknown)?;
        let mut parts = Vec::new();
        for argument in arguments {
            let Arg::Value(value, _) = argument else { continue };
            parts.push(Object::Number(self.formulas().algebra.constant(value.into())));
        }
        for (part, offset) in self.tuple_items(ty)?.map_or_else(|| self.parts(ty), Ok)? {
            parts.push(self.decode(part, address.clone().offset(offset), span)?);
        }
        let formulas = self.formulas();
        let object = match name {
            "C" => parts.pop(),
            "tuple" => Some(Object::Tuple(parts)),
            "addrlint_sum" => parts[0].tuple().map(|own| Object::Number(formulas.of_coordinates(&own.leaves()))),
            "Underscore" => Some(Object::All),
            "LayoutLeft" | "LayoutRight" => Some(Object::Order { first_is_fastest: name == "LayoutLeft" }),
            "Layout" => formulas.apply("layout", vec![Object::Tuple(parts)]),
            "Swizzle" => formulas.apply("swizzle", vec![Object::Tuple(parts)]),
            "ComposedLayout" => formulas.apply("swizzled", parts),
            _ => None,
        };
        object.ok_or_else(|| Gap::Layout.into())
    }

    fn encode(&mut self, object: &Object, span: Span) -> Outcome<Encoded> {
        let (name, parts) = match object {
            Object::Number(form) => match self.formulas().coordinates(*form) {
                Some(coordinates) => ("addrlint_sum", vec![coordinates]),
                None => return self.encode_number(*form, span),
            },
            Object::All => ("Underscore", Vec::new()),
            Object::Order { first_is_fastest } => {
                (if *first_is_fastest { "LayoutLeft" } else { "LayoutRight" }, Vec::new())
            }
            Object::Tuple(items) => ("tuple", items.clone()),
            Object::Layout(layout, None) => ("Layout", vec![(&layout.shape).into(), (&layout.stride).into()]),
            Object::Layout(layout, Some(own)) => {
                let parts =
                    [Object::Swizzle(own.swizzle), Object::Number(own.offset), Object::Layout(layout.clone(), None)];
                ("ComposedLayout", parts.into())
            }
            Object::Swizzle(swizzle) => {
                let arguments = swizzle.parameters().map(|own| Entity::integer(own as i64, Type::INT));
                return Ok((self.cute_type("Swizzle", arguments.into())?, Vec::new()));
            }
        };
        let (types, values): (Vec<Type>, Vec<Vec<Code>>) =
            parts.iter().map(|part| self.encode(part, span)).collect::<Outcome<_>>()?;
        Ok((self.cute_type(name, types.into_iter().map(Entity::Type).collect())?, values.concat()))
    }

    fn encode_number(&mut self, form: Form, span: Span) -> Outcome<Encoded> {
        let (code, int) = self.formulas().code(form, span).ok_or(Gap::Layout)?;
        let ty = self.types.intern(Kind::Int(int));
        match code.constant() {
            Some(value) => Ok((self.cute_type("C", vec![Entity::integer(value, ty)])?, Vec::new())),
            None => Ok((ty, vec![code])),
        }
    }

    pub(super) fn cute_type(&mut self, name: &str, arguments: Vec<Entity<'a>>) -> Outcome<Type> {
        match self.lookup_in_namespace(Name::new(CUTE), Name::new(name), Want::Type)? {
            Some(Entity::Template(template)) => self.instantiate_class(template, arguments),
            Some(Entity::Type(ty)) => Ok(ty),
            _ => Err(Stop::not_found(name)),
        }
    }

    /// A static number as the constant that it converts to.
    pub(super) fn fold_static_number(&self, frame: &Frame, operand: &Operand) -> Option<Operand> {
        let (value, ty) = self.static_number(operand.ty).filter(|_| operand.category != Category::Value)?;
        Some(Operand::value(self.effects(frame, &operand.code).then(Code::Constant(value)), ty, operand.span))
    }
}

/// Whether code only names a place, so that it can be run any number of times.
fn is_plain(code: &Code) -> bool {
    match code {
        Code::Offset(inner, _) | Code::Load(inner, ..) => is_plain(inner),
        _ => matches!(code, Code::Local(_) | Code::Constant(_)),
    }
}

/// Whether a place lies in the frame, and is none of its integer variables.
fn is_temporary(frame: &Frame, place: &Code) -> bool {
    match place {
        Code::Offset(inner, _) => is_temporary(frame, inner),
        Code::Local(offset) => !frame.scalars.contains(offset),
        _ => false,
    }
}
