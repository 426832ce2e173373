//! `layout-overlap`: a view that is written maps two coordinates to one address.

use rustc_hash::FxHashMap;

use crate::checks::Verdict;
use crate::checks::kernel::Case;
use crate::checks::kernel::draft::Draft;
use crate::checks::kernel::legal::{Answer, Question};
use crate::contracts::Rule;
use crate::eval::flow::{Access, Mode, Trace, View};
use crate::symbolic::{Form, Point};

/// The most coordinates that are compared.
const MAX_SIZE: i128 = 1 << 16;

pub fn check(case: &mut Case<'_, '_>) {
    let views: Vec<View> = case.trace.views.iter().filter(|it| it.run == case.run).cloned().collect();
    for view in views {
        let through_view = |it: &&Access| {
            case.trace.positions.get(&it.offset).is_some_and(|list| list.iter().any(|it| it.view == view.span))
        };
        let Some(&write) = case.accesses.iter().filter(through_view).find(|it| it.mode == Mode::Write) else {
            continue;
        };
        if case.findings.iter().any(|it| it.span == view.span && !it.pedantic) {
            continue;
        }
        let forms: Vec<Form> = view.modes.iter().flat_map(|it| [it.0, it.1]).collect();
        let law = format!("the layout {} has no overlap", view.spelling);
        // A stride that is no extent is for the caller to get right.
        let varied: Vec<_> = view.modes.iter().flat_map(|it| case.inputs(it.0)).collect();
        let mixed = !varied.is_empty()
            && view
                .modes
                .iter()
                .any(|it| case.inputs(it.1).is_empty() && case.trace.algebra.as_constant(it.1).is_none_or(|it| it > 1));
        if mixed
            || view.modes.iter().any(|it| case.inputs(it.1).iter().any(|it| !varied.contains(it)))
            || case.free_constants(&forms) > 1
        {
            case.note(law, view.span, Verdict::unknown("its strides are for the caller to choose", view.span));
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
        if matches!(answer, Answer::Absent) && forms.iter().all(|&it| case.trace.algebra.as_constant(it).is_some()) {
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
            pedantic: view.modes.iter().any(|it| it.1 == Form::ZERO && it.0 != Form::ONE),
            ..Draft::new(Rule::LayoutOverlap, view.span, message, "its coordinates overlap")
        };
        case.report(draft, &witnessed);
    }
}

/// Two coordinates, spelled out, and the offset that they share.
fn collision(trace: &Trace<'_>, view: &View, point: &Point) -> Option<(String, String, i128)> {
    let value = |form| trace.algebra.value(form, point);
    let modes: Vec<(i128, i128)> =
        view.modes.iter().map(|it| value(it.0).filter(|&it| it > 0).zip(value(it.1))).collect::<Option<_>>()?;
    let mut sorted: Vec<(i128, i128)> = modes.iter().copied().filter(|it| it.0 > 1).collect();
    sorted.sort_by_key(|it| it.1);
    if sorted
        .iter()
        .try_fold(1, |reach: i128, it| (it.1 >= reach).then(|| reach.saturating_add(it.1.saturating_mul(it.0 - 1))))
        .is_some()
    {
        return None;
    }
    let digits = |index: i128| {
        modes.iter().scan(index, |rest, it| Some(std::mem::replace(rest, *rest / it.0) % it.0)).collect::<Vec<_>>()
    };
    let spell = |index: i128| digits(index).iter().map(i128::to_string).collect::<Vec<_>>().join(", ");
    let mut seen = FxHashMap::default();
    (0..modes.iter().fold(1, |size: i128, it| size.saturating_mul(it.0)).min(MAX_SIZE)).find_map(|index| {
        let offset = digits(index)
            .iter()
            .zip(&modes)
            .fold(0, |sum: i128, (digit, mode)| sum.saturating_add(digit.saturating_mul(mode.1)));
        seen.insert(offset, index).map(|earlier| (spell(earlier), spell(index), offset))
    })
}
