//! A launch as the child process gets it, with every buffer placed in one range of addresses.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::findings::Setup;

pub const FILE: &str = "job.json";

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub entry: String,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// The one block that does anything.
    pub only: Option<[u32; 3]>,
    pub shared: u32,
    /// Where each buffer starts.
    pub origins: Vec<i64>,
    /// The parts of the range that have memory behind them, in order.
    pub spans: Vec<Span>,
    /// Where each watched element starts, and the bytes in one.
    pub cells: Vec<i64>,
    pub width: usize,
    pub reads: bool,
    pub writes: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Span {
    pub bytes: Range<i64>,
    pub constant: Option<(i64, usize)>,
    pub watched: bool,
    pub region: usize,
}

impl Job {
    pub fn new(index: usize, setup: &Setup) -> Job {
        let (watch, mut origins, mut spans) = (&setup.watch, Vec::new(), Vec::<Span>::new());
        for (at, region) in setup.regions.iter().enumerate() {
            let origin =
                spans.last().map_or(0, |span| span.bytes.end) - region.spans.first().map_or(0, |range| range.start);
            spans.extend(region.spans.iter().map(|range| Span {
                bytes: origin + range.start..origin + range.end,
                constant: region.constant,
                watched: at == watch.region,
                region: at,
            }));
            origins.push(origin);
        }
        Job {
            entry: format!("addrlint_launch_{index}"),
            grid: setup.grid,
            block: setup.block,
            only: setup.only.map(|only| only[0]),
            shared: setup.shared.max(mirrored_bytes(setup)),
            cells: watch.cells.iter().map(|cell| origins[watch.region] + cell.element * watch.width).collect(),
            origins,
            spans,
            width: watch.width as usize,
            reads: watch.reads,
            writes: watch.writes,
        }
    }

    pub fn size(&self) -> i64 {
        self.spans.last().map_or(0, |span| span.bytes.end)
    }

    /// The grid, the block, the first block to run and the one past the last.
    pub fn sizes(&self) -> Vec<u32> {
        let blocks = self.only.map_or([[0; 3], self.grid], |block| [block, block.map(|index| index + 1)]);
        [self.grid, self.block, blocks[0], blocks[1]].concat()
    }
}

/// Dynamic shared memory that is watched gets a red zone, beyond the size that the launch asks for.
pub fn mirrored_bytes(setup: &Setup) -> u32 {
    let spans = setup.regions.get(setup.watch.region).filter(|_| setup.watch.shared).map(|region| &region.spans);
    spans.and_then(|spans| spans.iter().find(|span| span.contains(&0))).map_or(0, |span| span.end as u32)
}
