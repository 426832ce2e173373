//! Which threads a piece of code may make wait for each other.

use super::code::{Barrier, Builtin, Code};
use super::function::{Linker, Meets};
use super::gap::Gap;

impl Code {
    /// The most that any way through it does, with all that it calls.
    pub fn meets(&self, linker: &mut dyn Linker) -> Meets {
        let mut most = match self {
            Code::Call(function, ..) => linker.meets(*function),
            Code::Builtin(Builtin::Barrier(Barrier::Warp), ..) => Meets::Warp,
            Code::Builtin(Builtin::Barrier(_) | Builtin::Protocol(_), ..) | Code::Fail(_) => Meets::Block,
            Code::Havoc(havoc, _) if havoc.calls || matches!(havoc.gap, Gap::Code(_)) => Meets::Block,
            _ => Meets::Nobody,
        };
        self.for_each_part(|part| most = if most == Meets::Block { most } else { most.max(part.meets(linker)) });
        most
    }
}
