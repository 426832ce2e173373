//! Name lookup. A name that nothing declares is no error: it stands for itself.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::meanings::Usage;
use super::things::Origin;
use super::value::scope::{Entity, Scope};
use super::value::{Class, Function, Named, Overloads, Place, Ty, Value};
use super::{Declared, Flow};
use crate::ir::{Decl, DeclKind, Detail, Initializer, LOCAL_TYPE, Name, Path, Segment, TemplateArg};
use crate::source::{FileId, Span};
use crate::symbolic::{IntType, Role};

/// What names have been found to mean outside all functions and classes.
#[derive(Default)]
pub struct Globals<'a> {
    found: FxHashMap<Use, Chosen<'a>>,
    /// The type that stands for a name which nothing declares, by its qualifier.
    undeclared: FxHashMap<(Name, Option<Name>), Ty<'a>>,
    qualified: FxHashMap<(Name, Name), Name>,
}

/// A name, its qualifier, the namespace around it, whether it ends its path, and its file.
type Use = (Name, Option<Name>, Name, bool, FileId);

/// The declarations that were in reach, since more may come, and the choice among them.
type Chosen<'a> = (Rc<[Declared<'a>]>, Option<Rc<Global<'a>>>);

enum Global<'a> {
    Functions(Rc<Overloads<'a>>),
    Other(Vec<&'a Decl>, Rc<Scope<'a>>),
}

impl<'a> Flow<'a, '_> {
    /// A local name or a template parameter.
    pub(super) fn local(&self, name: Name) -> Option<Entity<'a>> {
        self.scope.chain().find_map(|scope| scope.own(name))
    }

    pub(super) fn lookup(&mut self, path: &'a Path) -> Entity<'a> {
        self.nested(Entity::Type(Ty::Unknown), |flow| flow.lookup_path(path))
    }

    fn lookup_path(&mut self, path: &'a Path) -> Entity<'a> {
        let mut qualifier = path.global.then(|| Name::new(""));
        let mut found: Option<Entity<'a>> = None;
        for (index, Segment { name, args }) in path.segments.iter().enumerate() {
            let is_last = index + 1 == path.segments.len();
            let arguments = args.as_ref().map(|arguments| self.template_arguments(arguments));
            let arguments = arguments.as_deref();
            found = match found {
                Some(Entity::Type(ty)) => Some(self.nested_name(&ty, *name, arguments)),
                Some(_) => return Entity::Type(Ty::Unknown),
                None => match self.in_scopes((*name, path.span.file), arguments, qualifier, is_last) {
                    None if !is_last
                        && qualifier.is_none()
                        && let Some(target) = self.aliased_namespace(*name) =>
                    {
                        qualifier = Some(target);
                        None
                    }
                    None if !is_last && args.is_none() => {
                        let join = |outer: Name| {
                            *self.globals.qualified.entry((outer, *name)).or_insert_with(|| outer.join(*name))
                        };
                        qualifier = Some(qualifier.map_or(*name, join));
                        None
                    }
                    None => Some(self.undeclared(*name, qualifier, arguments.unwrap_or(&[]))),
                    known => known,
                },
            };
        }
        found.unwrap_or(Entity::Type(Ty::Unknown))
    }

    fn aliased_namespace(&self, name: Name) -> Option<Name> {
        let declared = self.library.declared(name);
        let aliases = declared.iter().map(|(_, decl)| match &decl.head().detail {
            Detail::Using(path) => Some(Name::new(&path.spelling())),
            _ => None,
        });
        declared.first().filter(|(_, first)| first.kind == DeclKind::Using)?;
        aliases.reduce(|one, other| one.filter(|_| one == other))?
    }

    fn in_scopes(
        &mut self,
        (name, file): (Name, FileId),
        arguments: Option<&[Entity<'a>]>,
        qualifier: Option<Name>,
        is_last: bool,
    ) -> Option<Entity<'a>> {
        let scope = Rc::clone(&self.scope);
        for scope in scope.chain().filter(|_| qualifier.is_none()) {
            if let Some(entity) = scope.own(name) {
                return Some(match (entity, arguments) {
                    (Entity::Type(Ty::Named(template)), Some(arguments)) => {
                        self.undeclared(template.name, None, arguments)
                    }
                    (Entity::Type(Ty::Class(template)), Some(arguments)) if template.is_bare() => {
                        Entity::Type(self.instance_of(&template, arguments))
                    }
                    (entity, _) => entity,
                });
            } else if let Some(class) = &scope.class {
                if class.decl.name == name && arguments.is_none() {
                    return Some(Entity::Type(Ty::Class(Rc::clone(class))));
                }
                let own = scope.this.as_ref().map(|this| self.dispatching_class(Rc::clone(class), name, this));
                if let Some(entity) =
                    self.class_member(own.as_ref().unwrap_or(class), name, arguments, scope.this.as_ref())
                {
                    return Some(entity);
                }
            }
        }
        let (all, key) = (self.library.declared(name), (name, qualifier, self.scope.namespace, is_last, file));
        let global = match self.globals.found.get(&key).filter(|(earlier, _)| Rc::ptr_eq(earlier, &all)) {
            Some(known) => known.1.clone(),
            None => {
                // What a source file defines itself hides what other source files do.
                let is_defined = |(_, decl): &Declared<'a>| decl.traits.defined || decl.kind == DeclKind::Variable;
                let has_own = all.iter().any(|declared| declared.1.span.file == file && is_defined(declared));
                let is_seen = |(_, decl): &Declared<'a>| {
                    !has_own
                        || decl.span.file == file
                        || !self.library.is_source(decl.span.file)
                        || !self.library.is_source(file)
                };
                let seen = Vec::from_iter(all.iter().copied().filter(is_seen));
                let global = self.nearest(name, &seen, qualifier.map(Name::as_str), is_last).map(Rc::new);
                self.globals.found.insert(key, (all, global.clone()));
                global
            }
        };
        Some(match &*global? {
            Global::Functions(found) if arguments.is_none() => {
                Entity::Place(Place::Temporary(Value::Functions(Rc::clone(found))))
            }
            Global::Functions(found) => functions(name, found.candidates.clone(), arguments, None),
            Global::Other(decls, scope) => self.declared_entity(name, decls, scope, arguments),
        })
    }

    /// Chooses among the declarations of a name.
    fn nearest(&self, name: Name, all: &[Declared<'a>], qualifier: Option<&str>, is_last: bool) -> Option<Global<'a>> {
        let wanted = |(_, decl): &&Declared<'a>| match decl.kind {
            DeclKind::Class | DeclKind::Alias | DeclKind::Enum => true,
            DeclKind::Function | DeclKind::Variable => is_last,
            _ => false,
        };
        let imported = self.imported_from(all).filter(|_| qualifier.is_none());
        // A type that is imported by name hides the types of that name in other libraries, even if it is not in reach.
        let wanted = |declared: &&Declared<'a>| {
            let is_hidden = |from: &String| {
                matches!(declared.1.kind, DeclKind::Class | DeclKind::Alias)
                    && !encloses(declared.0.as_str(), self.scope.namespace.as_str())
                    && distance("", Some(from), declared.0.as_str()).is_none()
            };
            wanted(declared) && !imported.as_ref().is_some_and(is_hidden)
        };
        let distance = |(home, _): &Declared<'a>| distance(self.scope.namespace.as_str(), qualifier, home.as_str());
        let nearest = all.iter().filter(wanted).filter_map(distance).min()?;
        let near: Vec<Declared<'a>> =
            all.iter().filter(wanted).filter(|declared| distance(declared) == Some(nearest)).copied().collect();
        let decls: Vec<&'a Decl> = near
            .iter()
            .filter(|(home, decl)| *home == near[0].0 || decl.kind == DeclKind::Function)
            .map(|(_, decl)| *decl)
            .collect();
        if near[0].1.kind == DeclKind::Function {
            let candidates = near.iter().map(|(home, decl)| Function { decl, scope: Scope::of_namespace(*home) });
            let candidates = candidates.filter(|candidate| candidate.decl.kind == DeclKind::Function).collect();
            return Some(Global::Functions(Rc::new(Overloads { name, candidates, arguments: Vec::new(), this: None })));
        }
        Some(Global::Other(decls, Scope::of_namespace(near[0].0)))
    }

    /// The namespace that a using-declaration around this place names, if one is among the declarations of a name.
    fn imported_from(&self, all: &[Declared<'a>]) -> Option<String> {
        let applies = |(home, decl): &&Declared<'a>| {
            decl.kind == DeclKind::Using && encloses(home.as_str(), self.scope.namespace.as_str())
        };
        let Detail::Using(path) = &all.iter().find(applies)?.1.head().detail else { return None };
        let (_, home) = path.segments.split_last()?;
        (!home.is_empty()).then(|| Vec::from_iter(home.iter().map(|segment| segment.name.as_str())).join("::"))
    }

    pub(super) fn undeclared(&mut self, name: Name, qualifier: Option<Name>, arguments: &[Entity<'a>]) -> Entity<'a> {
        if let Some(known) = self.globals.undeclared.get(&(name, qualifier)).filter(|_| arguments.is_empty()) {
            return Entity::Type(known.clone());
        }
        let spelling = qualifier
            .filter(|qualifier| *qualifier != "")
            .map_or(name.to_string(), |qualifier| format!("{qualifier}::{name}"));
        let ty = self.named_type(name, spelling, arguments, Role::Unresolved);
        if arguments.is_empty() {
            self.globals.undeclared.insert((name, qualifier), ty.clone());
        }
        Entity::Type(ty)
    }

    pub(super) fn named_type(&mut self, name: Name, spelling: String, arguments: &[Entity<'a>], role: Role) -> Ty<'a> {
        let mut spelling = spelling + &self.spell_arguments(arguments);
        if spelling.len() > 400 {
            // Deep templates double their names at every level.
            let number =
                self.remembered(Origin::Spelled(spelling), |flow| flow.thing("", role, Vec::new(), flow.site)).number();
            spelling = format!("{name}<{number}...>");
        }
        Ty::Named(Rc::new(Named { name, spelling, arguments: arguments.to_vec(), role, is_missing: false }))
    }

    /// `ty::name`
    pub(super) fn nested_name(&mut self, ty: &Ty<'a>, name: Name, arguments: Option<&[Entity<'a>]>) -> Entity<'a> {
        let found = match ty {
            Ty::Class(class) => self.class_member(class, name, arguments, self.scope.this().as_ref()),
            Ty::Int(_) => {
                self.classes.enumerators.get(&name).map(|&node| Entity::Place(Place::Temporary(Value::Int(node))))
            }
            Ty::Of(value) if name == "value" => Some(Entity::Place(Place::Temporary((**value).clone()))),
            Ty::Named(_) if name == "value" => {
                self.static_value(ty, self.site).map(|value| Entity::Place(Place::Temporary(value)))
            }
            _ => None,
        };
        found.unwrap_or_else(|| {
            let role = match ty {
                Ty::Named(named) => named.role,
                Ty::Unknown => Role::Opaque,
                _ => Role::Constant,
            };
            let spelling = format!("{}::{name}", self.spell_type(ty));
            if matches!(ty, Ty::Class(class) if self.is_whole(class)) {
                return Entity::Type(Ty::Named(Rc::new(Named {
                    name,
                    spelling,
                    arguments: Vec::new(),
                    role,
                    is_missing: true,
                })));
            }
            Entity::Type(self.named_type(name, spelling, arguments.unwrap_or(&[]), role))
        })
    }

    /// Whether all of a class's members are known. A pack's class that has any may lack others.
    fn is_whole(&mut self, class: &Rc<Class<'a>>) -> bool {
        let members = &class.decl.members;
        members.iter().all(|member| !matches!(member.kind, DeclKind::Broken | DeclKind::Using))
            && (members.is_empty() || !class.decl.span.is_in_pack())
            && self.bases(class).is_empty()
    }

    /// Declares the class or the enumeration that a statement defines, if any.
    pub(super) fn bind_local_type(&mut self, statement: Span) {
        let Some(&(function, _)) = self.stack.last() else { return };
        for decl in function.members.iter().filter(|decl| statement.contains(decl.name_span)) {
            for name in decl.visible_names() {
                let entity = match decl.kind {
                    DeclKind::Class => {
                        Entity::Type(Ty::Class(self.new_class(decl, Rc::clone(&self.scope), Vec::new())))
                    }
                    _ => self.define(name, decl),
                };
                if name == decl.name {
                    self.scope.bind(Name::new(LOCAL_TYPE), entity.clone());
                }
                self.scope.bind(name, entity);
            }
        }
    }

    /// What the declarations of one name in one scope mean. They are no functions and no data members.
    pub(super) fn declared_entity(
        &mut self,
        name: Name,
        decls: &[&'a Decl],
        scope: &Rc<Scope<'a>>,
        arguments: Option<&[Entity<'a>]>,
    ) -> Entity<'a> {
        let Some(&decl) = decls.iter().find(|decl| decl.kind == DeclKind::Class).or(decls.first()) else {
            return Entity::Type(Ty::Unknown);
        };
        if decl.kind == DeclKind::Class {
            return Entity::Type(self.instantiate(decls, scope, arguments));
        } else if let Some(missing) = arguments.into_iter().flatten().find(|argument| argument.is_missing()) {
            return missing.clone();
        }
        let key = (
            decl.id(),
            name,
            scope.class().map_or(0, |class| class.id),
            self.spell_arguments(arguments.unwrap_or(&[])),
        );
        if let Some(known) = self.classes.entities.get(&key) {
            return self.as_seen_here(known.clone());
        }
        // A definition that refers to itself finds this.
        self.classes.entities.insert(key.clone(), Entity::Type(Ty::Unknown));
        let (params, given) = (&decl.head().template, arguments.unwrap_or(&[]));
        let (general, complete) = self.with_deduced(scope, params, super::templates::given(params, given));
        let entity = match self.specialization(decls.iter().copied(), scope, &complete) {
            (None, true) => self.undeclared(name, None, given),
            (special, _) => {
                let (decl, scope) = special.unwrap_or((decl, general));
                self.within(scope, |flow| flow.quietly(|inner| inner.define(name, decl)))
            }
        };
        let is_shared = matches!(&decl.head().detail, Detail::Variable(variable) if variable.storage.is_shared());
        if self.is_spent() || is_shared {
            self.classes.entities.remove(&key);
        } else {
            self.classes.entities.insert(key, entity.clone());
        }
        entity
    }

    fn define(&mut self, name: Name, decl: &'a Decl) -> Entity<'a> {
        match &decl.head().detail {
            Detail::Alias(ty) => Entity::Type(self.resolve(ty)),
            Detail::Using(path) => self.lookup(path),
            Detail::Enum(base) => {
                let scope = Scope::inside(&self.scope);
                let mut next = self.constant(0, IntType::I32, decl.span);
                for item in &decl.members {
                    if let Detail::Enumerator(Some(given)) = &item.head().detail {
                        let value = self.within(Rc::clone(&scope), |flow| flow.value(given));
                        next = self.number(&value, item.span);
                    }
                    scope.bind(item.name, Entity::Place(Place::Temporary(Value::Int(next))));
                    self.classes.enumerators.insert(item.name, next);
                    let one = self.constant(1, IntType::I32, item.span);
                    next = self.operate(crate::ir::BinaryOp::Add, next, one, item.span);
                }
                let base = base.as_ref().map(|base| self.resolve(base)).filter(|base| matches!(base, Ty::Int(_)));
                scope
                    .own(name)
                    .filter(|_| decl.name != name)
                    .unwrap_or(Entity::Type(base.unwrap_or(Ty::Int(IntType::I32))))
            }
            Detail::Variable(variable) => {
                let ty = self.variable_type(variable);
                if variable.storage.is_shared() {
                    return Entity::Place(self.shared_variable(variable, ty));
                }
                let value = if decl.traits.is_const && !matches!(variable.init, Initializer::Default) {
                    self.initialize(&ty, &variable.init, variable.span)
                } else {
                    self.parameter(name.as_str(), &ty, variable.span)
                };
                let value = self.named(name, value, variable.span);
                Entity::Place(if matches!(ty, Ty::Array(..)) {
                    self.new_slot(value, ty)
                } else if decl.traits.is_const {
                    Place::Temporary(value)
                } else {
                    self.global_variable(value, ty)
                })
            }
            _ => self.undeclared(name, None, &[]),
        }
    }

    pub(super) fn as_place(&mut self, entity: Entity<'a>, span: Span) -> Place<'a> {
        match entity {
            // The place of a reference or a shared variable is where it is used.
            Entity::Place(Place::Memory(pointer, keys, _)) => Place::Memory(pointer, keys, self.here(span)),
            Entity::Place(place) | Entity::Argument(place, _) => place,
            Entity::Type(Ty::Named(named)) => {
                if named.role == Role::Unresolved
                    && let Some(place) = self.by_pack(Usage::Value(named.name), None, &named.arguments, &[], span)
                {
                    return place;
                }
                let thing = self.remembered(Origin::Spelled(named.spelling.clone()), |flow| {
                    flow.thing(named.spelling.clone(), named.role, Vec::new(), span)
                });
                Place::Temporary(self.typed(thing, &Ty::Unknown, span))
            }
            Entity::Type(Ty::Of(value)) => Place::Temporary((*value).clone()),
            Entity::Type(_) | Entity::Pack(_) => Place::default(),
        }
    }

    pub(super) fn template_arguments(&mut self, list: &'a [TemplateArg]) -> Vec<Entity<'a>> {
        let mut arguments = Vec::new();
        for argument in list {
            let spread = match argument {
                TemplateArg::Expr(crate::ir::Expr { kind: crate::ir::ExprKind::Expand(pattern), .. }) => {
                    match &pattern.kind {
                        crate::ir::ExprKind::Name(path) => self.lookup(path),
                        _ => Entity::Type(Ty::Unknown),
                    }
                }
                _ => self.template_argument(argument),
            };
            match spread {
                Entity::Pack(items) => arguments.extend(items.iter().cloned()),
                one => arguments.push(one),
            }
        }
        arguments
    }

    pub(super) fn template_argument(&mut self, argument: &'a TemplateArg) -> Entity<'a> {
        let entity = match (argument.path(), argument) {
            (Some(path), _) => self.lookup(path),
            (_, TemplateArg::Type(ty)) => Entity::Type(self.resolve(ty)),
            (_, TemplateArg::Expr(expr)) => Entity::Place(Place::Temporary(self.quietly(|flow| flow.value(expr)))),
        };
        match entity {
            Entity::Place(place) | Entity::Argument(place, _) => Entity::Place(Place::Temporary(self.load(&place))),
            other => other,
        }
    }
}

pub fn functions<'a>(
    name: Name,
    candidates: Vec<Function<'a>>,
    arguments: Option<&[Entity<'a>]>,
    this: Option<Place<'a>>,
) -> Entity<'a> {
    let overloads = Overloads { name, candidates, arguments: arguments.unwrap_or(&[]).to_vec(), this };
    Entity::Place(Place::Temporary(Value::Functions(Rc::new(overloads))))
}

/// How far a declaration in `home` is from a use in `from`. Using-directives and aliases are not followed, so any
/// namespace that the qualifier does not rule out will do, after the enclosing ones.
fn distance(from: &str, qualifier: Option<&str>, home: &str) -> Option<usize> {
    let last = qualifier.map_or("", |qualifier| qualifier.rsplit("::").next().unwrap_or(qualifier));
    let outer = match qualifier {
        None => home,
        Some("") => return home.is_empty().then_some(0),
        Some(qualifier) => match home.strip_suffix(qualifier).filter(|outer| outer.is_empty() || outer.ends_with("::"))
        {
            Some(outer) => outer.trim_end_matches(':'),
            // An alias is short, and a macro that opens a namespace may be missing.
            None => {
                return (home.split("::").any(|segment| segment == last)
                    || last.len() <= 2
                    || last.contains("NS")
                    || last.contains("NAMESPACE"))
                .then_some(2000);
            }
        },
    };
    let shared = from.split("::").zip(outer.split("::")).take_while(|(a, b)| a == b).count();
    Some(if encloses(outer, from) { from.len() - outer.len() } else { 1000 - shared })
}

fn encloses(outer: &str, inner: &str) -> bool {
    outer.is_empty() || inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
}
