//! Attributes of modules, classes and instances, and the methods that packs give to all other values.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::ModuleId;
use crate::host::Flow;
use crate::host::value::python::{Args, Binding, Callable, Class, Dialect, Object};
use crate::host::value::scope::Scope;
use crate::host::value::{Key, Place, Record, Ty, Value};
use crate::ir::{Decl, DeclKind, Detail, Expr, ExprKind, Name, TypeExpr};
use crate::program::Limit;
use crate::source::Span;
use crate::symbolic::Role;

const MAX_CLASSES: usize = 16;

/// Classes, nearest first.
type Classes<'a> = Rc<[Class<'a>]>;

/// What is worked out once. A class is told by its declaration and its scope, which the entry keeps alive.
#[derive(Default)]
pub struct Known<'a> {
    lineages: FxHashMap<(usize, usize), Classes<'a>>,
    /// The classes that stand for each kind of value.
    stand_ins: FxHashMap<&'static [&'static str], Classes<'a>>,
    /// The member that gives a name its value in a class.
    members: FxHashMap<(usize, Name), Option<&'a Decl>>,
    /// Each method with its decorators applied.
    methods: FxHashMap<(usize, usize), (Value<'a>, Rc<Scope<'a>>)>,
}

impl<'a> Flow<'a, '_> {
    pub(super) fn attribute(&mut self, whole: &Value<'a>, name: Name, span: Span) -> Value<'a> {
        self.distribute(whole, span, &mut |flow, whole| {
            let found = flow.find_attribute(whole, name, span);
            found.map(|value| flow.resolved(value)).unwrap_or_else(|| flow.missing_attribute(whole, name))
        })
    }

    pub(super) fn find_attribute(&mut self, whole: &Value<'a>, name: Name, span: Span) -> Option<Value<'a>> {
        let own = |record: &Record<'a>| {
            record.fields.iter().find(|(key, _)| *key == Key::Member(name)).map(|(_, value)| value.clone())
        };
        let classes = match (whole, whole.object()) {
            (_, Some(Object::Path(from, path))) => {
                let joined = self.python.joined.entry((*path, name));
                let joined = *joined.or_insert_with(|| Name::new(&format!("{path}.{name}")));
                return Some(self.import(*from, joined));
            }
            // `kernel.fn` is the kernel without its tuning.
            (_, Some(Object::Function(function))) if name == "fn" => {
                return Some(Callable { tunings: Vec::new(), ..function.clone() }.value());
            }
            (_, Some(Object::Instance(slot, _)))
                if let Value::Record(record) = &self.slots[*slot].0
                    && let Some(found) = own(record) =>
            {
                return Some(found);
            }
            (Value::Record(record), _) if let Some(found) = own(record) => return Some(found),
            (_, Some(Object::Class(class) | Object::Instance(_, Some(class)))) => self.lineage(class),
            (_, Some(Object::Super(class, _))) => self.lineage(class)[1..].into(),
            _ => self.pack_classes(whole),
        };
        let this = if let Some(Object::Super(_, this)) = whole.object() { this } else { whole };
        let (class, decl) = classes.iter().find_map(|class| {
            let has_value = |member: &&Decl| {
                member.kind != DeclKind::Variable
                    || matches!(&member.head().detail, Detail::Variable(variable) if !variable.init.exprs().is_empty())
            };
            let find = || class.decl.members.iter().filter(|member| member.name == name).find(has_value);
            Some((
                class.clone(),
                (*self.python.attributes.members.entry((class.decl.id(), name)).or_insert_with(find))?,
            ))
        })?;
        if let Some(number) = counted_member(class.decl, decl) {
            return Some(Value::Int(self.literal(number, span)));
        }
        let key = (decl.id(), Rc::as_ptr(&class.scope).addr());
        let value = self.python.attributes.methods.get(&key).map(|(method, _)| method.clone()).unwrap_or_else(|| {
            let value = self.outside_code(Rc::clone(&class.scope), |flow| flow.definition(decl));
            if decl.kind == DeclKind::Function && !self.is_spent() {
                self.python.attributes.methods.insert(key, (value.clone(), Rc::clone(&class.scope)));
            }
            value
        });
        Some(match value.callable() {
            Some(function) if decl.kind == DeclKind::Function => {
                self.bound(Callable { owner: Some(class), ..function.clone() }, this, span)
            }
            _ => value,
        })
    }

    fn bound(&mut self, mut function: Callable<'a>, this: &Value<'a>, span: Span) -> Value<'a> {
        function.this = match (function.binding, this.object()) {
            (Binding::Class, Some(Object::Instance(_, Some(class)))) => Some(Object::Class(class.clone()).value()),
            (Binding::Nothing, _) | (Binding::Instance | Binding::Property, Some(Object::Class(_))) => None,
            _ => Some(this.clone()),
        };
        if function.binding == Binding::Property && function.this.is_some() {
            return self.py_invoke(&function, Args::default(), span);
        }
        function.value()
    }

    fn missing_attribute(&mut self, whole: &Value<'a>, name: Name) -> Value<'a> {
        match (whole, whole.object()) {
            (Value::Record(record), _) => {
                let part = self.field(whole, Key::Member(name));
                if let (Value::Record(part), Some(_)) = (&part, self.things[record.thing].tensor) {
                    self.things[part.thing].parts = [whole.clone()].into();
                }
                part
            }
            (_, Some(Object::Instance(slot, _))) => self.fetch(&Place::Slot(*slot, vec![Key::Member(name)])),
            _ => self.unknown(name.as_str(), std::slice::from_ref(whole)),
        }
    }

    /// A class and its bases, nearest first.
    pub(super) fn lineage(&mut self, class: &Class<'a>) -> Classes<'a> {
        let key = (class.decl.id(), Rc::as_ptr(&class.scope).addr());
        if let Some(known) = self.python.attributes.lineages.get(&key) {
            return Rc::clone(known);
        }
        let (mut found, mut pending) = (Vec::new(), vec![class.clone()]);
        while let Some(class) = pending.pop() {
            if found.len() == MAX_CLASSES {
                self.skip_past(Limit::Bases, MAX_CLASSES);
                break;
            }
            let bases =
                if let Detail::Class { bases, .. } = &class.decl.head().detail { bases.as_slice() } else { &[] };
            for base in bases.iter().rev() {
                if let TypeExpr::Decltype(base) = base
                    && let Some(Object::Class(base)) =
                        self.outside_code(Rc::clone(&class.scope), |flow| flow.py_value(base)).object()
                {
                    pending.push(base.clone());
                }
            }
            found.push(class);
        }
        let found: Classes<'a> = found.into();
        if !self.is_spent() {
            self.python.attributes.lineages.insert(key, Rc::clone(&found));
        }
        found
    }

    /// The classes in the packs' `(methods)` module that stand for a kind of value. A later pack comes first.
    fn pack_classes(&mut self, value: &Value<'a>) -> Classes<'a> {
        let kinds: &'static [&'static str] = match (value, value.object(), self.python.dialect) {
            (Value::List(_), ..) => &["List"],
            (_, Some(Object::Dict(_)), _) => &["Dict"],
            (_, Some(Object::Type(..)), _) => &["Type"],
            (_, Some(Object::Function(_) | Object::Pending(..)), _) => &["Kernel"],
            (_, Some(Object::Text(_)), _) => &["Text"],
            (Value::Cute(_), ..) => &["View"],
            (Value::Python(_), ..) => &[],
            (_, _, Dialect::Triton) => &["Block"],
            (Value::Record(record), ..) if self.things[record.thing].list_of.is_some() => &["List"],
            (Value::Record(_), _, Dialect::Host) => &["Tensor", "Unknown"],
            (Value::Record(_), ..) => &["View", "Unknown"],
            _ => &["Number"],
        };
        if let Some(known) = self.python.attributes.stand_ins.get(kinds) {
            return Rc::clone(known);
        }
        let module = ModuleId::Pack(Name::new("(methods)"));
        let scope = self.module_scope(module);
        let decls = kinds.iter().flat_map(|kind| self.declared_in(module, Name::new(kind)).into_iter().rev());
        let classes = decls.map(|decl| Class { decl, scope: Rc::clone(&scope) }).collect();
        Rc::clone(self.python.attributes.stand_ins.entry(kinds).or_insert(classes))
    }

    /// An object whose attributes are those of a thing until they are assigned.
    pub(super) fn instance(&mut self, class: Option<Class<'a>>, name: &'static str, role: Role) -> Value<'a> {
        let thing = self.thing(name, role, Vec::new(), self.site);
        let attributes = self.typed(thing, &Ty::Unknown, self.site);
        self.new_slot(attributes, Ty::Unknown);
        Object::Instance(self.slots.len() - 1, class).value()
    }

    pub(super) fn set_attribute(&mut self, whole: &Value<'a>, name: Name, value: Value<'a>, span: Span) {
        if let Some(Object::Instance(slot, _)) = whole.object() {
            self.store(&Place::Slot(*slot, vec![Key::Member(name)]), value, span);
        }
    }

    pub(super) fn construct_instance(&mut self, class: &Class<'a>, args: Args<'a>, span: Span) -> Value<'a> {
        let instance = self.instance(Some(class.clone()), class.decl.name.as_str(), Role::Opaque);
        if let Some(maker) = self.find_attribute(&instance, Name::new("__new__"), span)
            && maker.callable().and_then(|maker| maker.code.decl()).is_some_and(|maker| maker.span.is_in_pack())
        {
            return self.py_call(&maker, args, span);
        } else if let Some(initializer) = self.find_attribute(&instance, Name::new("__init__"), span) {
            self.py_call(&initializer, args, span);
            return instance;
        }
        // A data class takes its fields in order.
        for (name, (value, _)) in self.field_names(class).into_iter().zip(args.positional).chain(args.keywords) {
            self.set_attribute(&instance, name, value, span);
        }
        if let Some(finisher) = self.find_attribute(&instance, Name::new("__post_init__"), span) {
            self.py_call(&finisher, Args::default(), span);
        }
        instance
    }

    /// Those of a data class, with those of its bases first.
    pub(super) fn field_names(&mut self, class: &Class<'a>) -> Vec<Name> {
        let mut names = Vec::new();
        for member in self.lineage(class).iter().rev().flat_map(|class| &class.decl.members) {
            names.extend((member.kind == DeclKind::Variable && !names.contains(&member.name)).then_some(member.name));
        }
        names
    }
}

/// The value of an enumeration's member, if it and all before it are `auto()`.
fn counted_member(class: &Decl, member: &Decl) -> Option<i128> {
    let is_counted = |own: &Decl| {
        matches!(&own.head().detail, Detail::Variable(variable)
            if matches!(variable.init.exprs(), [Expr { kind: ExprKind::Call { callee, .. }, .. }] if callee.last_name().is_some_and(|name| name == "auto")))
    };
    (member.kind == DeclKind::Variable).then_some(())?;
    let counted = class.members.iter().filter(|own| own.kind == DeclKind::Variable).take_while(|own| is_counted(own));
    (1..).zip(counted).find(|(_, own)| own.id() == member.id()).map(|(number, _)| number)
}
