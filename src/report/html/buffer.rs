//! A faulty buffer in its tensor's shape, coloured by the block that touches each element.

use super::escape;
use crate::findings::{Mark, Picture};

const WIDTH: usize = 960;
const MAX_CELL: usize = 15;
/// How many blocks the legend names.
const MAX_NAMED: usize = 8;
const MARKS: [(Mark, &str); 3] = [(Mark::Missed, "missed"), (Mark::Overrun, "overrun"), (Mark::Raced, "raced")];

/// Neighbours get hues that are far apart, and none gets the red of a mark.
fn colour(block: usize) -> String {
    format!("hsl({} 55% 66%)", 70 + block * 137 % 220)
}

pub fn figure(picture: &Picture) -> String {
    let Picture { sizes, row_length, scale, columns, cells, blocks, .. } = picture;
    let (side, name) = ((WIDTH / columns).min(MAX_CELL), escape(&picture.name));
    let mut shapes = String::new();
    for (row, line) in cells.chunks(*columns).enumerate() {
        let mut column = 0;
        for run in line.chunk_by(|first, second| first == second) {
            let place = format!(
                "x=\"{}\" y=\"{}\" width=\"{}\" height=\"{side}\"",
                column * side,
                row * side,
                run.len() * side
            );
            column += run.len();
            shapes += &match (run[0].block, run[0].is_inside) {
                (Some(block), true) => {
                    format!("<rect class=\"touched\" data-block=\"{block}\" style=\"fill:{}\" {place}/>", colour(block))
                }
                (None, true) => format!("<rect class=\"cell\" {place}/>"),
                (_, false) => String::new(),
            };
            let class = MARKS.iter().find(|(mark, _)| Some(*mark) == run[0].mark);
            shapes.extend(class.map(|(_, class)| format!("<rect class=\"{class}\" {place}/>")));
        }
    }
    let named = blocks.iter().take(MAX_NAMED).enumerate().map(|(number, [x, y, z])| {
        format!("<span><i style=\"background:{}\"></i>block ({x}, {y}, {z})</span>", colour(number))
    });
    let more = (blocks.len() > MAX_NAMED).then(|| format!("<span>and {} more</span>", blocks.len() - MAX_NAMED));
    let marks = MARKS.iter().filter(|(mark, _)| cells.iter().any(|cell| cell.mark == Some(*mark)));
    let legend: String = marks
        .map(|(_, class)| format!("<span><i class=\"{class}\"></i>{class}</span>"))
        .chain(named)
        .chain(more)
        .collect();
    let shape = Vec::from_iter(sizes.iter().map(i64::to_string)).join(" × ");
    let merged = if *scale == [1, 1] { String::new() } else { format!(" A cell holds {} × {}.", scale[0], scale[1]) };
    format!(
        "<figure class=\"buffer\"><svg role=\"img\" aria-label=\"the elements of {name}\" viewBox=\"-1 -1 {} {}\" \
         style=\"max-width:{}px\">{shapes}</svg><figcaption><p><code>{name}</code> has {shape} elements, in rows of \
         {row_length}.{merged}</p><p class=\"legend\">{legend}</p></figcaption></figure>",
        columns * side + 2,
        cells.len() / columns * side + 2,
        columns * side + 2,
    )
}
