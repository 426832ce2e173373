//! Where the bases and fields of a class lie.

use std::rc::Rc;

use super::types::{Bits, ClassId, Definition, Field, Layout};
use super::{Entity, Found};
use crate::ir::{DeclKind, Detail, Placement};
use crate::lower::Evaluator;
use crate::program::{Outcome, Stop};

/// The address of a table of virtual methods.
const TABLE: (u32, u32) = (8, 8);

impl<'a> Evaluator<'a> {
    pub(in crate::lower) fn layout(&mut self, class: ClassId) -> Outcome<Rc<Layout<'a>>> {
        let definition = self.definition(class)?;
        if let Some(known) = &self.types.classes[class.0].layout {
            return known.clone();
        }
        self.types.classes[class.0].layout = Some(Err(Stop::ill_formed("a class that holds itself")));
        let layout = self.nested(|this| this.lay_out(&definition)).map(Rc::new);
        self.types.classes[class.0].layout = Some(layout.clone());
        layout
    }

    fn lay_out(&mut self, definition: &Definition<'a>) -> Outcome<Layout<'a>> {
        let mut layout = Layout { size: 0, alignment: 1, bases: Vec::new(), fields: Vec::new(), is_polymorphic: false };
        let union = definition.decl.traits.union;
        let place = |layout: &mut Layout<'a>, after: u32, (size, alignment): (u32, u32)| {
            let offset = after.next_multiple_of(alignment);
            layout.size = layout.size.max(offset + size);
            layout.alignment = layout.alignment.max(alignment);
            if layout.size > crate::program::MAX_PRIVATE_BYTES {
                Err(Stop::unsupported("a class this large"))
            } else {
                Ok(offset)
            }
        };
        let bases = definition.bases.iter().map(|&base| self.layout(base)).collect::<Outcome<Vec<_>>>()?;
        if !bases.first().is_some_and(|first| first.is_polymorphic) {
            layout.is_polymorphic = definition.decl.members.iter().any(|member| member.traits.is_virtual)
                || bases.iter().any(|base| base.is_polymorphic);
            if layout.is_polymorphic {
                place(&mut layout, 0, TABLE)?;
            }
        }
        for (&base, inner) in definition.bases.iter().zip(bases) {
            layout.is_polymorphic |= inner.is_polymorphic;
            let empty = inner.fields.is_empty() && inner.bases.is_empty() && !inner.is_polymorphic;
            let after = layout.size;
            let offset = place(&mut layout, after, (if empty { 0 } else { inner.size }, inner.alignment))?;
            layout.bases.push((base, offset));
        }
        let mut fields = Vec::new();
        for decl in definition
            .decl
            .members
            .iter()
            .filter(|member| member.kind == DeclKind::Variable && !member.traits.is_static)
        {
            let width = match decl.head().width.as_deref() {
                Some(width) if self.is_tolerant && definition.decl.traits.packing.is_none() => {
                    self.constant(definition.scope, width)?.0.constant().map(|bits| bits.clamp(0, 64) as u32)
                }
                _ if decl.traits.bit_field => return Err(Stop::unsupported("a bit-field").at(decl.name_span)),
                _ => None,
            };
            let (variable, ty) = self.variable_type(Found { decl, scope: definition.scope })?;
            let (size, alignment) = self.size_and_alignment(ty)?;
            fields.push((decl, variable, ty, width, (size, definition.decl.member_alignment(alignment))));
        }
        // Each group is one field, or the fields of one anonymous union or struct. Places are counted in bits.
        let mut used = 8 * layout.size;
        for group in fields.chunk_by(|_, next| next.0.traits.placement != Placement::Own) {
            let alignment = group.iter().map(|(.., (_, alignment))| *alignment).max().filter(|_| group.len() > 1);
            let start = if union { 0 } else { alignment.map_or(used, |bytes| used.next_multiple_of(8 * bytes)) };
            let mut end = start;
            for &(decl, variable, ty, width, (size, alignment)) in group {
                let after = if decl.traits.placement == Placement::Follows { end } else { start };
                let (unit, count) = (8 * alignment, width.unwrap_or(8 * size));
                let fits = width.is_some_and(|count| count > 0 && after % unit + count <= 8 * size);
                let first = if fits { after } else { after.next_multiple_of(unit) };
                (end, used) = (first + count, used.max(first + count));
                if width.is_none() || decl.name != "" {
                    let offset = place(&mut layout, first / unit * alignment, (size, alignment))?;
                    let bits = width.map(|count| Bits { first: first % unit, count });
                    layout.fields.push(Field { decl, variable, ty, offset, bits });
                }
            }
        }
        layout.size = layout.size.max(used.div_ceil(8));
        if let Detail::Class { align: Some(align), .. } = &definition.decl.head().detail {
            let alignment = match self.resolve_entity(definition.scope, align)? {
                Entity::Type(ty) => Some(self.size_and_alignment(ty)?.1),
                Entity::Constant(code, _) => code.constant().and_then(|value| u32::try_from(value).ok()),
                _ => None,
            };
            let legal = alignment.filter(|&bytes| bytes == 0 || (bytes.is_power_of_two() && bytes <= 4096));
            layout.alignment = layout.alignment.max(legal.ok_or_else(|| Stop::rejected("an illegal alignment"))?);
        }
        layout.size = layout.size.max(1).next_multiple_of(layout.alignment);
        Ok(layout)
    }

    /// Where `base` lies in `class`, and how many steps up it is.
    pub(in crate::lower) fn base_offset(&mut self, class: ClassId, base: ClassId) -> Option<(u32, u32)> {
        if class == base {
            return Some((0, 0));
        }
        if self.definition(class).ok()?.bases.is_empty() {
            return None;
        }
        self.layout(class)
            .ok()?
            .bases
            .iter()
            .find_map(|&(direct, at)| self.base_offset(direct, base).map(|(offset, steps)| (at + offset, steps + 1)))
    }
}
