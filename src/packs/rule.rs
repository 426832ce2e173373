//! The rules and their pages.

use std::fmt;
use std::str::FromStr;

/// In order of precedence: a cause that breaks several is reported under the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Rule {
    IgnoredOffset,
    SubByteSize,
    LoadStoreMismatch,
    SwappedAxes,
    StepNotInverse,
    OffsetUnit,
    TileOffsetMismatch,
    DroppedTail,
    UnguardedTail,
    WrongStride,
    AssumedContiguous,
    DoubleStorageOffset,
    NarrowIndex,
    IndexWidthMismatch,
    ByteCount,
    MisalignedAccess,
    LayoutExceedsBuffer,
    LayoutOverlap,
    TensorMap,
    OutOfBounds,
    UninitializedRead,
    UnwrittenOutput,
    DataRace,
    BarrierDivergence,
    LaunchLimit,
    UnusedSuppression,
}

macro_rules! entry {
    ($rule:ident, $name:literal) => {
        (Rule::$rule, $name, include_str!(concat!("../../rules/", $name, ".md")))
    };
}

const TABLE: [(Rule, &str, &str); 26] = [
    entry!(IgnoredOffset, "ignored-offset"),
    entry!(SubByteSize, "sub-byte-size"),
    entry!(LoadStoreMismatch, "load-store-mismatch"),
    entry!(SwappedAxes, "swapped-axes"),
    entry!(StepNotInverse, "step-not-inverse"),
    entry!(OffsetUnit, "offset-unit"),
    entry!(TileOffsetMismatch, "tile-offset-mismatch"),
    entry!(DroppedTail, "dropped-tail"),
    entry!(UnguardedTail, "unguarded-tail"),
    entry!(WrongStride, "wrong-stride"),
    entry!(AssumedContiguous, "assumed-contiguous"),
    entry!(DoubleStorageOffset, "double-storage-offset"),
    entry!(NarrowIndex, "narrow-index"),
    entry!(IndexWidthMismatch, "index-width-mismatch"),
    entry!(ByteCount, "byte-count"),
    entry!(MisalignedAccess, "misaligned-access"),
    entry!(LayoutExceedsBuffer, "layout-exceeds-buffer"),
    entry!(LayoutOverlap, "layout-overlap"),
    entry!(TensorMap, "tensor-map"),
    entry!(OutOfBounds, "out-of-bounds"),
    entry!(UninitializedRead, "uninitialized-read"),
    entry!(UnwrittenOutput, "unwritten-output"),
    entry!(DataRace, "data-race"),
    entry!(BarrierDivergence, "barrier-divergence"),
    entry!(LaunchLimit, "launch-limit"),
    entry!(UnusedSuppression, "unused-suppression"),
];

impl Rule {
    pub fn all() -> impl Iterator<Item = Rule> {
        TABLE.iter().map(|entry| entry.0)
    }

    pub fn name(self) -> &'static str {
        TABLE[self as usize].1
    }

    pub fn page(self) -> &'static str {
        TABLE[self as usize].2
    }

    /// The line under the page's title.
    pub fn summary(self) -> &'static str {
        self.page().lines().nth(2).unwrap_or("")
    }

    /// The first paragraph of the page's section on mending, as one line.
    pub fn advice(self) -> String {
        let section = self.page().lines().skip_while(|line| *line != "## How to mend it").skip(2);
        section.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(name: &str) -> Result<Rule, String> {
        match Rule::all().min_by_key(|rule| strsim::levenshtein(rule.name(), name)) {
            Some(rule) if rule.name() == name => Ok(rule),
            nearest => Err(format!("unknown rule `{name}`; the nearest is `{}`", nearest.map_or("", Rule::name))),
        }
    }
}
