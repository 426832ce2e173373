//! Classes: their members, their bases and their operators.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::names::functions;
use super::value::scope::{Entity, Scope};
use super::value::{Argument, Class, Function, Overloads, Place, ThingId, Ty, Value};
use super::{Flow, NodeId};
use crate::ir::{CONVERSION, Decl, DeclKind, Detail, Expr, Name, TypeExpr};
use crate::source::Span;
use crate::symbolic::{Form, IntType};

#[derive(Default)]
pub struct Classes<'a> {
    /// Each class's name with its arguments.
    pub spellings: Vec<String>,
    /// By declaration, name, enclosing class and arguments.
    pub entities: FxHashMap<(usize, Name, usize, String), Entity<'a>>,
    pub enumerators: FxHashMap<Name, NodeId>,
    pub measures: FxHashMap<usize, Option<(Form, i128)>>,
    /// The variable that a member which is a reference is bound to, by its object.
    pub references: FxHashMap<(ThingId, Name), Place<'a>>,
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
                    let width = owner.decl.members_named(name).next()?.head().width.as_deref();
                    Some(self.within(Scope::of_class(&owner, None), |flow| flow.narrowed_type(&variable.ty, width)))
                }
                _ => None,
            });
        self.classes.member_types.insert((class.id, name), ty.clone());
        ty
    }

    /// A bit-field is an integer of its width.
    fn narrowed_type(&mut self, written: &'a TypeExpr, width: Option<&'a Expr>) -> Ty<'a> {
        let width = width.map(|width| self.quietly(|flow| flow.value(width)));
        match (self.resolve(written), width.and_then(|width| self.known(&width))) {
            (Ty::Int(int), Some(bits @ 2..32)) => Ty::Int(IntType { bits: bits as u8, ..int }),
            (ty, _) => ty,
        }
    }

    pub(super) fn class_member(
        &mut self,
        class: &Rc<Class<'a>>,
        name: Name,
        arguments: Option<&[Entity<'a>]>,
        this: Option<&Place<'a>>,
    ) -> Option<Entity<'a>> {
        let owner = self.owner(class, name)?;
        let mut decls: Vec<&'a Decl> =
            owner.decl.members_named(name).filter(|member| member.kind != DeclKind::Using).collect();
        if decls
            .iter()
            .any(|member| matches!(member.kind, DeclKind::Function | DeclKind::Class) && !member.traits.defined)
        {
            decls.extend(self.library.declared(owner.decl.name.join(name)).iter().map(|(_, decl)| *decl));
        }
        let scope = Scope::of_class(&owner, None);
        Some(match decls.first()? {
            decl if decl.kind == DeclKind::Function => {
                let candidates = decls.iter().map(|&decl| Function { decl, scope: Rc::clone(&scope) });
                functions(name, candidates.collect(), arguments, this.cloned())
            }
            decl if decl.kind == DeclKind::Variable && !decl.traits.is_static => {
                Entity::Place(this.map(|this| self.data_member(this, decl)).unwrap_or_default())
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
        let class = self.dispatching_class(class, name, object);
        match self.class_member(&class, name, arguments, Some(object))? {
            Entity::Place(Place::Temporary(Value::Functions(found))) => Some(found),
            _ => None,
        }
    }

    /// The class in which a name is looked up. For a virtual method, it is the one that the object was made as.
    pub(super) fn dispatching_class(&mut self, class: Rc<Class<'a>>, name: Name, object: &Place<'a>) -> Rc<Class<'a>> {
        if self.is_virtual(&class, name)
            && let Value::Record(record) = self.quietly(|flow| flow.fetch(object))
            && let Ty::Class(own) = &record.ty
            && self.derives(own, &class)
        {
            return Rc::clone(own);
        }
        class
    }

    fn is_virtual(&mut self, class: &Rc<Class<'a>>, name: Name) -> bool {
        class.decl.members.iter().any(|member| member.traits.is_virtual && member.name == name)
            || self.any_base(class, |flow, base| flow.is_virtual(base, name))
    }

    pub(super) fn derives(&mut self, class: &Rc<Class<'a>>, from: &Rc<Class<'a>>) -> bool {
        self.any_base(class, |flow, base| base.decl.id() == from.decl.id() || flow.derives(base, from))
    }

    fn any_base(&mut self, class: &Rc<Class<'a>>, mut test: impl FnMut(&mut Self, &Rc<Class<'a>>) -> bool) -> bool {
        self.bases(class)
            .iter()
            .any(|base| matches!(base, Ty::Class(base) if self.nested(false, |flow| test(flow, base))))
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
        let own = self.methods(&args[0].0, name, None);
        if let Some(found) = own.as_ref().filter(|found| found.candidates.iter().any(|own| !own.decl.traits.friend)) {
            return self.call_overloads(found, &args[1..], span);
        }
        let takes_operand = |flow: &mut Self, decl: &Decl| {
            let words = decl.words();
            args.iter().any(|arg| flow.type_at(&arg.0).instance().is_some_and(|(class, _)| words.contains(&class)))
        };
        let declared = self.library.declared(name);
        let free = declared.iter().filter(|(_, decl)| takes_operand(self, decl));
        let free = free.map(|(namespace, decl)| Function { decl, scope: Scope::of_namespace(*namespace) });
        let candidates = own.iter().flat_map(|friends| friends.candidates.iter().cloned()).chain(free).collect();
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
}
