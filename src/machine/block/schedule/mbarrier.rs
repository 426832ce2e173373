//! The state of one mbarrier. A phase ends when no arrival is pending and all the bytes that it expects have come.

use super::Clock;

#[derive(Default)]
pub struct Mbarrier {
    /// Its entry in a clock.
    pub entry: usize,
    /// The arrivals of a phase. It is zero until the barrier is initialized.
    pub count: i64,
    pub pending: i64,
    pub awaited_bytes: i64,
    /// How many phases have ended, and how many had when it was last initialized.
    pub phase: u32,
    first_phase: u32,
    /// What all who have arrived knew, and the same at the end of the last phase.
    gathered: Vec<u32>,
    pub published: Option<Clock>,
}

pub fn join(known: &mut [u32], other: &[u32]) {
    known.iter_mut().zip(other).for_each(|(own, &other)| *own = other.max(*own));
}

impl Mbarrier {
    pub fn new(entry: usize, entries: usize) -> Mbarrier {
        Mbarrier { entry, gathered: vec![0; entries], ..Mbarrier::default() }
    }

    pub fn init(&mut self, count: i64) {
        let count = count.clamp(1, 1 << 20);
        (self.count, self.pending, self.awaited_bytes, self.first_phase) = (count, count, 0, self.phase);
    }

    /// The parity of the phase that is under way.
    pub fn parity(&self) -> i64 {
        ((self.phase - self.first_phase) & 1).into()
    }

    /// A phase that ends before the last of these arrivals knows nothing of those who make them.
    pub fn arrive(&mut self, mut count: i64, known: &[u32]) {
        while count > self.pending && self.awaited_bytes == 0 {
            (count, self.pending) = (count - self.pending, 0);
            self.settle();
        }
        join(&mut self.gathered, known);
        self.pending -= count;
        self.settle();
    }

    pub fn add_bytes(&mut self, bytes: i64) {
        self.awaited_bytes = self.awaited_bytes.saturating_add(bytes);
        self.settle();
    }

    fn settle(&mut self) {
        if self.pending <= 0 && self.awaited_bytes == 0 {
            self.phase += 1;
            self.gathered[self.entry] = self.phase;
            (self.pending, self.published) =
                ((self.pending + self.count).max(1), Some(self.gathered.as_slice().into()));
        }
    }
}
