//! What a check is asked to work out.

/// What to work out besides verdicts and findings.
#[derive(Clone, Copy, Default)]
pub struct Wanted {
    /// Each check's address formulas.
    pub formulas: bool,
    /// How to run each finding, and how to run each other check.
    pub plans: bool,
    pub experiments: bool,
    /// Leave out what hides each finding, which takes further instances of its class to find.
    pub brief: bool,
    /// Whether pedantic findings may be shown, so that they need plans too.
    pub pedantic: bool,
    /// Follow every caller of a Python launcher, so that the contracts are those of the outermost functions.
    pub contracts: bool,
    /// Leave out the runs that can show only clauses, as when a caller is asked about an error.
    pub errors_only: bool,
    /// Run each launch at its round inputs alone, for an editor's first answer.
    pub first_look: bool,
    /// The sizes that the project says must work.
    pub sizes: Option<Sizes>,
}

/// What must work. A limit that such inputs can pass is an error if the project states them.
#[derive(Clone, Copy)]
pub struct Sizes {
    /// The largest batch, token or row count, and the largest other extent.
    pub outermost: i128,
    pub inner: i128,
    /// The bytes that all tensors of a launch may take.
    pub memory: i128,
}
