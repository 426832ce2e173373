//! Initialization: constructors, aggregates, copies and members.

use std::collections::VecDeque;

use super::overload::{Request, Style};
use super::{Argument, Category, Frame, Operand};
use crate::ir::{CONSTRUCTOR, DeclKind, Expr, Initializer, Name, Path};
use crate::lower::Evaluator;
use crate::lower::names::types::{Kind, Type};
use crate::lower::names::{Deduction, Entity, Found, Want};
use crate::program::{Code, FunctionId, Outcome, Stop};
use crate::source::Span;

/// Arrays are initialized element by element, up to this length.
const MAX_UNROLLED: u32 = 4096;

impl<'a> Evaluator<'a> {
    pub(super) fn temporary(
        &mut self,
        frame: &mut Frame,
        ty: Type,
        span: Span,
        fill: impl FnOnce(&mut Self, &mut Frame, Code) -> Outcome<Code>,
    ) -> Outcome<Operand> {
        let place = Code::Local(self.reserve(frame, ty)?);
        Ok(Operand { code: fill(self, frame, place.clone())?.then(place), ty, category: Category::Temporary, span })
    }

    /// `T(args)`
    pub(super) fn construct(&mut self, frame: &mut Frame, ty: Type, args: &[Expr], span: Span) -> Outcome<Operand> {
        let args = self.arguments(frame, args)?;
        match args.as_slice() {
            [] if self.class_of(ty).is_none() => Ok(Operand::value(Code::Constant(0), ty, span)),
            [Argument::One(only)] => self.cast(frame, Operand { span, ..only.clone() }, ty, false),
            _ => {
                self.temporary(frame, ty, span, |this, frame, place| this.initialize_with(frame, place, ty, args, span))
            }
        }
    }

    /// Initializes the object at `place`, which must be free of side effects.
    pub(super) fn initialize(
        &mut self,
        frame: &mut Frame,
        place: Code,
        ty: Type,
        init: &Initializer,
        span: Span,
    ) -> Outcome<Code> {
        match init {
            Initializer::Default => self.default_initialize(frame, place, ty, span),
            Initializer::Copy(value) => {
                let argument = self.argument(frame, value)?;
                self.initialize_from(frame, place, ty, argument, Style::Copy)
            }
            Initializer::Parens(values) => {
                let args = self.arguments(frame, values)?;
                self.initialize_with(frame, place, ty, args, span)
            }
            Initializer::Braces(values) => {
                let list = Argument::List(self.arguments(frame, values)?, span);
                self.initialize_from(frame, place, ty, list, Style::Direct)
            }
        }
    }

    /// Direct initialization from a parenthesised list.
    fn initialize_with(
        &mut self,
        frame: &mut Frame,
        place: Code,
        ty: Type,
        mut args: Vec<Argument>,
        span: Span,
    ) -> Outcome<Code> {
        if self.is_unknown(ty) {
            return self.initialize_from(frame, place, ty, Argument::List(args, span), Style::Direct);
        } else if args.is_empty() {
            let zero = Code::Zero(Box::new(place.clone()), self.size_of(ty)?, span);
            return Ok(zero.then(self.default_initialize(frame, place, ty, span)?));
        }
        let single = matches!(args.as_slice(), [Argument::One(_)]);
        if let Some(function) =
            if single || self.class_of(ty).is_none() { None } else { self.constructor(ty, &args, Style::Direct)? }
        {
            return self.run_constructor(frame, function, place, ty, args, span);
        }
        match args.pop().filter(|_| args.is_empty()) {
            Some(only) => self.initialize_from(frame, place, ty, only, Style::Direct),
            None => Err(self.no_constructor(ty)),
        }
    }

    pub(super) fn initialize_from(
        &mut self,
        frame: &mut Frame,
        place: Code,
        ty: Type,
        argument: Argument,
        style: Style,
    ) -> Outcome<Code> {
        let span = argument.span();
        if let Some(int) = self.scalar(ty) {
            let value = match argument {
                Argument::One(operand)
                    if style == Style::Direct && self.class_of(operand.ty).is_some() && !self.is_reference(ty) =>
                {
                    self.cast(frame, operand, ty, false)?.code
                }
                argument => self.convert(frame, argument, ty)?,
            };
            return Ok(place.store(value, int, span));
        }
        let operand = match argument {
            Argument::One(operand) if self.is_unknown(operand.ty) => {
                return Ok(self.initialize_from_unknown(place, ty, operand));
            }
            Argument::One(operand) => operand,
            Argument::Designated(..) => return Err(self.no_constructor(ty)),
            Argument::List(items, _) => {
                let copies = matches!(items.as_slice(), [Argument::One(only)] if self.relation(only.ty, ty).is_some());
                return if self.is_aggregate(ty)? && !copies && !items.is_empty() {
                    self.initialize_aggregate(frame, place, ty, items, span)
                } else {
                    self.nested(|this| this.initialize_with(frame, place, ty, items, span))
                };
            }
        };
        let related = self.relation(operand.ty, ty);
        let args = vec![Argument::One(operand.clone())];
        let elided = operand.category == Category::Temporary && related == Some((0, 0));
        let by_bytes =
            related.is_some() && (elided || self.class_of(ty).is_none() || !self.has_copy_function(ty, CONSTRUCTOR)?);
        if let Some(function) = if by_bytes { None } else { self.constructor(ty, &args, style)? } {
            return self.run_constructor(frame, function, place, ty, args, span);
        }
        let from = match related {
            Some((offset, _)) => operand.code.offset(offset),
            None if self.conversion_function(operand.ty, Some(ty), true).is_some() => {
                self.call_conversion(frame, operand, Some(ty))?.code
            }
            None => return Err(self.no_constructor(ty)),
        };
        let (size, alignment) = self.size_and_alignment(ty)?;
        Ok(Code::Copy { to: Box::new(place), from: Box::new(from), size, alignment, span })
    }

    fn initialize_aggregate(
        &mut self,
        frame: &mut Frame,
        place: Code,
        ty: Type,
        items: Vec<Argument>,
        span: Span,
    ) -> Outcome<Code> {
        let mut steps = vec![self.initialize_with(frame, place.clone(), ty, Vec::new(), span)?];
        let mut items = VecDeque::from(items);
        self.initialize_parts(frame, (place, ty), &mut items, &mut steps)?;
        if items.is_empty() { Ok(Code::Sequence(steps)) } else { Err(self.no_constructor(ty)) }
    }

    /// The braces around a part that is an aggregate may be left out, and it then takes as many items as it needs.
    fn initialize_parts(
        &mut self,
        frame: &mut Frame,
        (place, ty): (Code, Type),
        items: &mut VecDeque<Argument>,
        steps: &mut Vec<Code>,
    ) -> Outcome<()> {
        let layout = self.class_of(ty).map(|class| self.layout(class)).transpose()?;
        for (index, (part, offset)) in self.parts(ty)?.into_iter().enumerate() {
            let field = layout.as_ref().and_then(|layout| layout.fields.get(index.checked_sub(layout.bases.len())?));
            let item = match items.pop_front() {
                Some(Argument::Designated(name, value)) if field.is_some_and(|field| field.decl.name == name) => *value,
                Some(later @ Argument::Designated(..)) => {
                    items.push_front(later);
                    continue;
                }
                Some(item) => item,
                None => break,
            };
            let place = place.clone().offset(offset);
            let elides = match &item {
                Argument::One(first) if self.is_aggregate(part)? && !self.is_unknown(first.ty) => {
                    self.relation(first.ty, part).is_none()
                        && self.conversion_function(first.ty, Some(part), true).is_none()
                }
                _ => false,
            };
            if let Some(bits) = field.and_then(|field| field.bits) {
                steps.push(self.write_bits(frame, Operand::place(place, part, item.span()), bits, item)?);
            } else if elides {
                items.push_front(item);
                self.nested(|this| this.initialize_parts(frame, (place, part), items, steps))?;
            } else {
                steps.push(self.initialize_from(frame, place, part, item, Style::Copy)?);
            }
        }
        Ok(())
    }

    /// The bases and fields of a class, or the elements of an array, with their offsets.
    pub(in crate::lower) fn parts(&mut self, ty: Type) -> Outcome<Vec<(Type, u32)>> {
        match self.kind(ty) {
            Kind::Array(_, length) if length > MAX_UNROLLED => Err(Stop::unsupported("an array this large")),
            Kind::Array(element, length) => {
                self.size_of(element).map(|size| (0..length).map(|at| (element, at * size)).collect())
            }
            Kind::Class(class) => {
                let layout = self.layout(class)?;
                let bases = layout.bases.iter().map(|&(base, offset)| (self.types.intern(Kind::Class(base)), offset));
                Ok(bases.chain(layout.fields.iter().map(|field| (field.ty, field.offset))).collect())
            }
            _ => Ok(Vec::new()),
        }
    }

    fn default_initialize(&mut self, frame: &mut Frame, place: Code, ty: Type, span: Span) -> Outcome<Code> {
        if self.is_trivial(ty)? {
            return Ok(Code::NOTHING);
        }
        if self.class_of(ty).is_none() {
            let elements = self.parts(ty)?.into_iter();
            let steps =
                elements.map(|(element, at)| self.default_initialize(frame, place.clone().offset(at), element, span));
            return steps.collect::<Outcome<_>>().map(Code::Sequence);
        }
        let class = self.class_definition(ty)?;
        let function = match self.constructor(ty, &[], Style::Direct)? {
            Some(function) if self.function(function).this == Some(ty.bare()) => function,
            None if class
                .decl
                .members
                .iter()
                .any(|member| member.name == CONSTRUCTOR && member.kind == DeclKind::Function) =>
            {
                return Err(self.no_constructor(ty));
            }
            _ => self.implicit_constructor(class)?,
        };
        self.run_constructor(frame, function, place, ty, Vec::new(), span)
    }

    /// Whether default initialization is allowed and does nothing.
    fn is_trivial(&mut self, ty: Type) -> Outcome<bool> {
        let class = match self.kind(ty) {
            Kind::Array(element, _) => return self.is_trivial(element),
            Kind::Class(class) => class,
            _ => return Ok(true),
        };
        let decl = self.definition(class)?.decl;
        let mut constructors = decl.members.iter().filter(|member| member.name == CONSTRUCTOR).peekable();
        let implicit = constructors.peek().is_none()
            || constructors.any(|constructor| constructor.traits.defaulted && constructor.params().is_empty());
        let layout = self.layout(class)?;
        let plain = !layout.is_polymorphic
            && layout.fields.iter().all(|field| matches!(field.variable.init, Initializer::Default));
        self.parts(ty)?
            .into_iter()
            .try_fold(implicit && plain, |trivial, (part, _)| Ok(trivial && self.is_trivial(part)?))
    }

    pub(super) fn is_aggregate(&mut self, ty: Type) -> Outcome<bool> {
        let Some(class) = self.class_of(ty) else { return Ok(matches!(self.kind(ty), Kind::Array(..))) };
        Ok(self
            .definition(class)?
            .decl
            .members
            .iter()
            .all(|member| member.name != CONSTRUCTOR || member.traits.defaulted))
    }

    /// Whether the class writes its own copy constructor or copy assignment.
    pub(super) fn has_copy_function(&mut self, ty: Type, name: &str) -> Outcome<bool> {
        let class = self.class_definition(ty)?;
        let written =
            class.decl.members_named(Name::new(name)).filter(|member| member.traits.defined && !member.traits.template);
        Ok(written.filter(|decl| decl.params().len() == 1).any(|decl| {
            let found = Found { decl, ..class };
            self.function_instance(found, Deduction::new(found))
                .is_ok_and(|instance| self.referent(self.function(instance).params[0]).bare() == ty.bare())
        }))
    }

    /// The constructor for these arguments. Defaulted copies are left to the caller.
    pub(super) fn constructor(&mut self, ty: Type, args: &[Argument], style: Style) -> Outcome<Option<FunctionId>> {
        let mut candidates = Vec::new();
        self.add_constructors(ty, &mut candidates)?;
        candidates.retain(|candidate| {
            (style == Style::Direct || !candidate.decl.traits.explicit)
                && (args.is_empty() || !candidate.decl.traits.defaulted)
        });
        let request = Request { object: None, template_args: &[], args, user_conversions: style == Style::Direct };
        self.choose_overload(&candidates, &request)
    }

    fn add_constructors(&mut self, ty: Type, candidates: &mut Vec<Found<'a>>) -> Outcome<()> {
        let Some(class) = self.class_of(ty) else { return Ok(()) };
        let definition = self.definition(class)?;
        for decl in definition.decl.members_named(Name::new(CONSTRUCTOR)) {
            if decl.kind == DeclKind::Function {
                candidates.push(Found { decl, scope: definition.scope });
                continue;
            }
            for &base in &definition.bases {
                let base = self.types.intern(Kind::Class(base));
                self.add_constructors(base, candidates)?;
            }
        }
        Ok(())
    }

    fn run_constructor(
        &mut self,
        frame: &mut Frame,
        function: FunctionId,
        place: Code,
        ty: Type,
        args: Vec<Argument>,
        span: Span,
    ) -> Outcome<Code> {
        Ok(self.invoke(frame, function, Some(Operand::place(place, ty.bare(), span)), args, span)?.code)
    }

    fn no_constructor(&mut self, ty: Type) -> Stop {
        let whole =
            self.class_of(ty).is_none_or(|class| self.definition(class).is_ok_and(|definition| definition.whole));
        Stop::mismatch(whole, format!("no constructor of `{}` takes these arguments", self.short_name(ty)))
    }

    /// What a constructor does before its body: bases, then fields, in the order of their declaration.
    pub(super) fn initialize_members(
        &mut self,
        frame: &mut Frame,
        written: &[(Path, Initializer)],
        span: Span,
    ) -> Outcome<Code> {
        let this = self.this(frame, span)?;
        let class = self.class_of(this.ty).ok_or_else(|| Stop::ill_formed("a constructor outside a class"))?;
        let layout = self.layout(class)?;
        let mut of_classes = Vec::new();
        for (path, init) in written
            .iter()
            .filter(|(path, _)| layout.fields.iter().all(|field| path.plain() != Some(field.variable.name)))
        {
            match self.resolve_path(frame.scope, path, Want::Type)? {
                Entity::Type(ty) if ty.bare() == this.ty => {
                    return self.initialize(frame, this.code, ty, init, path.span);
                }
                Entity::Type(ty) => of_classes.push((ty.bare(), init, path.span)),
                _ => return Err(Stop::unsupported("this member initializer").at(path.span)),
            }
        }
        let mut steps = Vec::new();
        for &(base, offset) in &layout.bases {
            let ty = self.types.intern(Kind::Class(base));
            let (init, span) = of_classes
                .iter()
                .find(|(class, ..)| *class == ty)
                .map_or((&Initializer::Default, span), |(_, init, span)| (*init, *span));
            steps.push(
                self.initialize(frame, this.code.clone().offset(offset), ty, init, span)
                    .map_err(|stop| stop.at(span))?,
            );
        }
        steps.push(self.mark_class(this.code.clone(), [class; 2], span)?);
        for field in &layout.fields {
            let own = written.iter().find(|(path, _)| path.plain() == Some(field.variable.name));
            let (init, span) =
                own.map_or((&field.variable.init, field.variable.span), |(path, init)| (init, path.span));
            if let (Some(bits), [value]) = (field.bits, init.exprs()) {
                let word = Operand::place(this.code.clone().offset(field.offset), field.ty, span);
                let value = self.argument(frame, value)?;
                steps.push(self.write_bits(frame, word, bits, value)?);
                continue;
            }
            steps.push(
                self.initialize(frame, this.code.clone().offset(field.offset), field.ty, init, span)
                    .map_err(|stop| stop.at(span))?,
            );
        }
        Ok(Code::Sequence(steps))
    }
}
