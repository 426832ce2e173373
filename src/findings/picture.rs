//! A faulty buffer in its tensor's shape: which block touches each element, and where the fault is.

#[derive(Clone, Debug)]
pub struct Picture {
    pub name: String,
    /// Those of its tensor, or else its length.
    pub sizes: Vec<i64>,
    /// The elements in a row of the picture, and the number of its first row, which is negative before the buffer.
    pub row_length: i64,
    pub first_row: i64,
    /// How many rows and columns of elements one cell stands for.
    pub scale: [i64; 2],
    pub columns: usize,
    pub cells: Vec<Patch>,
    /// The blocks that ran, as the cells number them.
    pub blocks: Vec<[u32; 3]>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Patch {
    /// Whether it lies in the buffer.
    pub is_inside: bool,
    /// The first block that touches it.
    pub block: Option<usize>,
    pub mark: Option<Mark>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// Nothing has touched it, or written it.
    Missed,
    Overrun,
    Raced,
}
