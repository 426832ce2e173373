//! Declarations, statements and expressions, with spans. Names are unresolved and templates uninstantiated.

mod decl;
mod name;
mod obstacle;
mod paths;
mod python;
mod syntax;
mod visible;
mod walk;

pub use decl::*;
pub use name::Name;
pub use obstacle::Obstacle;
pub use python::{add_targets, assigned_names, is_annotated, is_constexpr};
pub use syntax::*;
pub use visible::Visible;
