//! `index-width-mismatch`: of a forward kernel and its backward, one indexes in 64 bits and the other wraps in 32.

use crate::findings::{Finding, Related};
use crate::kernels::judged::Widths;
use crate::packs::Rule;

const DIRECTIONS: [(&str, &str); 7] = [
    ("forward", "backward"),
    ("Forward", "Backward"),
    ("FORWARD", "BACKWARD"),
    ("fwd", "bwd"),
    ("Fwd", "Bwd"),
    ("fprop", "bprop"),
    ("Fprop", "Bprop"),
];

/// The names that a kernel's sibling may have.
pub fn sibling_names(name: &str) -> Vec<String> {
    let mut names = Vec::new();
    for (forward, backward) in DIRECTIONS {
        if name.contains(backward) {
            names.extend([
                name.replace(backward, forward),
                name.replace(&format!("_{backward}"), ""),
                name.replace(backward, ""),
            ]);
        } else if name.contains(forward) {
            names.push(name.replace(forward, backward));
        }
    }
    names.retain(|other| other != name);
    names.dedup();
    names
}

/// Compares every run of a kernel with every run of its sibling.
pub fn compare(own: &[&Widths], sibling: &[&Widths], sibling_name: &str) -> Option<Finding> {
    let is_wide = |widths: &&&Widths| widths.wide.is_some() && widths.narrow.is_none();
    // A helper that both use is no difference between them.
    let wide = sibling.iter().find(is_wide)?.wide.filter(|&wide| own.iter().all(|widths| widths.wide != Some(wide)))?;
    let mut finding =
        own.iter().find_map(|widths| widths.narrow.clone()).filter(|_| !own.iter().any(|widths| is_wide(&widths)))?;
    finding.message += &format!(", where `{sibling_name}` indexes in 64 bits");
    (finding.rules, finding.pedantic) = (vec![Rule::IndexWidthMismatch], false);
    finding.related.insert(0, Related::new(format!("`{sibling_name}` has 64 bits here"), wide));
    Some(finding)
}
