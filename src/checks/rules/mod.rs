//! Rules that need more than a law. `load-store-mismatch`, `step-not-inverse`, `offset-unit` and
//! `tile-offset-mismatch` are laws alone, and live in the packs.

pub mod ignored_offset;
pub mod sub_byte_size;
pub mod swapped_axes;
