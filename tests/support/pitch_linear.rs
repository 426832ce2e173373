//! Wrong and right fixes for CUTLASS's pitch-linear iterator, whose load and pointer offset are both wrong as released.

pub const HEADER: &str = "cutlass/transform/threadblock/regular_tile_iterator_pitch_linear.h";

/// A line's number, and what to replace in it with what.
pub type Edit = (usize, &'static str, &'static str);

/// Copies the load's mistake into the store.
pub const UPSTREAM_FIX: Edit = (207, "kContiguous +", "kContiguous / ThreadMap::kElementsPerAccess +");
pub const CONVERT_OFFSET: Edit = (234, "pointer_offset;", "pointer_offset * sizeof_bits<Element>::value / 8;");
pub const MENDED: [Edit; 4] = [
    (165, " / ThreadMap::kElementsPerAccess", ""),
    CONVERT_OFFSET,
    (248, "sizeof_bits<Element>::value *", ""),
    (249, " / 8", ""),
];

pub fn edited(released: &str, edits: &[Edit]) -> String {
    let mut lines: Vec<String> = released.lines().map(String::from).collect();
    for &(line, from, to) in edits {
        assert!(lines[line - 1].contains(from));
        lines[line - 1] = lines[line - 1].replace(from, to);
    }
    lines.join("\n")
}
