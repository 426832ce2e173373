//! Which sizes the code shows that it means to take, by what it rounds, divides and compares.

use super::inputs::{Input, lcm};
use super::stage::Stage;
use crate::host::{Formula, Meaning};
use crate::machine::block::Intent;
use crate::program::Shadow;
use crate::symbolic::{Atom, Form, Function};

/// A division by more than this makes tiles, and not vectors.
const WIDEST_VECTOR: i64 = 32;

/// Adds what the host does with the sizes: a quotient that leaves the most over at a size of zero is rounded up.
pub fn add_host_intent(stage: &Stage<'_, '_>, run: usize, intent: &mut Intent) {
    let (trace, run) = (stage.trace, &stage.trace.runs[run]);
    let mut forms: Vec<Form> = run
        .launch
        .iter()
        .flat_map(|launch| launch.grid.into_iter().chain(launch.block))
        .map(|size| trace[size].form)
        .collect();
    for argument in run.handover.iter().flat_map(|handover| &handover.arguments) {
        argument.for_each_leaf(&mut |leaf| {
            forms.extend(if let Formula::Number(node) = leaf { Some(trace[*node].form) } else { None })
        });
    }
    let buffers = run.handover.iter().flat_map(|handover| &handover.buffers);
    forms.extend(buffers.filter_map(|buffer| buffer.bytes));
    for atom in forms.into_iter().flat_map(|form| trace.algebra.atoms_in(form)) {
        if let Atom::Apply(Function::Div | Function::Min, left, right) = atom {
            let is_least = matches!(atom, Atom::Apply(Function::Min, ..));
            for (size, tile) in [(left, right), (right, left)].into_iter().take(1 + usize::from(is_least)) {
                let own = stage
                    .inputs
                    .free_in(&trace.algebra, &[size])
                    .into_iter()
                    .filter_map(|symbol| stage.inputs.get(symbol));
                let tile = trace.algebra.as_constant(tile).unwrap_or(0).min(i64::MAX.into()) as i64;
                own.for_each(|input| intent.note_tile(input.shadow, tile));
            }
        }
        if let Atom::Apply(Function::Rem, size, by) = atom
            && trace.algebra.as_constant(by).is_some()
        {
            stage.shadow(size).inputs().for_each(|input| intent.compared[input] |= 1);
        }
        if let Atom::Apply(Function::PowerOfTwo, size, _) = atom {
            // A size that is rounded up to a power of two need be none.
            let own = stage.shadow(size).inputs().filter(|_| trace.algebra.as_symbol(size).is_some());
            own.for_each(|input| intent.compared[input] |= 1);
        }
        let Atom::Apply(Function::Div, size, by) = atom else { continue };
        // Whatever is shared out among a device's processors leaves a remainder on some device.
        if trace.algebra.symbols(by).iter().any(|&symbol| trace.meaning(symbol) == Meaning::Processors) {
            stage.shadow(size).inputs().for_each(|input| intent.compared[input] |= 1);
        }
        let mut whole = stage.point.clone();
        let own = trace.algebra.symbols(size).iter().filter(|&&symbol| !trace.algebra.mentions(by, symbol));
        own.for_each(|&symbol| whole.set(symbol, 0));
        let inputs = stage.shadow(size).only(Shadow::INPUTS).without(stage.shadow(by));
        let is_constant = trace.algebra.as_constant(by).is_some();
        let (Some(value), Some(by @ 2..)) = (trace.algebra.value(size, &whole), stage.value(by)) else { continue };
        if value.rem_euclid(by) == by - 1 {
            intent.rounded |= inputs;
        } else if is_constant {
            inputs.inputs().for_each(|input| intent.divided[input] = intent.divided[input].max(by as i64));
        }
    }
}

/// The least change of a size that the code means to take. `None` if it shows no intent to take ragged ones.
pub fn step_of(input: &Input, intent: &Intent) -> Option<i128> {
    let number = input.shadow.inputs().next()?;
    let (compared, tile) = (intent.compared[number], intent.tiles[number]);
    let step = match compared.trailing_zeros() {
        _ if input.shadow.has(Shadow::MADE_UP | intent.masks) => return None,
        // With no guard to go by, it is one that keeps any vector whole, and is less than a tile.
        64 => intent.rounded.has(input.shadow).then_some(if (2..=16).contains(&tile) {
            i128::from(tile / 2)
        } else {
            16
        })?,
        zeros @ ..=6 => input.unit << zeros,
        _ => intent.rounded.has(input.shadow).then_some(64)?,
    };
    Some(lcm(lcm(step, input.unit), input.multiple))
}

/// The distance between the indices that a test lets equal a size.
pub fn edge_of(input: &Input, intent: &Intent) -> Option<i128> {
    let zeros = intent.inclusive[input.shadow.inputs().next()?].trailing_zeros();
    (zeros <= 10).then(|| lcm(input.unit << zeros, input.multiple))
}

/// A size that is divided into vectors with nothing left over is meant to be whole vectors.
pub fn splits_a_vector(input: &Input, value: i128, intent: &Intent) -> bool {
    let vector = input.shadow.inputs().next().map_or(0, |number| intent.divided[number]);
    (2..=WIDEST_VECTOR).contains(&vector) && value % i128::from(vector) != 0
}
