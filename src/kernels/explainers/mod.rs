//! One file for each rule that names the cause of a fault in a kernel.

pub mod assumed_contiguous;
pub mod byte_count;
pub mod double_storage_offset;
pub mod dropped_tail;
pub mod index_width_mismatch;
pub mod layout_exceeds_buffer;
pub mod layout_overlap;
pub mod load_store_mismatch;
pub mod misaligned_access;
pub mod narrow_index;
pub mod offset_unit;
pub mod unguarded_tail;
pub mod wrong_stride;
