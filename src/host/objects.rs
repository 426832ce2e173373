//! Makes objects and arrays: constructors, aggregates, and the parts that nothing initializes.

use std::collections::VecDeque;
use std::rc::Rc;

use super::Flow;
use super::meanings::Usage;
use super::value::scope::{Entity, Scope};
use super::value::{Argument, Class, Key, Place, Record, Ty, UNSET, Value, data_members};
use crate::ir::{CONSTRUCTOR, Decl, DeclKind, Detail, Expr, ExprKind, Initializer, Name, Path, TypeExpr};
use crate::program::Limit;
use crate::source::Span;
use crate::symbolic::{IntType, Role};

/// How many elements of an array keep their initial values.
pub const MAX_ELEMENTS: usize = 64;
/// The name of a designated list that has not met its class yet.
pub const DESIGNATED: &str = "a list of members";

impl<'a> Flow<'a, '_> {
    pub(super) fn construct(&mut self, ty: &Ty<'a>, args: Vec<Argument<'a>>, span: Span) -> Value<'a> {
        match (ty, args.as_slice()) {
            (Ty::Class(class), _) => self.nested(Value::Void, |flow| flow.construct_class(class, &args, span)),
            (Ty::Array(..), _) => self.construct_array(ty, &mut args.into(), span),
            (Ty::Named(named), _) => {
                let made = self.by_pack(Usage::Construction(named.name), None, &named.arguments, &args, span);
                let made =
                    made.or_else(|| self.static_value(ty, span).filter(|_| args.is_empty()).map(Place::Temporary));
                let made = made.unwrap_or_else(|| match args.as_slice() {
                    [(only, _)] if matches!(self.type_at(only), Ty::Int(_) | Ty::Float(_) | Ty::Unknown) => {
                        only.clone()
                    }
                    _ => self.unknown_call(&named.spelling, None, &args, span),
                });
                let value = self.load(&made);
                self.convert(value, ty, span)
            }
            (Ty::Of(value), []) => (**value).clone(),
            (_, [(only, _)]) => {
                let value = self.load(only);
                self.convert(value, ty, span)
            }
            _ => {
                let items = Value::List(args.iter().map(|(place, _)| self.load(place)).collect());
                self.convert(items, ty, span)
            }
        }
    }

    /// From a list in braces, which a constructor may take whole. What the list leaves out of an aggregate is zero.
    pub(super) fn construct_braced(&mut self, ty: &Ty<'a>, args: Vec<Argument<'a>>, span: Span) -> Value<'a> {
        let takes_list = |constructor: &Decl| {
            let mut takes_it = false;
            let first = constructor.params().iter().take(1);
            first.for_each(|param| param.ty.paths(&mut |path| takes_it |= is_initializer_list(path)));
            takes_it
        };
        let is_copy = |flow: &mut Self| matches!(&args[..], [(only, _)] if { let own = flow.type_at(only); flow.same(&own, ty) == Some(true) });
        if matches!(ty, Ty::Class(class) if constructors(class.decl).any(takes_list))
            && !args.is_empty()
            && !is_copy(self)
        {
            let list = Value::List(args.iter().map(|(place, _)| self.load(place)).collect());
            return self.construct(ty, vec![(Place::Temporary(list), span)], span);
        }
        let is_copy = is_copy(self);
        let made = self.construct(ty, args, span);
        if is_copy { made } else { self.with_zeros(made, span) }
    }

    pub(super) fn record(&mut self, ty: &Ty<'a>, fields: Vec<(Key, Value<'a>)>) -> Value<'a> {
        let thing = self.thing(UNSET, Role::Opaque, Vec::new(), self.site);
        Value::Record(Rc::new(Record { thing, ty: ty.clone(), fields }))
    }

    /// The length of an array, if that is a constant.
    pub(super) fn length_of(&self, ty: &Ty<'a>) -> Option<usize> {
        let Ty::Array(_, Some(count)) = ty else { return None };
        usize::try_from(self.known(&Value::Int(*count))?).ok()
    }

    fn construct_array(&mut self, ty: &Ty<'a>, items: &mut VecDeque<Argument<'a>>, span: Span) -> Value<'a> {
        let (element, length, mut fields) = (ty.element().cloned().unwrap_or_default(), self.length_of(ty), Vec::new());
        for index in 0..length.unwrap_or(usize::MAX) {
            let value = match items.is_empty() {
                false => Some(self.take_part(&element, items)),
                true => length.filter(|&all| all <= MAX_ELEMENTS).and_then(|_| self.default_part(&element, span)),
            };
            let Some(value) = value else { break };
            fields.extend((index < MAX_ELEMENTS).then(|| (self.key_at(index), value)));
            if index == MAX_ELEMENTS {
                self.skip_past(Limit::Items, MAX_ELEMENTS);
                items.drain(..length.map_or(items.len(), |length| items.len().min(length - index - 1)));
                break;
            }
        }
        self.record(ty, fields)
    }

    pub(super) fn key_at(&mut self, index: usize) -> Key {
        Key::At(self.trace.algebra.constant(index as i128))
    }

    /// A part of an aggregate. If the braces around it are left out, it takes as many items as it needs.
    fn take_part(&mut self, ty: &Ty<'a>, items: &mut VecDeque<Argument<'a>>) -> Value<'a> {
        let Some((place, span)) = items.pop_front() else { return Value::Void };
        let value = self.load(&place);
        if !is_aggregate(ty) || !matches!(value, Value::Int(_) | Value::Real(_) | Value::Pointer(_) | Value::Null) {
            return self.convert(value, ty, span);
        }
        items.push_front((Place::Temporary(value), span));
        let (count, part) = (
            items.len(),
            self.nested(Value::Void, |flow| match ty {
                Ty::Class(class) => flow.made_by(class, |flow, this| flow.fill_members(class, this, items, span)),
                _ => flow.construct_array(ty, items, span),
            }),
        );
        items.drain(..usize::from(items.len() == count));
        part
    }

    /// What a part starts as that no initializer names, if anything. A search does without, which is quicker.
    fn default_part(&mut self, ty: &Ty<'a>, span: Span) -> Option<Value<'a>> {
        let made = match ty {
            _ if self.device.is_some() => return None,
            Ty::Class(_) | Ty::Array(..) => self.construct(ty, Vec::new(), span),
            Ty::Named(_) => self.static_value(ty, span)?,
            _ => return None,
        };
        (!matches!(&made, Value::Record(record) if record.fields.is_empty())).then_some(made)
    }

    /// An aggregate, with zero in each number and pointer that has no value yet.
    fn with_zeros(&mut self, value: Value<'a>, span: Span) -> Value<'a> {
        let Value::Record(record) = &value else { return value };
        let keys = match &record.ty {
            _ if self.device.is_some() || !is_aggregate(&record.ty) || self.things[record.thing].name != UNSET => {
                return value;
            }
            Ty::Class(class) if !class.decl.traits.union && !class.decl.span.is_in_pack() => {
                let own =
                    data_members(class.decl).filter(|member| member.traits.placement == crate::ir::Placement::Own);
                Vec::from_iter(own.map(|member| Key::Member(member.name)))
            }
            ty => (0..self.length_of(ty).filter(|&length| length <= MAX_ELEMENTS).unwrap_or(0))
                .map(|at| self.key_at(at))
                .collect(),
        };
        let mut record = Record::clone(record);
        for key in keys {
            let given = record.fields.iter().position(|(own, _)| *own == key).map(|at| record.fields.remove(at).1);
            let part = given.or_else(|| match self.part_type(&record.ty, key) {
                Ty::Int(int) => Some(Value::Int(self.constant(0, int, span))),
                Ty::Pointer(_) => Some(Value::Null),
                ty => is_aggregate(&ty).then(|| self.record(&ty, Vec::new())),
            });
            record.fields.extend(part.map(|part| (key, self.nested(Value::Void, |flow| flow.with_zeros(part, span)))));
        }
        Value::Record(Rc::new(record))
    }

    fn construct_class(&mut self, class: &Rc<Class<'a>>, args: &[Argument<'a>], span: Span) -> Value<'a> {
        if let [(only, _)] = args
            && matches!(self.type_at(only), Ty::Class(other) if other.decl.name == class.decl.name)
        {
            return self.load(only);
        }
        let class =
            &class.is_bare().then(|| self.deduced_class(class, args)).flatten().unwrap_or_else(|| Rc::clone(class));
        self.made_by(class, |flow, this| flow.initialize_object(class, this, args, span))
    }

    fn made_by(&mut self, class: &Rc<Class<'a>>, fill: impl FnOnce(&mut Self, &Place<'a>)) -> Value<'a> {
        let ty = Ty::Class(Rc::clone(class));
        let blank = self.record(&ty, Vec::new());
        let this = self.new_slot(blank, ty);
        fill(self, &this);
        self.load(&this)
    }

    pub(super) fn initialize_object(
        &mut self,
        class: &Rc<Class<'a>>,
        this: &Place<'a>,
        args: &[Argument<'a>],
        span: Span,
    ) {
        let inherits = class.decl.members_named(Name::new(CONSTRUCTOR)).any(|own| own.kind == DeclKind::Using);
        if constructors(class.decl).next().is_none() && !inherits {
            return self.fill_members(class, this, &mut args.iter().cloned().collect(), span);
        }
        let own = constructors(class.decl)
            .next()
            .and_then(|_| self.class_member(class, Name::new(CONSTRUCTOR), None, Some(this)));
        if let Some(Entity::Place(Place::Temporary(Value::Functions(found)))) = own
            && self.call_overloads(&found, args, span).is_some()
        {
            return;
        }
        let is_defaulted = |own: &Decl| own.traits.defaulted && own.params().is_empty();
        match self.bases(class).first() {
            Some(Ty::Class(base)) if inherits => {
                self.nested((), |flow| flow.initialize_object(base, this, args, span));
                self.initialize_members(class, this, &[], span);
            }
            _ if args.is_empty() && class.decl.members_named(Name::new(CONSTRUCTOR)).any(is_defaulted) => {
                self.fill_members(class, this, &mut VecDeque::new(), span)
            }
            _ => drop(self.unknown_call(class.decl.name.as_str(), None, args, span)),
        }
    }

    /// Gives an object with no constructor its bases and then its members.
    fn fill_members(
        &mut self,
        class: &Rc<Class<'a>>,
        this: &Place<'a>,
        items: &mut VecDeque<Argument<'a>>,
        span: Span,
    ) {
        for base in self.bases(class).iter() {
            match base {
                Ty::Class(base) if items.is_empty() => self.initialize_base(base, this, span),
                Ty::Class(_) if let Value::Record(part) = self.take_part(base, items) => {
                    for (key, value) in &part.fields {
                        let target = self.member(this.clone(), *key);
                        self.store(&target, value.clone(), span);
                    }
                }
                _ => items.clear(),
            }
        }
        for member in data_members(class.decl) {
            let Some((source, span)) = items.front().cloned() else {
                self.initialize_by_default(class, this, member, span);
                continue;
            };
            let ty = self.member_type(class, member.name).unwrap_or_default();
            let (value, target) = (self.take_part(&ty, items), self.member(this.clone(), Key::Member(member.name)));
            let value = self.named(member.name, value, span);
            self.store(&target, value, span);
            self.bind_reference(this, member, source);
        }
    }

    fn initialize_base(&mut self, base: &Rc<Class<'a>>, this: &Place<'a>, span: Span) {
        if self.device.is_none() {
            self.nested((), |flow| flow.initialize_object(base, this, &[], span));
        }
    }

    /// What a constructor does before its body.
    pub(super) fn run_initializers(&mut self, written: &'a [(Path, Initializer)], span: Span) {
        let (Some(this), Some(class)) = (self.scope.this(), self.scope.class().cloned()) else { return };
        let mut named = Vec::new();
        for (path, init) in written {
            if path.plain().is_none_or(|name| self.member_type(&class, name).is_none())
                && let Entity::Type(Ty::Class(other)) = self.lookup(path)
            {
                let args = self.arguments(init.exprs());
                self.initialize_object(&other, &this, &args, path.span);
                named.push(other.decl.id());
            }
        }
        if named.contains(&class.decl.id()) {
            return;
        }
        for base in self.bases(&class).iter() {
            if let Ty::Class(base) = base
                && !named.contains(&base.decl.id())
            {
                self.initialize_base(base, &this, span);
            }
        }
        self.initialize_members(&class, &this, written, span);
    }

    fn initialize_members(
        &mut self,
        class: &Rc<Class<'a>>,
        this: &Place<'a>,
        written: &'a [(Path, Initializer)],
        span: Span,
    ) {
        for member in data_members(class.decl) {
            match written.iter().find(|(path, _)| path.plain() == Some(member.name)) {
                Some((path, init)) => self.initialize_member(this, member, init, path.span),
                None => self.initialize_by_default(class, this, member, span),
            }
        }
    }

    fn initialize_by_default(&mut self, class: &Rc<Class<'a>>, this: &Place<'a>, member: &'a Decl, span: Span) {
        if member.words().iter().any(|word| *word == "=" || *word == "{")
            && let Detail::Variable(variable) = &member.head().detail
            && !matches!(variable.init, Initializer::Default)
        {
            let scope = Scope::of_class(class, Some(this.clone()));
            self.within(scope, |flow| flow.initialize_member(this, member, &variable.init, span));
        } else if self.device.is_none()
            && !class.decl.traits.union
            && let Some(value) = self.member_type(class, member.name).and_then(|ty| self.default_part(&ty, span))
        {
            let target = self.member(this.clone(), Key::Member(member.name));
            self.store(&target, value, span);
        }
    }

    fn initialize_member(&mut self, this: &Place<'a>, member: &'a Decl, init: &'a Initializer, span: Span) {
        let place = self.member(this.clone(), Key::Member(member.name));
        let ty = self.type_at(&place);
        let value = match (init, &ty) {
            (Initializer::Parens(none) | Initializer::Braces(none), Ty::Unknown) if none.is_empty() => {
                Value::Int(self.constant(0, IntType::I32, span))
            }
            _ if let (true, [target]) = (is_reference(member), init.exprs()) => {
                let target = self.place(target);
                self.bind_reference(this, member, target.clone());
                self.load(&target)
            }
            _ => self.initialize(&ty, init, span),
        };
        self.store(&place, value, span);
    }

    fn bind_reference(&mut self, this: &Place<'a>, member: &Decl, target: Place<'a>) {
        if is_reference(member)
            && matches!(target, Place::Slot(..))
            && let Value::Record(object) = self.fetch(this)
        {
            self.classes.references.insert((object.thing, member.name), target);
        }
    }

    /// A data member, or the variable that it refers to.
    pub(super) fn data_member(&mut self, this: &Place<'a>, member: &Decl) -> Place<'a> {
        if !self.classes.references.is_empty()
            && is_reference(member)
            && let Value::Record(object) = self.quietly(|flow| flow.fetch(this))
            && let Some(target) = self.classes.references.get(&(object.thing, member.name))
        {
            return target.clone();
        }
        self.member(this.clone(), Key::Member(member.name))
    }

    /// `{.a = 1, .b = 2}`
    pub(super) fn designated(&mut self, ty: &Ty<'a>, list: &'a [Expr], span: Span) -> Value<'a> {
        let thing = self.thing(DESIGNATED, Role::Opaque, Vec::new(), span);
        let blank = self.typed(thing, &Ty::Unknown, span);
        let object = self.new_slot(blank, Ty::Unknown);
        for item in list {
            if let ExprKind::Designated(name, value) = &item.kind {
                let (value, place) = (self.value(value), self.member(object.clone(), Key::Member(*name)));
                let value = self.named(*name, value, item.span);
                self.store(&place, value, item.span);
            }
        }
        let given = self.load(&object);
        self.convert(given, ty, span)
    }

    /// The object that a designated list gives, once its class is known.
    pub(super) fn with_members(&mut self, class: &Rc<Class<'a>>, given: &[(Key, Value<'a>)], span: Span) -> Value<'a> {
        let made = self.made_by(class, |flow, this| {
            flow.fill_members(class, this, &mut VecDeque::new(), span);
            for (key, value) in given {
                let target = flow.member(this.clone(), *key);
                flow.store(&target, value.clone(), span);
            }
        });
        self.with_zeros(made, span)
    }
}

pub fn constructors(class: &Decl) -> impl Iterator<Item = &Decl> {
    class.members_named(Name::new(CONSTRUCTOR)).filter(|own| own.kind == DeclKind::Function && !own.traits.defaulted)
}

/// Whether a constructor or an assignment takes another object of its class.
pub fn copies(class: &Decl, function: &Decl) -> bool {
    let mut names_it = false;
    if let [only] = function.params()
        && matches!(only.ty, TypeExpr::Reference { .. })
    {
        only.ty.paths(&mut |path| names_it |= path.segments.last().is_some_and(|last| last.name == class.name));
    }
    names_it
}

fn is_aggregate(ty: &Ty<'_>) -> bool {
    match ty {
        Ty::Class(class) => constructors(class.decl).next().is_none(),
        _ => matches!(ty, Ty::Array(..)),
    }
}

pub fn is_reference(member: &Decl) -> bool {
    matches!(&member.head().detail, Detail::Variable(variable) if matches!(variable.ty, TypeExpr::Reference { .. }))
}

fn is_initializer_list(path: &Path) -> bool {
    path.segments.last().is_some_and(|last| last.name == "initializer_list")
}
