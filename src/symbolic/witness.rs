//! Points to try, and making a failing one small. A point gives each variable as a multiple of its step.

use super::Variable;

/// A point with distinct values, each variable at 1 by itself, a larger point, and all at 1, where remainders carry.
pub fn grid(variables: &[Variable]) -> Vec<Vec<i64>> {
    let spread = |values: [i64; 6]| -> Vec<i64> {
        variables.iter().zip(values.iter().cycle()).map(|(it, value)| (it.least + value).min(it.most)).collect()
    };
    let mut points = vec![spread([2, 3, 1, 5, 7, 3])];
    for (index, variable) in variables.iter().enumerate().filter(|(_, it)| it.least == 0 && it.most > 0) {
        let mut point: Vec<i64> = variables.iter().map(|it| it.least).collect();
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
