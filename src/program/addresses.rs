//! Where everything lies in the one flat address space.

pub const MAX_PRIVATE_BYTES: u32 = 1 << 22;
pub const PRIVATE_BASE: i64 = 1 << 16;
/// Where every string literal lies. It is not null, and lies below all that leads to memory.
pub const TEXT_ADDRESS: i64 = 3 << 21;
pub const FRAGMENT_BASE: i64 = 1 << 24;
/// Slots this far to either side of the fragment are still told apart, so that an overrun shows as a wrong slot.
pub const FRAGMENT_MARGIN: i64 = 1 << 20;
/// Low enough to survive a cast to a 32-bit shared-memory address.
pub const BUFFER_BASE: i64 = 1 << 30;

/// CUDA's built-in variables, of three 32-bit parts each. They open the outermost frame, in this order.
pub const COORDINATES: [&str; 4] = ["threadIdx", "blockIdx", "blockDim", "gridDim"];
pub const COORDINATE_BYTES: u32 = 12;

/// Each further buffer lies in the middle of a range of this many bits. No 32-bit offset leads out of it.
const RANGE_BITS: u32 = 40;
const FIRST_STATIC: i64 = 1 << 10;
const FIRST_TABLE: i64 = 1 << 20;

/// Memory that stores nothing, and whose accesses are recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Buffer {
    /// The one that laws are about.
    Main,
    /// What another pointer leads to.
    Other(u32),
    /// A variable in shared or global memory, by its number in the linker.
    Static(u32),
}

/// What lies at an address above the fragment.
pub enum Far {
    Buffer(Buffer, i64),
    /// A table of indices, whose entries grow by this factor.
    Table {
        factor: i64,
        offset: i64,
    },
}

impl Buffer {
    pub fn address(self) -> i64 {
        match self {
            Buffer::Main => BUFFER_BASE,
            Buffer::Other(number) => start(1 + i64::from(number)),
            Buffer::Static(number) => start(FIRST_STATIC + i64::from(number)),
        }
    }
}

pub fn table_address(number: u32) -> i64 {
    start(FIRST_TABLE + i64::from(number))
}

fn start(range: i64) -> i64 {
    (range << RANGE_BITS) + BUFFER_BASE
}

impl Far {
    pub fn at(address: i64) -> Far {
        let range = address.wrapping_sub(BUFFER_BASE).wrapping_add(1 << (RANGE_BITS - 1)) >> RANGE_BITS;
        let offset = address.wrapping_sub(start(range));
        match range {
            1..FIRST_STATIC => Far::Buffer(Buffer::Other(range as u32 - 1), offset),
            FIRST_STATIC..FIRST_TABLE => Far::Buffer(Buffer::Static((range - FIRST_STATIC) as u32), offset),
            _ if (FIRST_TABLE..FIRST_TABLE + FIRST_STATIC).contains(&range) => {
                Far::Table { factor: range - FIRST_TABLE + 2, offset }
            }
            _ => Far::Buffer(Buffer::Main, address.wrapping_sub(BUFFER_BASE)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Global,
    Shared,
    DynamicShared,
}
