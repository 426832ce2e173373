//! Points to try, and making a failing one small. A point gives each variable as a multiple of its step.

use super::Variable;

/// A sweep takes every value below this, and above it those around each power of two.
const DENSE_SWEEP: i64 = 34;

/// A point with distinct values, each variable at 1 by itself, a larger point, and all at 1, where remainders carry.
pub fn grid(variables: &[Variable]) -> Vec<Vec<i64>> {
    let spread = |values: [i64; 6]| -> Vec<i64> {
        variables
            .iter()
            .zip(values.iter().cycle())
            .map(|(variable, value)| (variable.least + value).min(variable.most))
            .collect()
    };
    let mut points = vec![spread([2, 3, 1, 5, 7, 3])];
    for (index, variable) in
        variables.iter().enumerate().filter(|(_, variable)| variable.least == 0 && variable.most > 0)
    {
        let mut point: Vec<i64> = variables.iter().map(|other| other.least).collect();
        point[index] = variable.most.min(1);
        points.push(point);
    }
    points.extend([spread([1, 2, 6, 4, 2, 8]), spread([1; 6])]);
    points.dedup();
    points
}

/// Lowers each variable as far as `fails` stays true. Later variables go first, so the earliest one is kept.
pub fn shrink(variables: &[Variable], mut point: Vec<i64>, mut fails: impl FnMut(&[i64]) -> bool) -> Vec<i64> {
    for (index, variable) in variables.iter().enumerate().rev() {
        let start = point[index];
        let smaller = (variable.least..start).take(3).find(|&value| {
            point[index] = value;
            fails(&point)
        });
        point[index] = smaller.unwrap_or(start);
    }
    point
}

/// Each variable by itself, up to twice its period: once with the others at their least, and once from `base`.
pub fn sweep(variables: &[Variable], base: &[i64], period: impl Fn(usize) -> i64) -> Vec<Vec<i64>> {
    let least: Vec<i64> = variables.iter().map(|variable| variable.least).collect();
    let mut points = Vec::new();
    for (index, variable) in variables.iter().enumerate().filter(|(_, variable)| variable.least < variable.most) {
        let period = period(index).clamp(2, 1 << 24);
        let edges = (5..=period.ilog2() + 1).map(|power| 1 << power).chain([period, 2 * period - 2]);
        let mut values: Vec<i64> = (0..DENSE_SWEEP).chain(edges.flat_map(|edge| edge - 1..=edge + 1)).collect();
        values.retain(|value| (variable.least..=variable.most.min(2 * period - 1)).contains(value));
        values.sort_unstable();
        values.dedup();
        for (value, start) in values.into_iter().flat_map(|value| [(value, &least[..]), (value, base)]) {
            let mut point = start.to_vec();
            point[index] = value;
            points.push(point);
        }
    }
    points.dedup();
    points
}
