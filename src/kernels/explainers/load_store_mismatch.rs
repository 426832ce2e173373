//! `load-store-mismatch` in kernels: a read of shared memory reaches bytes that no thread of the block writes.
//!
//! The writes are taken to reach all that they might, so a transpose, a reversal or a write under an unknown condition
//! is never a finding.

use crate::findings::{Property, Verdict};
use crate::host::{Access, BufferId, GuardKind, Mode, Space};
use crate::kernels::search::Case;
use crate::kernels::search::bounds::Ranges;
use crate::kernels::search::draft::Draft;
use crate::kernels::search::legal::{Answer, Question};
use crate::packs::Rule;
use crate::program::{Gap, Limit};
use crate::symbolic::{Form, Point, Role};

/// The most positions that are listed for one buffer, and the most bytes that it may have.
const MAX_POINTS: i128 = 1 << 15;
const MAX_BYTES: i128 = 1 << 18;
const MAX_ACCESSES: usize = 40;

pub fn check(case: &mut Case<'_, '_>) {
    let mut buffers: Vec<BufferId> = case.accesses.iter().map(|access| access.buffer).collect();
    buffers.sort_unstable();
    buffers.dedup();
    buffers.retain(|&buffer| {
        matches!(case.trace[buffer].space, Space::Shared | Space::DynamicShared) && !case.trace[buffer].escaped
    });
    if case.launch().is_some() && case.current().is_some_and(|run| run.gap.is_none()) {
        buffers.into_iter().for_each(|buffer| check_buffer(case, buffer).unwrap_or(()));
    }
}

fn check_buffer(case: &mut Case<'_, '_>, buffer: BufferId) -> Option<()> {
    let own = case.trace.accesses.iter().filter(|access| access.buffer == buffer).copied();
    let (writes, reads): (Vec<Access>, Vec<Access>) = own.partition(|access| access.mode != Mode::Read);
    let mut forms: Vec<Form> =
        writes.iter().chain(&reads).flat_map(|access| [case.trace[access.offset].form, access.width]).collect();
    let launch = case.launch()?;
    forms.extend(launch.block.map(|size| case.trace[size].form));
    if writes.is_empty()
        || reads.is_empty()
        || forms.iter().any(|&form| !case.inputs(form).is_empty())
        || case.free_constants(&forms).len() > 1
        || case
            .trace
            .hidden_sizes
            .iter()
            .any(|size| forms.iter().any(|&form| case.trace.algebra.mentions(form, size.0)))
    {
        return None;
    }
    let (law, span) =
        (Property::new("what is read of `{}` is written", &[&case.buffer_name(buffer)]), case.trace[buffer].span);
    if writes.len() + reads.len() > MAX_ACCESSES {
        case.note_limit(Limit::Accesses, MAX_ACCESSES, span);
        return None;
    }
    // More threads would write more, and nothing ties their number to what is read.
    let size = case.trace[buffer].extent.map(|extent| case.trace[extent].form);
    let tied = case.free_constants(&Vec::from_iter(reads.iter().map(|read| case.trace[read.offset].form).chain(size)));
    if case.free_constants(&launch.block.map(|size| case.trace[size].form)).iter().any(|own| !tied.contains(own)) {
        let gap = Gap::Ambiguous("the size of the block is for the caller to choose");
        case.note(law, span, Verdict::unknown(gap, span));
        return None;
    }
    let answer = case.ask(&Question { path: case.current()?.path, forms, whole: true, ..Question::default() });
    let Answer::Found(legal) = answer else { return None };
    let fixed = Point(
        legal
            .point
            .0
            .iter()
            .filter(|(symbol, _)| case.trace.algebra.role(*symbol) <= Role::Constant)
            .copied()
            .collect(),
    );
    let mut written = vec![false; MAX_BYTES as usize];
    for write in &writes {
        for (_, bytes) in positions(case, write, &fixed)? {
            let Some(part) = written.get_mut(bytes) else {
                case.note_limit(Limit::Bytes, MAX_BYTES as usize, span);
                return None;
            };
            part.fill(true);
        }
    }
    let size = case.trace[buffer]
        .extent
        .and_then(|extent| case.trace.algebra.value(case.trace[extent].form, &fixed))
        .unwrap_or(MAX_BYTES);
    for read in &reads {
        let listed = positions(case, read, &fixed).unwrap_or_default();
        // What lies past the end is another rule's.
        let Some((point, bytes)) = listed.into_iter().find(|(_, bytes)| {
            bytes.end as i128 <= size && written.get(bytes.clone()).is_some_and(|marks| !marks.contains(&true))
        }) else {
            continue;
        };
        let pin = |&(symbol, value): &(_, i128)| {
            let value = case.trace.algebra.constant(value);
            case.trace.algebra.equal(case.trace.algebra.form_of(symbol), value)
        };
        let conditions = point.0.iter().map(pin).collect();
        // A guard by a run-time value may be what keeps the read among the written bytes.
        let axes = case.axes(case.trace[read.offset].form);
        let loose = case.trace.path(read.path).any(|(_, guard)| {
            case.axes(guard.condition).iter().any(|axis| axes.contains(axis))
                && !case.inputs(guard.condition).is_empty()
                && case.axes(guard.condition).iter().all(|axis| axes.contains(axis))
        });
        let answer = if loose {
            Answer::Unknown(Gap::Ambiguous("a run-time value limits the read"))
        } else {
            case.ask(&Question { path: read.path, conditions, ..Question::default() })
        };
        if let Some(witnessed) = case.settle(law.clone(), read.span, answer) {
            let message = format!(
                "`{}` is read at byte {}, which no thread of the block writes",
                case.buffer_name(buffer),
                bytes.start
            );
            let nearest = (0..bytes.start)
                .rev()
                .find(|&byte| written[byte])
                .map_or(0, |byte| byte + 1 - bytes.len().min(byte + 1));
            let draft = Draft {
                related: writes.iter().take(2).map(|write| ("it is written here".into(), write.span)).collect(),
                forms: vec![case.trace[read.offset].form],
                access: Some(*read),
                expected: if nearest == bytes.start { bytes.end } else { nearest } as i128,
                actual: bytes.start as i128,
                ..Draft::new(Rule::LoadStoreMismatch, read.span, message, "nothing was written there")
            };
            case.report(draft, &witnessed);
            return Some(());
        }
    }
    case.note(law, span, Verdict::Sampled);
    Some(())
}

/// Every position of an access that the guards on its own axes admit, with its bytes.
fn positions(case: &mut Case<'_, '_>, access: &Access, fixed: &Point) -> Option<Vec<(Point, std::ops::Range<usize>)>> {
    let (algebra, offset) = (&case.trace.algebra, case.trace[access.offset].form);
    let ranges = Ranges::new(case.trace, access.path, fixed, |kind| matches!(kind, GuardKind::Range(_)));
    let axes: Vec<_> = case
        .axes(offset)
        .into_iter()
        .map(|axis| (axis, ranges.of(case.trace, algebra.form_of(axis)).most + 1))
        .collect();
    let count = axes.iter().try_fold(1, |count: i128, (_, extent)| count.checked_mul(*extent));
    let Some(count) = count.filter(|&count| count <= MAX_POINTS) else {
        case.note_limit(Limit::Positions, MAX_POINTS as usize, access.span);
        return None;
    };
    let settled = |form: &Form| {
        algebra.symbols(*form).iter().all(|&symbol| fixed.get(symbol).is_some() || algebra.mentions(offset, symbol))
    };
    let guards: Vec<Form> = case.trace.path(access.path).map(|(_, guard)| guard.condition).filter(settled).collect();
    let (width, mut point, mut found) =
        (usize::try_from(algebra.value(access.width, fixed)?).ok()?, fixed.clone(), Vec::new());
    for mut rest in 0..count {
        for &(axis, extent) in &axes {
            point.set(axis, rest % extent);
            rest /= extent;
        }
        if guards.iter().all(|&guard| algebra.holds(guard, &point)) {
            let start = usize::try_from(algebra.value(offset, &point)?).ok()?;
            found.push((
                if access.mode == Mode::Read { point.clone() } else { Point::default() },
                start..start.checked_add(width)?,
            ));
        }
    }
    Some(found)
}
