//! How far a launch was simulated.

use crate::program::Gap;
use crate::source::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    NotRun,
    /// A gap hides some access.
    Partly,
    Ran,
}

impl Status {
    pub fn name(self) -> &'static str {
        ["not-run", "partly", "ran"][self as usize]
    }
}

/// How far a launch was simulated.
#[derive(Clone, Debug)]
pub struct Simulation {
    pub status: Status,
    /// Whether the code leaves none of its sizes open.
    pub is_fixed: bool,
    /// Whether its sizes, or the way to it, hang on code that was not followed.
    pub is_vague: bool,
    pub gaps: Vec<(Gap, Span)>,
    /// The accesses that were made.
    pub reached: Vec<Span>,
    /// The whole of the kernel.
    pub kernel: Option<Span>,
    /// What its runs compute, if a fix is being proved.
    pub rungs: Vec<Rung>,
}

impl Simulation {
    pub fn not_run(gap: Gap, span: Span) -> Simulation {
        Simulation {
            status: Status::NotRun,
            is_fixed: false,
            is_vague: true,
            gaps: vec![(gap, span)],
            reached: Vec::new(),
            kernel: None,
            rungs: Vec::new(),
        }
    }

    /// Whether there may be no such instance at all, since no input leads to it or passes its own assertions.
    fn is_void(&self) -> bool {
        self.status == Status::NotRun
            && self.gaps.iter().all(|(gap, _)| matches!(gap, Gap::NoLegalValues | Gap::Refused(_)))
    }

    /// Takes in another instance of the launch. A summary is as weak as its weakest part.
    pub fn absorb(&mut self, other: Simulation) {
        if self.is_void() {
            *self = other;
        } else if !other.is_void() {
            self.status = if self.status == other.status { self.status } else { Status::Partly };
            let new: Vec<_> =
                other.gaps.into_iter().filter(|new| self.gaps.iter().all(|known| known.0 != new.0)).collect();
            self.gaps.extend(new);
            self.rungs.extend(other.rungs);
            self.reached.extend(other.reached);
            self.reached.sort_unstable_by_key(|span| (span.file.0, span.start, span.end));
            self.reached.dedup();
            self.kernel = self.kernel.or(other.kernel);
        }
    }
}

#[derive(Clone, Debug)]
pub struct Rung {
    /// In terms that an edit leaves alone.
    pub inputs: RungKey,
    /// Of the elements of global memory that each block touches, and of the inputs that feed each one that is stored.
    /// `None` if the run has a fault, or the code refuses it.
    pub digest: Option<u64>,
    /// How many bytes it stores inside the buffers that have an extent, with or without a fault. `None` unless all
    /// blocks ran.
    pub stored: Option<usize>,
    /// Whether a run with no fault counts as one that worked. At ragged sizes that takes an extent for every buffer.
    pub is_sure: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RungKey {
    /// The entry point, the kernel's instance, and how many launches of that come first.
    pub launch: (String, String, usize),
    pub values: Vec<(String, i128)>,
}
