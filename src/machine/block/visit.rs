//! One access of many lanes: as the monitors are shown it, and as they keep it.

use super::lanes::Lanes;
use super::value::Value;
use crate::ir::Name;
use crate::program::{RANK, Shadow, Shape};
use crate::source::Span;

/// One access of all the lanes in a mask.
#[derive(Clone, Copy)]
pub struct Access<'v> {
    pub address: &'v Value,
    pub mask: &'v Lanes,
    pub width: u32,
    pub alignment: u32,
    pub writes: bool,
    pub is_atomic: bool,
    pub span: Span,
}

/// One access of all its lanes.
#[derive(Clone)]
pub struct Visit {
    pub allocation: usize,
    pub offsets: Lanes,
    pub mask: Lanes,
    pub width: u32,
    pub writes: bool,
    pub is_atomic: bool,
    pub span: Span,
    pub call: Option<(Name, Span)>,
    pub block: [u32; 3],
    pub shadow: Shadow,
    /// How many barriers of the grid and of the block, and how many of the listed meetings, came before it.
    pub phase: u32,
    pub barriers: u32,
    pub meetings: usize,
    /// Where it waits to end, if it is asynchronous.
    pub queue: Option<Queue>,
    /// The scalars that it stores, each with its distance from the start and its size.
    pub stored: Vec<(u32, u32, Value)>,
}

impl Visit {
    /// Those of some threads that make it, each with its offset.
    pub fn places(&self, members: &[usize], threads: Shape) -> Vec<(usize, i64)> {
        if members.len() < threads.count() {
            let active = members.iter().filter(|&&thread| self.mask.at(thread_at(thread as u32)) != 0);
            return active.map(|&thread| (thread, self.offsets.at(thread_at(thread as u32)))).collect();
        }
        let (offsets, mask) = (self.offsets.expand(threads), self.mask.expand(threads));
        (0..threads.count()).filter(|&thread| mask[thread] != 0).map(|thread| (thread, offsets[thread])).collect()
    }

    pub fn covers(&self, start: i64, byte: i64) -> bool {
        (0..i64::from(self.width)).contains(&byte.wrapping_sub(start))
    }

    /// The scalar that one lane stores over a byte, and which of its bytes that is.
    pub fn stored_at(&self, lane: [u32; RANK], byte: i64) -> Option<(&Value, u32)> {
        let distance = u32::try_from(byte.wrapping_sub(self.offsets.at(lane))).ok()?;
        let (start, _, value) =
            self.stored.iter().find(|(start, size, _)| (*start..start + size).contains(&distance))?;
        Some((value, distance - start))
    }
}

/// Where a thread's asynchronous operations wait to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    /// `cp.async`.
    Copies,
    /// Bulk copies that are committed in groups, and those whose bytes an mbarrier counts.
    Bulk,
    Counted,
    Products,
}

pub fn thread_at(number: u32) -> [u32; RANK] {
    [0, 0, 0, 0, number]
}
