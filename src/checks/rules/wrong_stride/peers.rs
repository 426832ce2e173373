//! Where no tensor says what a stride is, the kernel itself may: by using it for the same buffer elsewhere, or by its name.

use super::{Indexed, Suspect};
use crate::checks::Confidence;
use crate::checks::kernel::Case;
use crate::checks::kernel::digits::Digit;
use crate::eval::flow::{BufferId, Passed};
use crate::source::Span;
use crate::symbolic::{Atom, Form, Function, Role};

/// Words that say nothing of which buffer or axis a name is about.
const FILLERS: [&str; 8] = ["ptr", "data", "params", "p", "base", "gmem", "stride", "strides"];

/// A value that the kernel names as a stride.
#[derive(Clone)]
struct Named {
    form: Form,
    words: Vec<String>,
    span: Span,
    idle: bool,
}

/// The index that a stride scales, the words that name its axis, and the stride.
type Label = (Form, Vec<String>, Named);

/// What all the addresses of a kernel say of its strides.
pub struct Peers {
    named: Vec<Named>,
    /// For each address.
    labels: Vec<Vec<Label>>,
    /// The parameters that bound no index. One that scales an index is a stride, whatever it is called.
    pure: Vec<Form>,
}

impl Peers {
    pub fn of(case: &mut Case<'_, '_>, all: &[Indexed]) -> Peers {
        let named = named_strides(case);
        let labels = all.iter().map(|it| labels(case, it, &named)).collect();
        Peers { named, labels, pure: pure_parameters(case, all) }
    }

    pub fn suspect(&self, case: &mut Case<'_, '_>, indexed: &Indexed, all: &[Indexed]) -> Option<Suspect> {
        of_another_buffer(case, indexed, &self.named)
            .or_else(|| of_another_axis(case, indexed, self))
            .or_else(|| dense_beside_strided(case, indexed, all, &self.pure))
            .or_else(|| passed_and_idle(case, indexed, &self.named))
    }
}

pub fn suspicion(used: Form, wanted: Form, evidence: Span, reason: String) -> Suspect {
    Suspect { confidence: Confidence::Medium, ..Suspect::new(used, wanted, evidence, reason) }
}

/// `q_rowStride` has the words `q`, `row` and `stride`, and `lda` has `a` and `stride`.
pub fn words(name: &str) -> Vec<String> {
    let name = name.rsplit('.').next().unwrap_or(name);
    let mut spaced = String::new();
    for (index, letter) in name.char_indices() {
        let starts_word = letter.is_uppercase() && name[..index].ends_with(char::is_lowercase);
        spaced.extend(starts_word.then_some('_').into_iter().chain(letter.to_lowercase()));
    }
    let split =
        |word: &str| match word.strip_prefix("ld").filter(|it| it.len() <= 1).or((word == "pitch").then_some("")) {
            Some(rest) => vec![rest.to_string(), "stride".into()],
            None => vec![word.to_string()],
        };
    spaced.split('_').flat_map(split).filter(|it| !it.is_empty()).collect()
}

pub fn telling(words: &[String]) -> Vec<String> {
    words.iter().filter(|it| !FILLERS.contains(&it.as_str())).cloned().collect()
}

fn named_strides(case: &Case<'_, '_>) -> Vec<Named> {
    let mut named = Vec::new();
    for parameter in case.current().into_iter().flat_map(|it| &it.parameters) {
        for (name, value) in &parameter.values {
            if let Passed::Int(node) = value {
                named.push(Named {
                    form: case.trace[*node].form,
                    words: words(name),
                    span: parameter.span,
                    idle: !parameter.used,
                });
            }
        }
    }
    // The members of a structure that comes from outside are known only once they are used.
    let inputs = case
        .moves
        .iter()
        .map(|it| case.trace[it.index].form)
        .chain(case.accesses.iter().map(|it| case.trace[it.offset].form));
    for symbol in inputs.flat_map(|it| case.inputs(it)) {
        let form = case.trace.algebra.form_of(symbol);
        if let Some(origin) = case.trace.origin(symbol).filter(|_| named.iter().all(|it| it.form != form)) {
            named.push(Named { form, words: words(case.trace.algebra.name(symbol)), span: origin.1, idle: false });
        }
    }
    named.retain(|it| it.words.iter().any(|it| it == "stride") && !case.inputs(it.form).is_empty());
    named
}

/// What is left of a stride's name without a buffer's, if it holds all of that.
fn axis_words(case: &Case<'_, '_>, stride: &Named, buffer: BufferId) -> Option<Vec<String>> {
    let (own, mut rest) = (telling(&words(&case.buffer_name(buffer))), telling(&stride.words));
    for word in &own {
        rest.remove(rest.iter().position(|it| it == word)?);
    }
    (!own.is_empty()).then_some(rest)
}

/// The named strides in an access, each with the index that it scales. Two parameters may hold one value.
fn uses<'n>(case: &mut Case<'_, '_>, indexed: &Indexed, named: &'n [Named]) -> Vec<(Form, Vec<&'n Named>)> {
    let holders = |stride: Form| {
        named.iter().filter(|it| case.trace.algebra.quotient(stride, it.form).is_some()).collect::<Vec<_>>()
    };
    let strides: Vec<_> = indexed.digits.iter().map(|it| it.stride).map(holders).collect();
    indexed.digits.iter().map(|it| it.index).zip(strides).filter(|it| !it.1.is_empty()).collect()
}

/// `o` with `do_row_stride`, where there is a `do` and an `o_row_stride`.
fn of_another_buffer(case: &mut Case<'_, '_>, indexed: &Indexed, named: &[Named]) -> Option<Suspect> {
    let buffer = indexed.access.buffer;
    let mut others: Vec<BufferId> = case.moves.iter().map(|it| it.buffer).filter(|&it| it != buffer).collect();
    others.dedup();
    uses(case, indexed, named).into_iter().find_map(|(_, holders)| {
        let used = holders[0];
        if holders.iter().any(|it| axis_words(case, it, buffer).is_some()) {
            return None;
        }
        others.iter().find_map(|&other| {
            let axis = axis_words(case, used, other)?;
            let wanted = named.iter().find(|it| axis_words(case, it, buffer).as_ref() == Some(&axis))?;
            Some(suspicion(
                used.form,
                wanted.form,
                wanted.span,
                format!("although that is named for `{}`", case.buffer_name(other)),
            ))
        })
    })
}

fn labels(case: &mut Case<'_, '_>, indexed: &Indexed, named: &[Named]) -> Vec<Label> {
    let used = uses(case, indexed, named);
    let label = |(index, holders): (Form, Vec<&Named>)| {
        let stride = Some(holders[0]).filter(|_| holders.len() == 1 && !is_split(case, indexed, index))?;
        let axis = axis_words(case, stride, indexed.access.buffer).unwrap_or_else(|| telling(&stride.words));
        Some((index, axis, stride.clone()))
    };
    used.into_iter()
        .filter_map(label)
        .filter(|it| !it.1.is_empty() && !it.1.concat().contains(char::is_numeric))
        .collect()
}

/// Two indices whose strides are named one way round here, and the other way round in more accesses.
fn of_another_axis(case: &mut Case<'_, '_>, indexed: &Indexed, peers: &Peers) -> Option<Suspect> {
    let own = labels(case, indexed, &peers.named);
    let count = |index: Form, label: &[String]| {
        peers.labels.iter().filter(|it| it.iter().any(|it| it.0 == index && it.1 == label)).count()
    };
    own.iter().find_map(|(index, label, used)| {
        let (_, _, wanted) = own.iter().find(|(other, other_label, _)| {
            let (crossed, straight) = (
                count(*index, other_label).max(count(*other, label)),
                count(*index, label).min(count(*other, other_label)),
            );
            other != index && other_label != label && crossed >= straight
        })?;
        Some(suspicion(
            used.form,
            wanted.form,
            wanted.span,
            format!("which is the axis that `{}` runs along elsewhere", case.name(*index)),
        ))
    })
}

/// In `n - n / d * d`, a part of `n` runs along the axis of the remainder and along that of the quotient.
fn is_split(case: &Case<'_, '_>, indexed: &Indexed, index: Form) -> bool {
    let algebra = &case.trace.algebra;
    let divides = |part, it: &Digit| matches!(algebra.as_atom(it.index), Some(Atom::Apply(Function::Div, top, _)) if algebra.atoms_in(top).contains(&part));
    algebra.as_atom(index).is_some_and(|part| indexed.digits.iter().any(|it| divides(part, it)))
}

fn pure_parameters(case: &Case<'_, '_>, all: &[Indexed]) -> Vec<Form> {
    let mut counted: Vec<Form> = all
        .iter()
        .flat_map(|it| case.trace.path(it.access.path))
        .filter(|it| case.trace.algebra.has(it.1.condition, Role::Axis))
        .map(|it| it.1.condition)
        .collect();
    let atoms = all.iter().flat_map(|it| case.trace.algebra.atoms_in(case.trace[it.access.offset].form));
    counted.extend(
        atoms.filter_map(|it| if let Atom::Apply(Function::Div | Function::Rem, _, by) = it { Some(by) } else { None }),
    );
    let values = case.current().into_iter().flat_map(|it| &it.parameters).flat_map(|it| &it.values);
    let mut pure: Vec<Form> =
        values.filter_map(|it| if let Passed::Int(node) = it.1 { Some(case.trace[node].form) } else { None }).collect();
    pure.retain(|&form| {
        !case.inputs(form).is_empty()
            && case.inputs(form).iter().all(|&input| counted.iter().all(|&it| !case.trace.algebra.mentions(it, input)))
    });
    pure
}

/// A buffer that has strides in one place, and another buffer's index in another.
fn dense_beside_strided(case: &mut Case<'_, '_>, indexed: &Indexed, all: &[Indexed], pure: &[Form]) -> Option<Suspect> {
    let (access, offset) = (&indexed.access, case.trace[indexed.access.offset].form);
    let used = indexed.digits.iter().find(|it| !case.inputs(it.stride).is_empty())?;
    let in_elements = |case: &mut Case<'_, '_>, it: &Indexed| {
        let moving = case.trace.algebra.split_axes(case.trace[it.access.offset].form).0;
        case.trace.algebra.quotient(moving, case.trace[it.access.buffer].element?)
    };
    let own = in_elements(case, indexed)?;
    let lender = all.iter().find(|it| it.access.buffer != access.buffer && in_elements(case, it) == Some(own))?;
    all.iter().filter(|it| it.access.buffer == access.buffer).find_map(|other| {
        let theirs = case.trace[other.access.offset].form;
        let strides: Vec<Form> = pure
            .iter()
            .copied()
            .filter(|&it| other.digits.iter().any(|digit| case.trace.algebra.quotient(digit.stride, it).is_some()))
            .collect();
        let missing =
            strides.iter().all(|&it| case.inputs(it).iter().all(|&it| !case.trace.algebra.mentions(offset, it)));
        // A fast path for contiguous data is chosen by a test that is the same for every thread.
        let shared = |it: &crate::eval::flow::PathId| case.trace.path(other.access.path).any(|theirs| theirs.0 == *it);
        let chosen = case
            .trace
            .path(access.path)
            .any(|it| !shared(&it.0) && !case.trace.algebra.has(it.1.condition, Role::Axis));
        let wanted = *strides.first().filter(|_| missing && !chosen && case.axes(theirs) == case.axes(offset))?;
        let reason = format!("as it is elsewhere: this is the index of `{}`", case.buffer_name(lender.access.buffer));
        Some(suspicion(
            case.inputs(used.stride).first().map(|&it| case.trace.algebra.form_of(it))?,
            wanted,
            other.access.span,
            reason,
        ))
    })
}

/// A stride that is named for the buffer and never used, while an extent does its work.
fn passed_and_idle(case: &mut Case<'_, '_>, indexed: &Indexed, named: &[Named]) -> Option<Suspect> {
    let extents: Vec<Form> = indexed.digits.iter().filter_map(|it| it.extent).collect();
    let used =
        indexed.digits.iter().map(|it| it.stride).find(|it| extents.contains(it) && !case.inputs(*it).is_empty())?;
    let wanted =
        named.iter().find(|it| it.idle && it.form != used && axis_words(case, it, indexed.access.buffer).is_some())?;
    let conditions = vec![case.trace.algebra.less(used, wanted.form)];
    Some(Suspect { conditions, ..suspicion(used, wanted.form, wanted.span, "which is passed and never used".into()) })
}
