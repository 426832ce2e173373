//! The names that blocks, calls and classes bind.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Class, Place, Ty};
use crate::ir::Name;
use crate::source::Span;

#[derive(Clone)]
pub enum Entity<'a> {
    Place(Place<'a>),
    /// An argument that is passed on as it is, and keeps the place where it was first written.
    Argument(Place<'a>, Span),
    Type(Ty<'a>),
    Pack(Rc<[Entity<'a>]>),
}

impl Entity<'_> {
    pub fn is_missing(&self) -> bool {
        matches!(self, Entity::Type(ty) if ty.is_missing())
    }
}

pub struct Scope<'a> {
    parent: Option<Rc<Scope<'a>>>,
    bound: RefCell<Bound<'a>>,
    /// The variables that a Python function has from its start, and the slot of the first.
    frame: OnceCell<(Rc<Frame>, usize)>,
    pub class: Option<Rc<Class<'a>>>,
    pub this: Option<Place<'a>>,
    pub namespace: Name,
}

#[derive(Default)]
struct Bound<'a> {
    /// A bit for each name, so that most lookups pass a scope by at once.
    bits: u128,
    names: Vec<Name>,
    entities: Vec<Entity<'a>>,
}

/// The place of each variable of a function among its slots.
pub struct Frame {
    bits: u128,
    places: FxHashMap<Name, usize>,
    pub length: usize,
}

impl Frame {
    pub fn new(names: &[Name]) -> Frame {
        let bits = names.iter().fold(0, |all, name| all | name.bit());
        Frame { bits, places: names.iter().copied().zip(0..).collect(), length: names.len() }
    }
}

impl<'a> Scope<'a> {
    fn new(parent: Option<&Rc<Scope<'a>>>, namespace: Name) -> Scope<'a> {
        let (bound, frame) = Default::default();
        Scope { parent: parent.cloned(), bound, frame, class: None, this: None, namespace }
    }

    pub fn of_namespace(namespace: Name) -> Rc<Scope<'a>> {
        Rc::new(Scope::new(None, namespace))
    }

    pub fn inside(parent: &Rc<Scope<'a>>) -> Rc<Scope<'a>> {
        Rc::new(Scope::new(Some(parent), parent.namespace))
    }

    pub fn of_class(class: &Rc<Class<'a>>, this: Option<Place<'a>>) -> Rc<Scope<'a>> {
        Rc::new(Scope { class: Some(Rc::clone(class)), this, ..Scope::new(Some(&class.scope), class.scope.namespace) })
    }

    pub fn bind(&self, name: Name, entity: Entity<'a>) {
        let bound = &mut *self.bound.borrow_mut();
        bound.bits |= name.bit();
        bound.names.push(name);
        bound.entities.push(entity);
    }

    pub fn bind_frame(&self, frame: Rc<Frame>, first_slot: usize) {
        self.frame.get_or_init(|| (frame, first_slot));
    }

    /// The slots of its frame.
    pub fn slots(&self) -> Option<std::ops::Range<usize>> {
        self.frame.get().map(|(frame, first)| *first..first + frame.length)
    }

    pub fn is_outermost(&self) -> bool {
        self.parent.is_none()
    }

    pub fn chain(&self) -> impl Iterator<Item = &Scope<'a>> {
        std::iter::successors(Some(self), |scope| scope.parent.as_deref())
    }

    pub fn this(&self) -> Option<Place<'a>> {
        self.chain().find_map(|scope| scope.this.clone())
    }

    pub fn class(&self) -> Option<&Rc<Class<'a>>> {
        self.chain().find_map(|scope| scope.class.as_ref())
    }

    #[inline]
    pub fn own(&self, name: Name) -> Option<Entity<'a>> {
        let framed = || Some(Entity::Place(Place::Slot(self.framed(name)?, Vec::new())));
        self.with_bound(name, Entity::clone).or_else(framed)
    }

    /// The types that it and the scopes around it name, innermost first.
    pub fn types(&self) -> Vec<(Name, Ty<'a>)> {
        let mut types = Vec::new();
        for bound in self.chain().map(|scope| scope.bound.borrow()) {
            for (&name, entity) in bound.names.iter().zip(&bound.entities).rev() {
                types.extend(if let Entity::Type(ty) = entity { Some((name, ty.clone())) } else { None });
            }
        }
        types
    }

    /// The slot of the nearest thing of a name, if that is a variable.
    pub fn slot(&self, name: Name) -> Option<usize> {
        let slot =
            |entity: &Entity<'a>| if let Entity::Place(Place::Slot(slot, _)) = entity { Some(*slot) } else { None };
        self.chain().find_map(|scope| scope.with_bound(name, slot).or_else(|| scope.framed(name).map(Some)))?
    }

    #[inline]
    fn with_bound<T>(&self, name: Name, read: impl FnOnce(&Entity<'a>) -> T) -> Option<T> {
        let bound = Some(self.bound.borrow()).filter(|bound| bound.bits & name.bit() != 0)?;
        Some(read(&bound.entities[bound.names.iter().rposition(|&known| known == name)?]))
    }

    #[inline]
    fn framed(&self, name: Name) -> Option<usize> {
        let (frame, first) = self.frame.get().filter(|(frame, _)| frame.bits & name.bit() != 0)?;
        Some(first + frame.places.get(&name)?)
    }
}
