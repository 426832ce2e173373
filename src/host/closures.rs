//! Hands a lambda that host code has made to a kernel.

use std::rc::Rc;
use std::sync::Arc;

use super::Flow;
use super::handover::{Handover, Symbolic};
use super::value::scope::{Entity, Scope};
use super::value::{Place, Ty};
use crate::ir::{Lambda, Name};
use crate::lower::Handed;

/// The variables of the host that a lambda names.
fn captures<'a>(lambda: &Lambda, scope: &Scope<'a>) -> Vec<(Name, Place<'a>)> {
    let capture = |name: Name| match scope.chain().find_map(|scope| scope.own(name))? {
        Entity::Place(place) | Entity::Argument(place, _) => Some((name, place)),
        Entity::Type(_) | Entity::Pack(_) => None,
    };
    lambda.used_names().into_iter().filter_map(capture).collect()
}

impl<'a> Flow<'a, '_> {
    pub(super) fn closure_type(&mut self, lambda: &'a Arc<Lambda>, scope: &Rc<Scope<'a>>) -> Symbolic<'a> {
        let mut aliases = Vec::new();
        for (name, ty) in scope.types().into_iter().filter(|(_, ty)| !matches!(ty, Ty::Of(_))) {
            aliases.push((name, self.handed_type(&ty)));
        }
        let mut types = Vec::new();
        for (name, place) in captures(lambda, scope) {
            let ty = match self.type_at(&place) {
                Ty::Unknown => Ty::Of(Rc::new(self.fetch(&place))),
                ty => ty,
            };
            types.push((name, self.nested(Handed::Unknown, |flow| flow.handed_type(&ty))));
        }
        Handed::Closure(lambda, scope.namespace, Box::new([Handed::Record(aliases), Handed::Record(types)]))
    }

    pub(super) fn closure_value(
        &mut self,
        lambda: &Lambda,
        scope: &Scope<'a>,
        handover: &mut Handover<'a>,
    ) -> Symbolic<'a> {
        let mut fields = Vec::new();
        for (name, place) in captures(lambda, scope) {
            let value = self.fetch(&place);
            fields.push((name, self.nested(Handed::Unknown, |flow| flow.handed(&value, handover))));
        }
        Handed::Record(fields)
    }
}
