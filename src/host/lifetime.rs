//! What an object's own methods do around its use: the constructor before a method that is an entry point, and the destructor
//! at the end of a variable's block.

use std::rc::Rc;

use super::Flow;
use super::objects::{constructors, copies, is_reference};
use super::repetition::{changed_by, innermost};
use super::value::scope::Scope;
use super::value::{Class, Place, Ty, Value, data_members};
use crate::ir::{CONSTRUCTOR, Decl, DeclKind, Name};
use crate::source::Span;

impl<'a> Flow<'a, '_> {
    /// The object of a method that nothing in reach calls. It is what the constructor makes of free arguments, if there
    /// is just one, which allocates, and no method changes a number or a pointer later. Otherwise its members are free.
    pub(super) fn free_object(&mut self, class: &Rc<Class<'a>>, method: &Decl) -> Value<'a> {
        let (ty, span) = (Ty::Class(Rc::clone(class)), method.name_span);
        if let Some(constructor) = self.sole_constructor(class).filter(|_| is_ordinary(method)) {
            let (mark, first_buffer) = (self.mark(), self.trace.buffers.len());
            let args = self.within(Scope::of_class(class, None), |flow| flow.free_parameters(constructor.params()));
            let object = self.construct(&ty, args, span);
            let made = &mut self.trace.buffers[first_buffer..];
            if self.control.live && made.iter().any(|buffer| buffer.is_unwritten) {
                // Other methods may have run since.
                made.iter_mut().for_each(|buffer| buffer.is_unwritten = false);
                self.expose(&object, true);
                return object;
            }
            self.rewind(&mark);
        }
        self.parameter("", &ty, span)
    }

    fn sole_constructor(&mut self, class: &Rc<Class<'a>>) -> Option<&'a Decl> {
        let mut own = constructors(class.decl).filter(|own| !own.traits.deleted && !copies(class.decl, own));
        let constructor = own.next().filter(|_| own.next().is_none() && self.bases(class).is_empty())?;
        let mut changed = Vec::new();
        for method in class.decl.members.iter().filter(|own| own.kind == DeclKind::Function && is_ordinary(own)) {
            let bodies = self.definitions_of(class.decl, method.name);
            let may_change = !(method.traits.is_const || method.traits.is_static || method.traits.deleted);
            (!may_change || !bodies.is_empty()).then_some(())?;
            for statement in bodies.iter().filter(|_| may_change).flat_map(|own| &own.body().statements) {
                statement
                    .walk(&mut |expr| changed.extend(changed_by(expr).and_then(|place| innermost(place).last_name())));
            }
        }
        let mut types = changed.into_iter().filter_map(|name| self.member_type(class, name));
        types.all(|ty| matches!(ty, Ty::Float(_))).then_some(constructor)
    }

    fn definitions_of(&self, class: &'a Decl, name: Name) -> Vec<&'a Decl> {
        let outside = self.library.declared(class.name.join(name));
        class.members_named(name).chain(outside.iter().map(|(_, own)| *own)).filter(|own| own.traits.defined).collect()
    }

    /// Takes note of a variable whose destructor changes what lies outside it, as that of a guard which restores an offset does.
    pub(super) fn plan_destruction(&mut self, variable: &Place<'a>) {
        let Ty::Class(class) = self.type_at(variable) else { return };
        let leads_out = |member: &Decl| {
            is_reference(member)
                || matches!(self.member_type(&class, member.name), Some(Ty::Pointer(to)) if matches!(*to, Ty::Class(_)))
        };
        let has_destructor = class.decl.members.iter().any(|member| member.name.as_str().starts_with('~'));
        if has_destructor && data_members(class.decl).any(leads_out) {
            self.control.alive.push(variable.clone());
        }
    }

    /// Destroys all but the first `kept` of those.
    pub(super) fn destroy(&mut self, kept: usize, span: Span) {
        for variable in Vec::from_iter(self.control.alive.iter().skip(kept).rev().cloned()) {
            if let (Ty::Class(class), true) = (self.type_at(&variable), self.control.live)
                && let Some(destructor) = self.methods(&variable, Name::new(&format!("~{}", class.decl.name)), None)
            {
                self.call_overloads(&destructor, &[], span);
            }
        }
    }
}

/// Whether a method is called on an object that is whole, and leaves it so.
fn is_ordinary(method: &Decl) -> bool {
    let name = method.name.as_str().rsplit("::").next().unwrap_or("");
    name != CONSTRUCTOR && name != "operator=" && !name.starts_with('~')
}
