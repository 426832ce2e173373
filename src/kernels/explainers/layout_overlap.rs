//! `layout-overlap`: a view that is written maps two coordinates to one address.

use rustc_hash::FxHashMap;

use crate::findings::{Property, Verdict};
use crate::host::{Access, Mode, Trace, View};
use crate::kernels::search::Case;
use crate::kernels::search::draft::Draft;
use crate::kernels::search::legal::{Answer, Question};
use crate::packs::Rule;
use crate::program::{Gap, Limit};
use crate::symbolic::{Form, Point};

/// The most coordinates that are compared.
const MAX_SIZE: i128 = 1 << 16;

pub fn check(case: &mut Case<'_, '_>) {
    let views: Vec<View> = case.trace.views.iter().filter(|view| view.run == case.run).cloned().collect();
    for view in views {
        let through_view = |access: &&Access| {
            case.trace
                .positions
                .get(&access.offset)
                .is_some_and(|list| list.iter().any(|position| position.view == view.span))
        };
        let Some(&write) = case.accesses.iter().filter(through_view).find(|access| access.mode == Mode::Write) else {
            continue;
        };
        if case.findings.iter().any(|finding| finding.span == view.span && !finding.pedantic) {
            continue;
        }
        let forms: Vec<Form> = view.modes.iter().flat_map(|(extent, stride)| [*extent, *stride]).collect();
        let law = Property::new("the layout {} has no overlap", &[&view.spelling]);
        // A stride that is no extent is for the caller to get right.
        let varied: Vec<_> = view.modes.iter().flat_map(|(extent, _)| case.inputs(*extent)).collect();
        let mixed = !varied.is_empty()
            && view.modes.iter().any(|(_, stride)| {
                case.inputs(*stride).is_empty()
                    && case.trace.algebra.as_constant(*stride).is_none_or(|stride| stride > 1)
            });
        if mixed
            || view.modes.iter().any(|(_, stride)| case.inputs(*stride).iter().any(|input| !varied.contains(input)))
            || case.free_constants(&forms).len() > 1
        {
            case.note(
                law,
                view.span,
                Verdict::unknown(Gap::Ambiguous("its strides are for the caller to choose"), view.span),
            );
            continue;
        }
        let question = Question {
            path: view.path,
            forms: forms.clone(),
            varied,
            values: vec![2, 3, 8, 16, 128, 256],
            whole: true,
            ..Question::default()
        };
        let answer = case.ask_for(&question, &mut |trace, point| collision(trace, &view, point).is_some());
        let constants = view.modes.iter().filter_map(|mode| case.trace.algebra.as_constant(mode.0));
        if matches!(answer, Answer::Absent)
            && constants.fold(1, i128::saturating_mul) > MAX_SIZE
            && !is_nested(case, &view)
        {
            case.note_limit(Limit::Positions, MAX_SIZE as usize, view.span);
            continue;
        } else if matches!(answer, Answer::Absent)
            && forms.iter().all(|&form| case.trace.algebra.as_constant(form).is_some())
        {
            case.note(law.clone(), view.span, Verdict::Held);
            continue;
        }
        let Some(witnessed) = case.settle(law, view.span, answer) else { continue };
        let Some((first, second, offset)) = collision(case.trace, &view, &witnessed.point) else { continue };
        let message = format!(
            "the layout {} is written, and maps both ({first}) and ({second}) to element {offset}",
            view.spelling
        );
        let draft = Draft {
            forms,
            access: Some(write),
            expected: 2,
            actual: 1,
            unit: "addresses",
            // A stride of zero is a broadcast, which is written on purpose.
            pedantic: view.modes.iter().any(|(extent, stride)| *stride == Form::ZERO && *extent != Form::ONE),
            ..Draft::new(Rule::LayoutOverlap, view.span, message, "its coordinates overlap")
        };
        case.report(draft, &witnessed);
    }
}

/// Whether each mode, as an extent and a stride, steps over all that the modes with smaller strides reach.
fn are_nested(modes: &[(i128, i128)]) -> bool {
    let mut sorted: Vec<(i128, i128)> = modes.iter().copied().filter(|mode| mode.0 > 1).collect();
    sorted.sort_by_key(|mode| mode.1);
    let step_over = |reach: i128, &(extent, stride): &(i128, i128)| {
        (stride >= reach).then(|| reach.saturating_add(stride.saturating_mul(extent - 1)))
    };
    sorted.iter().try_fold(1, step_over).is_some()
}

fn is_nested(case: &Case<'_, '_>, view: &View) -> bool {
    let constant = |form| case.trace.algebra.as_constant(form);
    let modes: Option<Vec<_>> = view.modes.iter().map(|mode| constant(mode.0).zip(constant(mode.1))).collect();
    modes.is_some_and(|modes| are_nested(&modes))
}

/// Two coordinates, spelled out, and the offset that they share.
fn collision(trace: &Trace<'_>, view: &View, point: &Point) -> Option<(String, String, i128)> {
    let value = |form| trace.algebra.value(form, point);
    let modes: Vec<(i128, i128)> = view
        .modes
        .iter()
        .map(|(extent, stride)| value(*extent).filter(|&size| size > 0).zip(value(*stride)))
        .collect::<Option<_>>()?;
    if are_nested(&modes) {
        return None;
    }
    let digits = |index: i128| {
        modes
            .iter()
            .scan(index, |rest, (extent, _)| Some(std::mem::replace(rest, *rest / *extent) % *extent))
            .collect::<Vec<_>>()
    };
    let spell = |index: i128| digits(index).iter().map(i128::to_string).collect::<Vec<_>>().join(", ");
    let mut seen = FxHashMap::default();
    (0..modes.iter().fold(1, |size: i128, (extent, _)| size.saturating_mul(*extent)).min(MAX_SIZE)).find_map(|index| {
        let offset = digits(index)
            .iter()
            .zip(&modes)
            .fold(0, |sum: i128, (digit, mode)| sum.saturating_add(digit.saturating_mul(mode.1)));
        seen.insert(offset, index).map(|earlier| (spell(earlier), spell(index), offset))
    })
}
