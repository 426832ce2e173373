//! A view's axis must be cut into tiles by the block index that was counted for it.

use crate::findings::Property;
use crate::host::{Access, Meaning, Position};
use crate::kernels::search::Case;
use crate::kernels::search::draft::Draft;
use crate::kernels::search::legal::Question;
use crate::packs::Rule;
use crate::symbolic::Symbol;

/// An axis of a view that a block index runs along.
#[derive(Clone, Copy)]
struct Tiled {
    access: Access,
    position: Position,
    block: Symbol,
}

pub fn check(case: &mut Case<'_, '_>) {
    let mut all = Vec::new();
    for access in case.accesses.iter().filter(|_| case.launch().is_some()) {
        for &position in case.trace.positions.get(&access.offset).into_iter().flatten() {
            let mut blocks = case.axes(position.index);
            blocks.retain(|&axis| matches!(case.trace.meaning(axis), Meaning::Block(_)));
            if let ([block], false) = (&blocks[..], case.inputs(position.extent).is_empty()) {
                all.push(Tiled { access: *access, position, block: *block });
            }
        }
    }
    for own in &all {
        // Another view has this extent along another block index, and this block index along another extent.
        let rightful = all.iter().find(|other| {
            other.position.extent == own.position.extent
                && other.block != own.block
                && other.position.view != own.position.view
        });
        let (Some(rightful), Some(counted)) = (rightful, counted_for(case, own)) else { continue };
        let is_taken = all.iter().any(|other| other.block == own.block && other.position.extent == counted);
        if is_taken && counted != own.position.extent && counted_for(case, rightful) == Some(own.position.extent) {
            report(case, own, rightful, counted);
        }
    }
}

/// The extent that the grid divides into tiles along a block index.
fn counted_for(case: &mut Case<'_, '_>, tiled: &Tiled) -> Option<crate::symbolic::Form> {
    let limit = *case.limits(tiled.access.path, case.trace.algebra.form_of(tiled.block)).first()?;
    let [(extent, _)] = case.divided(limit.extent)[..] else { return None };
    Some(extent)
}

fn report(case: &mut Case<'_, '_>, own: &Tiled, rightful: &Tiled, counted: crate::symbolic::Form) {
    let (extent, buffer) = (own.position.extent, case.buffer_name(own.access.buffer));
    let conditions = vec![case.trace.algebra.less(extent, counted)];
    let (varied, values) = ([case.inputs(extent), case.inputs(counted)].concat(), vec![128, 256, 512, 1024]);
    let answer =
        case.ask(&Question { path: own.access.path, conditions, varied, values, whole: true, ..Question::default() });
    let Some(witnessed) =
        case.settle(Property::new("`{}` is tiled along its own axes", &[&buffer]), own.position.cut, answer)
    else {
        return;
    };
    let ([own_name, counted_name], [expected, actual]) =
        ([extent, counted].map(|size| case.name(size)), [extent, counted].map(|size| case.at(size, &witnessed.point)));
    let message = format!(
        "an axis of `{buffer}` that has `{own_name}` ({expected}) elements takes the tiles that were counted for `{counted_name}` ({actual})"
    );
    let draft = Draft {
        related: vec![(format!("`{own_name}` goes with another block index here"), rightful.position.cut)],
        forms: vec![extent, counted],
        expected,
        actual,
        unit: "elements",
        hidden_when: vec![format!("{own_name} == {counted_name}")],
        ..Draft::new(Rule::WrongStride, own.position.cut, message, "this picks the wrong axis")
    };
    case.report(draft, &witnessed);
}
