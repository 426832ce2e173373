//! Tells a project's tests, examples and benchmarks from the rest of it.

use std::path::Path;

use super::workspace::Workspace;

/// Folders whose calls are examples of use, and no promise about the others.
pub const SAMPLES: [&str; 8] = ["test", "tests", "testing", "example", "examples", "bench", "benchmark", "benchmarks"];

/// Only folders inside the workspace count, so that it does not matter where a repository is cloned.
pub fn is_sample(workspace: &Workspace, path: &Path) -> bool {
    workspace.inside(path).iter().any(|folder| SAMPLES.iter().any(|sample| folder == *sample))
}
