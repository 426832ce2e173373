//! `double-storage-offset`: a tensor's data pointer already starts at its storage offset.

use crate::findings::Property;
use crate::host::Meaning;
use crate::kernels::search::Case;
use crate::kernels::search::draft::Draft;
use crate::kernels::search::legal::Question;
use crate::packs::Rule;
use crate::symbolic::Form;

pub fn check(case: &mut Case<'_, '_>) {
    for step in case.moves.clone() {
        let (Some(tensor), index) = (case.trace[step.buffer].tensor, case.trace[step.index].form) else { continue };
        let mut added = case.trace.algebra.summands(index);
        let is_offset = |&atom: &Form| {
            case.trace
                .algebra
                .as_symbol(atom)
                .is_some_and(|symbol| case.trace.meaning(symbol) == Meaning::StorageOffset(tensor))
        };
        added.retain(|term| term.factor > 0 && term.atoms.iter().any(is_offset));
        if added.is_empty() {
            continue;
        }
        let added = case.trace.algebra.sum(&added);
        let (bytes, name) = (case.trace.algebra.mul(added, step.scale), case.trace[tensor].name.clone());
        let conditions = vec![case.trace.algebra.less(Form::ZERO, bytes)];
        let answer = case.ask(&Question {
            path: step.path,
            conditions,
            varied: case.inputs(added),
            whole: true,
            ..Question::default()
        });
        let Some(witnessed) =
            case.settle(Property::new("the storage offset of `{}` is applied once", &[&name]), step.span, answer)
        else {
            continue;
        };
        let once = case.at(bytes, &witnessed.point);
        let message = format!("the storage offset of `{name}` is added to its data pointer, which already includes it");
        let draft = Draft {
            related: vec![("the pointer starts at the offset".into(), case.trace[step.buffer].span)],
            forms: vec![bytes],
            expected: once,
            actual: 2 * once,
            hidden_when: vec![format!("{name} starts at the start of its storage")],
            ..Draft::new(Rule::DoubleStorageOffset, step.span, message, "the offset is added again")
        };
        case.report(draft, &witnessed);
    }
}
