//! A faulty buffer in its tensor's shape: which block touches each element, and where the fault is.

use super::stage::Stage;
use super::symptom::Symptom;
use crate::findings::{Mark, Patch, Picture};
use crate::machine::block::{Allocation, FaultKind, Footprint, Visit};
use crate::program::Space;

/// A picture has at most this many rows and columns. A buffer with one axis is cut into rows.
const MAX_ROWS: i64 = 48;
const MAX_COLUMNS: i64 = 96;
const LINE: i64 = 64;

/// `visits` are those of the run that shows the symptom.
pub fn draw(stage: &Stage<'_, '_>, allocations: &[Allocation], visits: &[Visit], symptom: &Symptom) -> Option<Picture> {
    let (number, fault) = match symptom {
        Symptom::Fault(fault, _) => (fault.object?.allocation?, Some(fault)),
        Symptom::Tail(tail) => (stage.buffers.iter().position(|handed| handed.buffer == tail.buffer)?, None),
    };
    let allocation = allocations.get(number)?;
    let element = allocation.element;
    let is_seen = |visit: &&Visit| {
        let is_its_block = allocation.space == Space::Global || fault.is_some_and(|fault| fault.block == visit.block);
        let is_wanted = !matches!(symptom, Symptom::Tail(tail) if tail.writes && !visit.writes);
        visit.allocation == number && is_its_block && is_wanted
    };
    let mut ranges = Vec::new();
    for visit in visits.iter().filter(is_seen) {
        let own = Footprint::of(&visit.offsets, &visit.mask).ranges(visit.width.into());
        ranges.extend(
            own.into_iter().map(|(from, to)| (from.div_euclid(element), (to - 1).div_euclid(element) + 1, visit)),
        );
    }
    let end = ranges.iter().map(|range| range.1).max().unwrap_or(0);
    let marked = if let Symptom::Tail(tail) = symptom { tail.index } else { fault?.offset.div_euclid(element) };
    let length = allocation.size.map_or(end.max(marked + 1), |size| size / element).max(1);
    let forms = stage.buffers.get(number).map_or(&[][..], |handed| &handed.sizes);
    let sizes = forms.iter().map(|&size| i64::try_from(stage.value(size)?).ok()).collect::<Option<Vec<_>>>();
    let sizes = sizes.filter(|sizes| sizes.len() > 1 && sizes.iter().all(|&size| size > 0)).unwrap_or(vec![length]);
    let row_length = if let [_, .., last] = sizes[..] { last } else { LINE.max(length / MAX_ROWS / LINE * LINE) };
    // What lies outside gets as much room again as the buffer, at most.
    let start = ranges.iter().map(|range| range.0).min().unwrap_or(0).clamp(-length, 0);
    let end = end.clamp(length, 2 * length);
    let (first_row, last_row) = (start.div_euclid(row_length), (end - 1) / row_length);
    let scale = [(last_row - first_row) / MAX_ROWS + 1, (row_length - 1) / MAX_COLUMNS + 1];
    let columns = ((row_length - 1) / scale[1] + 1) as usize;
    let cells = vec![Patch::default(); ((last_row - first_row) / scale[0] + 1) as usize * columns];
    let (name, blocks) = (allocation.name.to_string(), Vec::new());
    let mut picture = Picture { name, sizes, row_length, first_row, scale, columns, cells, blocks };
    picture.paint((0, length), |cell| cell.is_inside = true);
    for &(from, to, visit) in &ranges {
        let block = picture.blocks.iter().position(|&known| known == visit.block).unwrap_or(picture.blocks.len());
        picture.blocks.extend((block == picture.blocks.len()).then_some(visit.block));
        picture.paint((from.max(start), to.min(end)), |cell| cell.block = cell.block.or(Some(block)));
        for outside in [(from.max(start), to.min(0)), (from.max(length), to.min(end))] {
            picture.paint(outside, |cell| cell.mark = Some(Mark::Overrun));
        }
    }
    ranges.sort_by_key(|range| range.0);
    let mark = match fault.map(|fault| fault.kind) {
        None | Some(FaultKind::Unwritten(_)) => Mark::Missed,
        Some(FaultKind::Race) => Mark::Raced,
        Some(_) => Mark::Overrun,
    };
    let (mut reached, mut furthest) = (0, None::<&Visit>);
    for &(from, to, visit) in &ranges {
        let is_rival = furthest.is_some_and(|other| other.block != visit.block && (other.writes || visit.writes));
        match mark {
            Mark::Missed if fault.is_none() => {
                picture.paint((reached, from.min(length)), |cell| cell.mark = Some(mark))
            }
            Mark::Raced if is_rival => picture.paint((from, to.min(reached)), |cell| cell.mark = Some(mark)),
            _ => {}
        }
        (reached, furthest) = if to > reached { (to, Some(visit)) } else { (reached, furthest) };
    }
    picture.paint((reached, if fault.is_none() { length } else { 0 }), |cell| cell.mark = Some(mark));
    let marked = marked.clamp(start, end - 1);
    picture.paint((marked, marked + 1), |cell| cell.mark = Some(mark));
    Some(picture)
}

impl Picture {
    /// Changes the cells that hold a range of elements.
    fn paint(&mut self, (mut from, to): (i64, i64), change: impl Fn(&mut Patch)) {
        while from < to {
            let (row, column) = (from.div_euclid(self.row_length), from.rem_euclid(self.row_length));
            let last = (column + (to - from)).min(self.row_length) - 1;
            let line = (row - self.first_row) / self.scale[0] * self.columns as i64;
            let cells = (line + column / self.scale[1]) as usize..=(line + last / self.scale[1]) as usize;
            self.cells.get_mut(cells).into_iter().flatten().for_each(&change);
            // Whole rows that share their cells with one that is done are skipped.
            let rows = if column == 0 { ((to - from) / self.row_length - 1).clamp(1, self.scale[0]) } else { 1 };
            from = (row + rows) * self.row_length;
        }
    }
}
