//! What a probe saw, and how its two routes differ. The layout is that of `Observation` in `kernels/observe.cuh`.

use rustc_hash::FxHashSet;

use crate::findings::Experiment;

pub const LANES: usize = 32;
const SLOTS: usize = 2048;
const UNTOUCHED: i32 = i32::MIN;
pub const OBSERVATION_BYTES: usize = 24 + 4 * 2 * LANES * SLOTS;

pub fn scratch_bytes(window: usize) -> usize {
    1024 + 5 * window + 4 * LANES * SLOTS
}

/// One access that is out of place, in bytes from the buffer's start. A route that leaves the slot alone has `None`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row {
    pub thread: usize,
    /// The first byte of the fragment that the access serves.
    pub slot: usize,
    pub expected: Option<i64>,
    pub actual: Option<i64>,
}

pub struct Diff {
    pub rows: Vec<Row>,
    /// How many bytes both routes serve.
    pub compared: usize,
    /// The distance that the law expects, as the probe computed it.
    pub moves: i64,
    /// How many bytes of the first thread's fragment the reference route and the judged route serve.
    pub served: (i64, i64),
    /// Whether a route computes with the data that it moves, so that some of its addresses may be misread.
    pub blurred: bool,
}

impl Diff {
    pub fn new(bytes: &[u8], experiment: &Experiment) -> Option<Diff> {
        let (moves, table) = bytes.split_first_chunk::<8>().filter(|_| bytes.len() == OBSERVATION_BYTES)?;
        let (flags, table) = table.split_first_chunk::<16>()?;
        let flag = |index: usize| flags[4 * index] != 0;
        let addresses = table
            .as_chunks::<4>()
            .0
            .iter()
            .map(|&word| Some(i32::from_le_bytes(word)).filter(|&address| address != UNTOUCHED).map(i64::from));
        let addresses: Vec<Option<i64>> = addresses.collect();
        let (left, right) = addresses.split_at(LANES * SLOTS);
        let served = |side: &[Option<i64>]| side[..SLOTS].iter().flatten().count() as i64;
        let mut diff = Diff {
            rows: Vec::new(),
            compared: 0,
            moves: i64::from_le_bytes(*moves),
            served: (served(right), served(left)),
            blurred: flag(2) || flag(3),
        };
        let overwritten = |side: usize, table| {
            Overwritten::new(if flag(side) && experiment.predicted.is_none() { table } else { &[] })
        };
        let (lost_left, lost_right) = (overwritten(0, left), overwritten(1, right));
        let mut previous = (None, None);
        for (index, (&actual, &reference)) in left.iter().zip(right).enumerate() {
            let expected = reference.map(|address| address.wrapping_add(diff.moves));
            let both = actual.is_some() && expected.is_some();
            let own = |address: Option<i64>| address.filter(|_| experiment.same_addresses);
            let lost = actual.is_none() && lost_left.explains(index, own(expected))
                || expected.is_none() && lost_right.explains(index, own(actual));
            let differs =
                actual != expected && !lost && if both { experiment.same_addresses } else { experiment.same_slots };
            // Neighbouring bytes are one access, up to the widest that a thread can make.
            let continues =
                index % 16 != 0 && previous == (expected.map(|address| address - 1), actual.map(|address| address - 1));
            diff.compared += usize::from(both);
            diff.rows.extend((differs && !continues).then_some(Row {
                thread: index / SLOTS,
                slot: index % SLOTS,
                expected,
                actual,
            }));
            previous = (expected, actual);
        }
        Some(diff)
    }
}

/// Memory shows only the last of two stores to one byte. This tells which missing stores may have gone that way.
struct Overwritten {
    slots: FxHashSet<usize>,
    addresses: FxHashSet<i64>,
}

impl Overwritten {
    fn new(stores: &[Option<i64>]) -> Overwritten {
        let (slots, addresses) =
            stores.iter().enumerate().filter_map(|(index, store)| Some((index % SLOTS, (*store)?))).unzip();
        Overwritten { slots, addresses }
    }

    /// Another lane stores this slot, or another store took the byte where it belongs.
    fn explains(&self, index: usize, address: Option<i64>) -> bool {
        self.slots.contains(&(index % SLOTS)) || address.is_some_and(|address| self.addresses.contains(&address))
    }
}
