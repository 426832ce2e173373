//! Scopes, and what the names in them stand for.

mod class;
mod deduce;
mod layout;
mod lookup;
mod packs;
mod resolve;
pub mod types;

use std::rc::Rc;

use rustc_hash::FxHashMap;

pub(super) use deduce::{Deduction, specificity};
pub(super) use lookup::Want;
pub(super) use packs::leading_names;

use super::Evaluator;
use crate::ir::{Decl, DeclKind, Name, TemplateArg};
use crate::program::{Code, Outcome, Stop};
use types::{Arg, ClassId, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scope(usize);

/// A declaration with the scope that holds it.
#[derive(Clone, Copy)]
pub struct Found<'a> {
    pub decl: &'a Decl,
    pub scope: Scope,
}

#[derive(Clone)]
pub enum Entity<'a> {
    Type(Type),
    Constant(Rc<Code>, Type),
    Namespace(Name),
    /// All declarations of a class, alias or variable template.
    Template(Rc<[Found<'a>]>),
    Functions(Rc<[Found<'a>]>),
    /// A function or a template that is a template's argument, by its number.
    Chosen(u32),
    Field(ClassId, Found<'a>),
    /// A variable with static storage that is not an integer constant.
    Global(Found<'a>),
    /// A variable outside any frame, by its number.
    Static(u32, Type),
    /// A parameter pack.
    Pack(Rc<[Entity<'a>]>),
    Local {
        frame: u32,
        offset: u32,
        ty: Type,
    },
}

impl Entity<'_> {
    pub(super) fn is(&self, arg: Arg) -> bool {
        match (self, arg) {
            (Entity::Type(ty), Arg::Type(actual)) => *ty == actual,
            (Entity::Constant(code, _), Arg::Value(actual, _)) => code.constant() == Some(actual),
            (Entity::Chosen(number), Arg::Chosen(actual)) => *number == actual,
            _ => false,
        }
    }

    pub fn integer(value: i64, ty: Type) -> Self {
        Entity::from_arg(Arg::Value(value, ty))
    }

    pub fn as_integer(&self) -> Option<i64> {
        if let Entity::Constant(code, _) = self { code.constant() } else { None }
    }

    pub(super) fn from_arg(arg: Arg) -> Self {
        match arg {
            Arg::Type(ty) => Entity::Type(ty),
            Arg::Chosen(number) => Entity::Chosen(number),
            Arg::Value(value, ty) => Entity::Constant(Rc::new(Code::Constant(value)), ty),
        }
    }
}

/// One candidate for a name that is defined from outside the source. The first that is well-formed wins.
#[derive(Clone, Copy)]
pub struct Choice<'a> {
    pub when: Option<&'a TemplateArg>,
    pub value: &'a TemplateArg,
    pub scope: Scope,
}

#[derive(Clone)]
enum Binding<'a> {
    Known(Outcome<Entity<'a>>),
    Lazy(Rc<[Choice<'a>]>),
    /// Being worked out, and so invisible to its own definition.
    Pending,
}

enum ScopeKind<'a> {
    Namespace(Name),
    Class(ClassId),
    Block { names: Vec<(Name, Binding<'a>)>, using: Vec<Name>, is_kept: bool },
}

/// A declaration, the scope that holds it, and template arguments.
type Key = (usize, Scope, Vec<Arg>);

#[derive(Default)]
pub(super) struct Names<'a> {
    scopes: Vec<(Option<Scope>, ScopeKind<'a>)>,
    namespaces: FxHashMap<Name, Scope>,
    declared: FxHashMap<(Name, Name), Rc<[Found<'a>]>>,
    used_namespaces: FxHashMap<Name, Rc<[Name]>>,
    members: FxHashMap<usize, Rc<types::Members<'a>>>,
    /// `None` while the entity is being worked out.
    entities: FxHashMap<(usize, Scope), Option<Outcome<Entity<'a>>>>,
    instances: FxHashMap<Key, Outcome<Entity<'a>>>,
    /// The overloads of each function that is a template's argument, and its own template arguments.
    chosen: Vec<(Rc<[Found<'a>]>, Vec<Entity<'a>>)>,
}

impl<'a> Evaluator<'a> {
    fn add_scope(&mut self, parent: Option<Scope>, kind: ScopeKind<'a>) -> Scope {
        self.names.scopes.push((parent, kind));
        Scope(self.names.scopes.len() - 1)
    }

    pub fn namespace_scope(&mut self, name: Name) -> Scope {
        if let Some(&scope) = self.names.namespaces.get(&name) {
            return scope;
        }
        let parent = name.parent().map(|outer| self.namespace_scope(outer));
        let scope = self.add_scope(parent, ScopeKind::Namespace(name));
        self.names.namespaces.insert(name, scope);
        scope
    }

    pub fn block(&mut self, parent: Scope) -> Scope {
        self.add_scope(Some(parent), ScopeKind::Block { names: Vec::new(), using: Vec::new(), is_kept: false })
    }

    pub fn bind(&mut self, block: Scope, name: Name, entity: Outcome<Entity<'a>>) {
        self.set_binding(block, name, Binding::Known(entity));
    }

    /// Defines a name whose value is worked out when it is first used.
    pub fn bind_lazily(&mut self, block: Scope, name: Name, choices: Rc<[Choice<'a>]>) {
        self.set_binding(block, name, Binding::Lazy(choices));
    }

    fn set_binding(&mut self, block: Scope, name: Name, binding: Binding<'a>) {
        if let ScopeKind::Block { names, .. } = &mut self.names.scopes[block.0].1 {
            match names.iter_mut().find(|entry| entry.0 == name) {
                Some(entry) => entry.1 = binding,
                None => names.push((name, binding)),
            }
        }
    }

    /// Frees the names of a block in which nothing will be looked up again.
    pub(super) fn close_block(&mut self, block: Scope) {
        if let ScopeKind::Block { names, is_kept: false, .. } = &mut self.names.scopes[block.0].1 {
            *names = Vec::new();
        }
    }

    /// Keeps a block and those around it open, for a lambda that is called after they end.
    pub(super) fn keep_open(&mut self, mut block: Scope) {
        while let (Some(parent), ScopeKind::Block { is_kept, .. }) = &mut self.names.scopes[block.0] {
            (*is_kept, block) = (true, *parent);
        }
    }

    /// The names that a block binds.
    pub fn names_in(&self, block: Scope) -> Vec<Name> {
        let ScopeKind::Block { names, .. } = &self.names.scopes[block.0].1 else { return Vec::new() };
        names.iter().map(|entry| entry.0).collect()
    }

    pub fn use_namespace(&mut self, block: Scope, namespace: Name) {
        if let ScopeKind::Block { using, .. } = &mut self.names.scopes[block.0].1 {
            using.push(namespace);
        }
    }

    /// A function with its template arguments, as the argument of a template.
    pub(super) fn as_argument(&mut self, overloads: Rc<[Found<'a>]>, arguments: Vec<Entity<'a>>) -> Entity<'a> {
        let is_same_argument = |(known, new): (&Entity<'a>, &Entity<'a>)| match new {
            Entity::Type(ty) => known.is(Arg::Type(*ty)),
            Entity::Chosen(number) => known.is(Arg::Chosen(*number)),
            _ => new.as_integer().is_some_and(|value| known.as_integer() == Some(value)),
        };
        let ids = |overloads: &[Found<'a>]| Vec::from_iter(overloads.iter().map(|own| (own.decl.id(), own.scope)));
        let known = self.names.chosen.iter().position(|(theirs, known)| {
            ids(theirs) == ids(&overloads)
                && known.len() == arguments.len()
                && known.iter().zip(&arguments).all(is_same_argument)
        });
        let number = known.unwrap_or(self.names.chosen.len());
        self.names.chosen.extend(known.is_none().then_some((overloads, arguments)));
        Entity::Chosen(number as u32)
    }

    pub(super) fn chosen(&self, number: u32) -> (Rc<[Found<'a>]>, Vec<Entity<'a>>) {
        self.names.chosen[number as usize].clone()
    }

    fn is_function(&self, chosen: u32) -> bool {
        self.names.chosen[chosen as usize].0.iter().all(|found| found.decl.kind == DeclKind::Function)
    }

    /// The numbers of the functions that have been named as values so far.
    pub(super) fn chosen_functions(&self) -> Vec<u32> {
        (0..self.names.chosen.len() as u32).filter(|&number| self.is_function(number)).collect()
    }

    /// The number of the function that a constant points to.
    pub(super) fn pointed_function(&self, code: &Code, ty: Type) -> Option<u32> {
        let value = code.constant().filter(|_| self.kind(ty) == types::Kind::Function)?;
        u32::try_from(value.checked_sub(1)?).ok().filter(|&number| (number as usize) < self.names.chosen.len())
    }

    /// The class whose own scope this is.
    pub(super) fn scope_class(&self, scope: Scope) -> Option<ClassId> {
        if let ScopeKind::Class(class) = self.names.scopes[scope.0].1 { Some(class) } else { None }
    }

    pub(super) fn enclosing_namespace(&self, mut scope: Scope) -> Name {
        loop {
            match &self.names.scopes[scope.0] {
                (_, ScopeKind::Namespace(name)) => return *name,
                (Some(parent), _) => scope = *parent,
                (None, _) => return Name::new(""),
            }
        }
    }

    pub fn qualified_name(&self, found: Found<'_>) -> String {
        match self.scope_class(found.scope) {
            Some(outer) => format!("{}::{}", self.spell_class(outer), found.decl.name),
            None => self.enclosing_namespace(found.scope).join(found.decl.name).to_string(),
        }
    }
}

/// The first declaration that is not a specialization.
fn primary<'a>(template: &[Found<'a>]) -> Outcome<Found<'a>> {
    template.iter().copied().find(|found| !found.decl.traits.specialization).ok_or_else(|| {
        let name = template.first().map_or("", |found| found.decl.name.as_str());
        Stop::mismatch(false, format!("cannot find the primary template of `{name}`"))
    })
}
