//! Rules that need more than a law. `step-not-inverse` and `tile-offset-mismatch` are laws alone, and live in the packs, as
//! do the parts of `load-store-mismatch` and `offset-unit` that are about classes.

pub mod assumed_contiguous;
pub mod byte_count;
pub mod double_storage_offset;
pub mod dropped_tail;
pub mod ignored_offset;
pub mod index_width_mismatch;
pub mod layout_exceeds_buffer;
pub mod layout_overlap;
pub mod load_store_mismatch;
pub mod misaligned_access;
pub mod narrow_index;
pub mod offset_unit;
pub mod sub_byte_size;
pub mod swapped_axes;
pub mod unguarded_tail;
pub mod wrong_stride;
