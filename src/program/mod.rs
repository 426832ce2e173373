//! The typed program that classes and kernels are lowered to, and the gaps in it. Knows no syntax.

mod addresses;
mod code;
mod function;
mod gap;
mod meetings;
mod shadow;
mod shape;
mod stop;

pub use addresses::{
    BUFFER_BASE, Buffer, COORDINATE_BYTES, COORDINATES, FRAGMENT_BASE, FRAGMENT_MARGIN, Far, MAX_PRIVATE_BYTES,
    PRIVATE_BASE, Space, TEXT_ADDRESS, table_address,
};
pub use code::{Atomic, Barrier, Builtin, Code, Exposure, Fold, FunctionId, Havoc, Number, Protocol, Real};
pub use function::{Body, Callee, Linker, Meets, SLOT_BYTES, StaticVariable, Traits};
pub use gap::{Gap, Limit};
pub use shadow::Shadow;
pub use shape::{RANK, Shape};
pub use stop::{Cause, Outcome, Stop};
