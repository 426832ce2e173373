//! Classes: their members, their bases, their operators and their construction.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::meanings::Usage;
use super::names::functions;
use super::value::scope::{Entity, Scope};
use super::value::{Argument, Class, Function, Key, Overloads, Place, Record, Ty, UNSET, Value, data_members};
use super::{Flow, NodeId};
use crate::ir::{CONSTRUCTOR, CONVERSION, Decl, DeclKind, Detail, Expr, ExprKind, Initializer, Name};
use crate::program::Limit;
use crate::source::Span;
use crate::symbolic::{Form, IntType, Role};

/// How many elements of an array keep their initial values.
const MAX_ELEMENTS: usize = 64;

#[derive(Default)]
pub struct Classes<'a> {
    /// Each class's name with its arguments.
    pub spellings: Vec<String>,
    /// By declaration, name, enclosing class and arguments.
    pub entities: FxHashMap<(usize, Name, usize, String), Entity<'a>>,
    pub enumerators: FxHashMap<Name, NodeId>,
    pub measures: FxHashMap<usize, Option<(Form, i128)>>,
    bases: FxHashMap<usize, Rc<[Ty<'a>]>>,
    member_types: FxHashMap<(usize, Name), Option<Ty<'a>>>,
}

impl<'a> Flow<'a, '_> {
    pub(super) fn new_class(
        &mut self,
        decl: &'a Decl,
        scope: Rc<Scope<'a>>,
        arguments: Vec<Entity<'a>>,
    ) -> Rc<Class<'a>> {
        // The first number stands for no class.
        let id = self.classes.spellings.len().max(1);
        let outer = scope.class().map_or(String::new(), |class| self.classes.spellings[class.id].clone() + "::");
        let spelling = format!("{outer}{}{}", decl.name, self.spell_arguments(&arguments));
        self.classes
            .spellings
            .resize(id + 1, if spelling.len() > 200 { format!("{}<{id}...>", decl.name) } else { spelling });
        Rc::new(Class { id, decl, scope, arguments })
    }

    pub(super) fn bases(&mut self, class: &Rc<Class<'a>>) -> Rc<[Ty<'a>]> {
        if let Some(known) = self.classes.bases.get(&class.id) {
            return Rc::clone(known);
        }
        self.classes.bases.insert(class.id, Rc::new([]));
        let Detail::Class { bases, .. } = &class.decl.head().detail else { return Rc::new([]) };
        let resolved = bases.iter().map(|base| self.within(Rc::clone(&class.scope), |flow| flow.resolve(base)));
        let resolved: Rc<[Ty<'a>]> =
            resolved.filter(|parent| !matches!(parent, Ty::Class(base) if base.id == class.id)).collect();
        self.classes.bases.insert(class.id, Rc::clone(&resolved));
        resolved
    }

    /// The class, or the base of it, that declares a name.
    fn owner(&mut self, class: &Rc<Class<'a>>, name: Name) -> Option<Rc<Class<'a>>> {
        if class.decl.members_named(name).any(|member| member.kind != DeclKind::Using) {
            return Some(Rc::clone(class));
        }
        self.bases(class).iter().find_map(|base| match base {
            Ty::Class(base) => self.nested(None, |flow| flow.owner(base, name)),
            _ => None,
        })
    }

    pub(super) fn member_type(&mut self, class: &Rc<Class<'a>>, name: Name) -> Option<Ty<'a>> {
        if let Some(known) = self.classes.member_types.get(&(class.id, name)) {
            return known.clone();
        }
        let ty =
            self.owner(class, name).and_then(|owner| match &owner.decl.members_named(name).next()?.head().detail {
                Detail::Variable(variable) => {
                    Some(self.within(Scope::of_class(&owner, None), |flow| flow.resolve(&variable.ty)))
                }
                _ => None,
            });
        self.classes.member_types.insert((class.id, name), ty.clone());
        ty
    }

    pub(super) fn class_member(
        &mut self,
        class: &Rc<Class<'a>>,
        name: Name,
        arguments: Option<&[Entity<'a>]>,
        this: Option<&Place<'a>>,
    ) -> Option<Entity<'a>> {
        let owner = self.owner(class, name)?;
        let decls: Vec<&'a Decl> =
            owner.decl.members_named(name).filter(|member| member.kind != DeclKind::Using).collect();
        let scope = Scope::of_class(&owner, None);
        Some(match decls.first()? {
            decl if decl.kind == DeclKind::Function => {
                let mut all = decls.clone();
                if decls.iter().any(|member| !member.traits.defined) {
                    all.extend(
                        self.library
                            .declared(Name::new(&format!("{}::{name}", owner.decl.name)))
                            .iter()
                            .map(|(_, decl)| *decl),
                    );
                }
                let candidates = all.into_iter().map(|decl| Function { decl, scope: Rc::clone(&scope) });
                functions(name, candidates.collect(), arguments, this.cloned())
            }
            decl if decl.kind == DeclKind::Variable && !decl.traits.is_static => {
                Entity::Place(this.map(|this| self.member(this.clone(), Key::Member(name))).unwrap_or_default())
            }
            _ => self.declared_entity(name, &decls, &scope, arguments),
        })
    }

    pub(super) fn methods(
        &mut self,
        object: &Place<'a>,
        name: Name,
        arguments: Option<&[Entity<'a>]>,
    ) -> Option<Rc<Overloads<'a>>> {
        let Ty::Class(class) = self.type_at(object) else { return None };
        match self.class_member(&class, name, arguments, Some(object))? {
            Entity::Place(Place::Temporary(Value::Functions(found))) => Some(found),
            _ => None,
        }
    }

    /// The result of an operator, if a class among its operands defines it.
    pub(super) fn overloaded(&mut self, symbol: &str, args: &[Argument<'a>], span: Span) -> Option<Place<'a>> {
        let is_object = |flow: &mut Self, place: &Place<'a>| match place {
            Place::Temporary(value) => matches!(value, Value::Record(record) if matches!(record.ty, Ty::Class(_))),
            Place::Slot(slot, keys) if keys.is_empty() && !matches!(flow.slots[*slot].0, Value::Record(_)) => false,
            _ => {
                matches!(flow.type_at(place), Ty::Class(class) if !class.decl.span.is_in_pack() || symbol == "[]")
            }
        };
        if !args.iter().any(|(place, _)| is_object(self, place)) {
            return None;
        }
        let name = Name::new(&format!("operator{symbol}"));
        if let Some(found) = self.methods(&args[0].0, name, None) {
            return self.call_overloads(&found, &args[1..], span);
        }
        let takes_operand = |flow: &mut Self, decl: &Decl| {
            let words = decl.words();
            args.iter().any(|arg| flow.type_at(&arg.0).instance().is_some_and(|(class, _)| words.contains(&class)))
        };
        let declared = self.library.declared(name);
        let free = declared.iter().filter(|(_, decl)| takes_operand(self, decl));
        let candidates =
            free.map(|(namespace, decl)| Function { decl, scope: Scope::of_namespace(*namespace) }).collect();
        self.call_overloads(&Overloads { name, candidates, arguments: Vec::new(), this: None }, args, span)
    }

    /// What a class's conversion function gives.
    pub(super) fn converted_by_class(&mut self, value: &Value<'a>, span: Span) -> Option<Value<'a>> {
        let Value::Record(record) = value else { return None };
        let Ty::Class(class) = &record.ty else { return None };
        let object =
            self.owner(class, Name::new(CONVERSION)).map(|_| self.new_slot(value.clone(), record.ty.clone()))?;
        let found = self.methods(&object, Name::new(CONVERSION), None)?;
        self.call_overloads(&found, &[], span).map(|result| self.load(&result))
    }

    pub(super) fn construct(&mut self, ty: &Ty<'a>, args: Vec<Argument<'a>>, span: Span) -> Value<'a> {
        match (ty, args.as_slice()) {
            (Ty::Class(class), _) => self.nested(Value::Void, |flow| flow.construct_class(class, &args, span)),
            (Ty::Array(element, _), _) => {
                let field = |(index, (place, span)): (usize, &Argument<'a>)| {
                    let value = self.load(place);
                    (Key::At(self.trace.algebra.constant(index as i128)), self.convert(value, element, *span))
                };
                let fields = args.iter().take(MAX_ELEMENTS).enumerate().map(field).collect();
                if args.len() > MAX_ELEMENTS {
                    self.skip_past(Limit::Items, MAX_ELEMENTS);
                }
                self.record(ty, fields)
            }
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

    pub(super) fn record(&mut self, ty: &Ty<'a>, fields: Vec<(Key, Value<'a>)>) -> Value<'a> {
        let thing = self.thing(UNSET, Role::Opaque, Vec::new(), self.site);
        Value::Record(Rc::new(Record { thing, ty: ty.clone(), fields }))
    }

    fn construct_class(&mut self, class: &Rc<Class<'a>>, args: &[Argument<'a>], span: Span) -> Value<'a> {
        let ty = Ty::Class(Rc::clone(class));
        if let [(only, _)] = args
            && matches!(self.type_at(only), Ty::Class(other) if other.decl.name == class.decl.name)
        {
            return self.load(only);
        }
        let blank = self.record(&ty, Vec::new());
        let this = self.new_slot(blank, ty);
        self.initialize_object(class, &this, args, span);
        self.load(&this)
    }

    pub(super) fn initialize_object(
        &mut self,
        class: &Rc<Class<'a>>,
        this: &Place<'a>,
        args: &[Argument<'a>],
        span: Span,
    ) {
        for member in
            data_members(class.decl).filter(|member| member.words().iter().any(|word| *word == "=" || *word == "{"))
        {
            if let Detail::Variable(variable) = &member.head().detail {
                self.within(Scope::of_class(class, Some(this.clone())), |flow| {
                    flow.initialize_member(this, member.name, &variable.init, span)
                });
            }
        }
        let constructor = Name::new(CONSTRUCTOR);
        if class
            .decl
            .members_named(constructor)
            .any(|member| member.kind == DeclKind::Function && !member.traits.defaulted)
        {
            if let Some(Entity::Place(Place::Temporary(Value::Functions(found)))) =
                self.class_member(class, constructor, None, Some(this))
                && self.call_overloads(&found, args, span).is_none()
            {
                self.unknown_call(class.decl.name.as_str(), None, args, span);
            }
            return;
        }
        let members: Vec<&Decl> = data_members(class.decl).collect();
        for (member, (place, span)) in
            members.iter().zip(args).filter(|_| self.bases(class).is_empty()).collect::<Vec<_>>()
        {
            let (value, target) = (self.load(place), self.member(this.clone(), Key::Member(member.name)));
            let value = self.named(member.name, value, *span);
            self.store(&target, value, *span);
        }
    }

    pub(super) fn initialize_member(&mut self, this: &Place<'a>, name: Name, init: &'a Initializer, span: Span) {
        let place = self.member(this.clone(), Key::Member(name));
        let ty = self.type_at(&place);
        let value = match (init, &ty) {
            (Initializer::Parens(none) | Initializer::Braces(none), Ty::Unknown) if none.is_empty() => {
                Value::Int(self.constant(0, IntType::I32, span))
            }
            _ => self.initialize(&ty, init, span),
        };
        self.store(&place, value, span);
    }

    /// `{.a = 1, .b = 2}`
    pub(super) fn designated(&mut self, ty: &Ty<'a>, list: &'a [Expr], span: Span) -> Value<'a> {
        let blank =
            if matches!(ty, Ty::Class(_)) { self.construct(ty, Vec::new(), span) } else { self.record(ty, Vec::new()) };
        let object = self.new_slot(blank, ty.clone());
        for item in list {
            if let ExprKind::Designated(name, value) = &item.kind {
                let (value, place) = (self.value(value), self.member(object.clone(), Key::Member(*name)));
                let value = self.named(*name, value, item.span);
                self.store(&place, value, item.span);
            }
        }
        self.load(&object)
    }
}
