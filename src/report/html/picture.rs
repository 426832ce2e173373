//! A witness as a strip of memory, drawn to scale, with the cell that should be reached and the one that is.

use super::escape;
use crate::analysis::Witness;

const CELLS: i128 = 40;
const CELL_WIDTH: i128 = 22;
const MARGIN: i128 = 20;
const WIDTH: i128 = CELLS * CELL_WIDTH + 2 * MARGIN;
const TOP: i128 = 44;
const BOTTOM: i128 = 72;

/// Which stretch of memory the strip shows.
struct Scale {
    first: i128,
    /// How many units one cell holds: a power of two.
    cell: i128,
}

impl Scale {
    /// Shows the origin too, unless the two places would then share a cell.
    fn new(expected: i128, actual: i128) -> Scale {
        let covering = |low: i128, high: i128| {
            let cell = ((high - low) / (CELLS - 6) + 1).unsigned_abs().next_power_of_two().cast_signed();
            Scale { first: (low.div_euclid(cell) - if low == 0 { 0 } else { 2 }) * cell, cell }
        };
        let (low, high) = (expected.min(actual), expected.max(actual));
        let whole = covering(low.min(0), high.max(0));
        if whole.index(expected) == whole.index(actual) { covering(low, high) } else { whole }
    }

    fn index(&self, at: i128) -> i128 {
        (at - self.first).div_euclid(self.cell)
    }
}

pub fn strip(witness: &Witness) -> String {
    let (expected, actual, unit) = (i128::from(witness.expected), i128::from(witness.actual), escape(witness.unit));
    let scale = Scale::new(expected, actual);
    let left = |index: i128| MARGIN + index * CELL_WIDTH;
    let rectangle = |class: &str, index: i128| {
        format!(
            "<rect class=\"{class}\" x=\"{}\" y=\"{TOP}\" width=\"{CELL_WIDTH}\" height=\"{}\"/>",
            left(index),
            BOTTOM - TOP
        )
    };
    let mut shapes: String = (0..CELLS).map(|index| rectangle("cell", index)).collect();
    let origin = left(scale.index(0).clamp(0, CELLS)) + CELL_WIDTH / 2;
    // Each route is an arrow from the origin, on its own side of the strip.
    for (class, value, edge, away) in [("expected", expected, TOP, -1), ("actual", actual, BOTTOM, 1)] {
        let (middle, lane) = (left(scale.index(value)) + CELL_WIDTH / 2, edge + 18 * away);
        let (anchor, shift) = if middle > WIDTH * 2 / 3 { ("end", 6) } else { ("start", -6) };
        let start = if (0..CELLS).contains(&scale.index(0)) {
            format!("M{origin} {edge}V{lane}")
        } else {
            format!("M{} {lane}", origin.min(WIDTH))
        };
        shapes += &rectangle(class, scale.index(value));
        shapes += &format!(
            "<g class=\"{class}\"><path d=\"{start}H{middle}V{tip}m-5 {back}l5 {ahead}l5 {back}\"/>\
             <text x=\"{}\" y=\"{}\" text-anchor=\"{anchor}\">{class} {value} {unit}</text></g>",
            middle + shift,
            lane + if away < 0 { -8 } else { 18 },
            tip = edge + 2 * away,
            back = 6 * away,
            ahead = -6 * away,
        );
    }
    let (first, end) = (scale.first, scale.first + CELLS * scale.cell);
    let relation = if actual < expected { "under" } else { "over" };
    let gap = (actual - expected).abs();
    format!(
        "<figure class=\"memory\"><svg role=\"img\" aria-label=\"expected {expected} {unit}, actual {actual} {unit}\" \
         viewBox=\"0 0 {WIDTH} 116\">{shapes}</svg><figcaption>The strip runs from {first} to {end} {unit}, with {} in a \
         cell. The actual value is {gap} {relation} the expected one.</figcaption></figure>",
        scale.cell
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_two_values_get_different_cells_on_the_strip() {
        let values =
            [i64::MIN, -8192, -1, 0, 1, 33, 34, 35, 8192, 8256, 1 << 31, i64::MAX - 1, i64::MAX].map(i128::from);
        for (a, b) in values.iter().flat_map(|&a| values.map(|b| (a, b))).filter(|(a, b)| a != b) {
            let scale = Scale::new(a, b);
            assert!(
                scale.index(a) != scale.index(b)
                    && [a, b].iter().all(|&address| (0..CELLS).contains(&scale.index(address)))
            );
        }
    }
}
