//! Calls a finding's real entry point at the witness, and looks at the result from outside: in Python by a `script`
//! that holds its own checks, and in CUDA by a `program` under compute-sanitizer.

pub mod program;
pub mod script;

use super::{Difference, Evidence, Outcome};
use crate::findings::{CallPlan, Sign};

/// What a call showed.
pub enum Seen {
    Fault(String),
    NoFault(String),
    /// It could not be made, or could not have shown the fault. The kernel may still be run alone.
    Nothing(String),
}

impl Seen {
    /// The error is why there is no verdict.
    pub fn into_outcome(self, call: &CallPlan) -> Result<Outcome, String> {
        let values = Vec::from_iter(call.values.iter().map(|(name, value)| format!("{name} = {value}"))).join(", ");
        let at = if values.is_empty() { values } else { format!(" at {values}") };
        let name = call.names.last().map_or("", String::as_str);
        match self {
            Seen::Fault(seen) => Ok(Outcome::Differs(Difference {
                expected: 0,
                actual: 1,
                values: call.values.clone(),
                evidence: Evidence::Call(format!("`{name}` was called{at}, and {seen}")),
            })),
            Seen::NoFault(seen) => Ok(Outcome::Agrees(Some(format!("`{name}` was called{at}, and {seen}")))),
            Seen::Nothing(reason) => Err(format!("a call of `{name}` settles nothing: {reason}")),
        }
    }
}

/// The tool of compute-sanitizer that sees a kind of fault.
fn tool_for(sign: &Sign) -> &'static str {
    match sign {
        Sign::Overrun | Sign::Refusal | Sign::Layout => "memcheck",
        Sign::Unwritten | Sign::LeftOut => "initcheck",
        Sign::Race => "racecheck",
        Sign::Divergence => "synccheck",
    }
}
