//! What each instruction does to memory and to registers. The headings are those of chapter 9.7 of NVIDIA's
//! "Parallel Thread Execution ISA", in which each instruction has a section under its own name.

use Behaviour::{Collective, Data, Does, Gives, Idle, Integer, Unknown};

use super::syntax::Instruction;
use crate::program::{Atomic, Fold};
use crate::symbolic::Op;

/// A name is that of a function in `rules/ptx.toml`, after `addrlint_ptx_`.
#[derive(Clone, Copy)]
pub enum Behaviour {
    /// It changes no register and no memory.
    Idle,
    /// Its results are data, and it touches no memory that addresses lead to.
    Data,
    /// The same, once all lanes of the warp have come.
    Collective,
    /// On integers, its result is that function's of the other operands. On other numbers, it is data.
    Integer(&'static str),
    Move,
    Load,
    Store,
    Atomic(Atomic),
    /// Each of its 8 by 8 matrices has rows of 16 bytes, whose addresses eight lanes give.
    Matrices,
    /// The function is given all operands.
    Does(&'static str),
    /// The function is given all operands but the first, which gets its result.
    Gives(&'static str),
    /// A product whose operands in shared memory are given by descriptors.
    WarpgroupProduct,
    Jump,
    Unknown,
}

/// The start of an opcode, and then qualifiers that it must have. The first row that fits counts.
const TABLE: &[(&[&str], Behaviour)] = &[
    // Integer arithmetic, comparison and selection, logic and shift instructions.
    (&["add cc", "sub cc", "mad cc", "add sat", "sub sat", "cvt sat", "cvt pack"], Data),
    (&["add"], Integer("add")),
    (&["sub"], Integer("sub")),
    (&["mul lo", "mad lo"], Integer("mad")),
    (&["mul hi", "mad hi"], Integer("mad_high")),
    (&["mul wide", "mad wide"], Integer("mad_wide")),
    (&["div"], Integer("div")),
    (&["rem"], Integer("rem")),
    (&["min"], Integer("min")),
    (&["max"], Integer("max")),
    (&["abs"], Integer("abs")),
    (&["neg"], Integer("neg")),
    (&["popc"], Integer("popc")),
    (&["clz"], Integer("clz")),
    (&["bfind shiftamt", "bfind s32", "bfind s64"], Unknown),
    (&["bfind"], Integer("bfind")),
    (&["bfe"], Integer("bfe")),
    (&["bfi"], Integer("bfi")),
    (&["setp eq"], Integer("eq")),
    (&["setp ne"], Integer("ne")),
    (&["setp lt", "setp lo"], Integer("lt")),
    (&["setp le", "setp ls"], Integer("le")),
    (&["setp gt", "setp hi"], Integer("gt")),
    (&["setp ge", "setp hs"], Integer("ge")),
    (&["selp"], Integer("selp")),
    (&["and"], Integer("and")),
    (&["or"], Integer("or")),
    (&["xor"], Integer("xor")),
    (&["not pred", "cnot"], Integer("cnot")),
    (&["not"], Integer("not")),
    (&["lop3"], Integer("lop3")),
    (&["shf l wrap"], Integer("shf_left_wrap")),
    (&["shf r wrap"], Integer("shf_right_wrap")),
    (&["shf l"], Integer("shf_left")),
    (&["shf r"], Integer("shf_right")),
    (&["shl"], Integer("shl")),
    (&["shr"], Integer("shr")),
    // Floating-point and video instructions.
    (&["mul", "mad", "fma", "rcp", "sqrt", "rsqrt", "sin", "cos", "lg2", "ex2", "tanh", "copysign", "testp"], Data),
    (&["setp", "set", "dp4a", "dp2a", "vadd4", "vsub4", "createpolicy"], Data),
    // Data movement and conversion instructions. An address is the same number in every state space.
    (&["mov"], Behaviour::Move),
    (&["cvt", "cvta"], Integer("same")),
    (&["prmt"], Integer("prmt")),
    (&["shfl.sync bfly"], Gives("shuffle_xor")),
    (&["shfl.sync up"], Gives("shuffle_up")),
    (&["shfl.sync down"], Gives("shuffle_down")),
    (&["shfl.sync idx"], Gives("shuffle")),
    (&["st.async", "red.async"], Does("remote")),
    (&["st.bulk"], Unknown),
    (&["ld", "ldu", "multimem.ld_reduce"], Behaviour::Load),
    (&["st", "multimem.st"], Behaviour::Store),
    (&["prefetch", "prefetchu", "applypriority", "discard", "cp.async.bulk.prefetch"], Idle),
    (&["mapa"], Gives("map_to_peer")),
    // Asynchronous copies.
    (&["cp.async.commit_group"], Does("commit")),
    (&["cp.async.wait_group"], Does("wait_group")),
    (&["cp.async.wait_all"], Does("wait_all")),
    (&["cp.async.mbarrier.arrive noinc"], Does("arrive_after_copies")),
    (&["cp.async.mbarrier.arrive"], Does("hold_for_copies")),
    (&["cp.async.ca", "cp.async.cg"], Does("copy")),
    (&["cp.async.bulk.commit_group"], Does("commit_bulk")),
    (&["cp.async.bulk.wait_group"], Does("wait_bulk")),
    (&["cp.async.bulk.tensor im2col", "cp.async.bulk.tensor tile::gather4"], Unknown),
    (&["cp.async.bulk.tensor im2col_no_offs", "cp.async.bulk.tensor tile::scatter4"], Unknown),
    (&["cp.async.bulk.tensor multicast", "cp.async.bulk.tensor cta_group::2"], Does("load_tile_for_cluster")),
    (&["cp.async.bulk.tensor mbarrier"], Does("load_tile")),
    (&["cp.async.bulk.tensor"], Does("store_tile")),
    (&["cp.reduce.async.bulk.tensor"], Does("reduce_tile")),
    (&["cp.async.bulk multicast"], Does("load_bulk_for_cluster")),
    (&["cp.async.bulk mbarrier"], Does("load_bulk")),
    (&["cp.async.bulk"], Does("store_bulk")),
    (&["cp.reduce.async.bulk bulk_group"], Does("reduce_bulk")),
    // Control flow instructions.
    (&["bra"], Behaviour::Jump),
    // Parallel synchronization and communication instructions.
    (&["barrier.cluster.wait"], Does("sync_cluster")),
    (&["barrier.cluster"], Idle),
    (&["bar.warp.sync"], Does("sync_warp")),
    (&["bar red", "barrier red"], Gives("vote_in_block")),
    (&["bar arrive", "barrier arrive"], Does("arrive_at_named")),
    (&["bar", "barrier"], Does("sync_named")),
    (&["membar", "fence", "griddepcontrol", "mbarrier.inval"], Idle),
    (&["atom exch"], Behaviour::Atomic(Atomic::Exchange)),
    (&["atom cas"], Behaviour::Atomic(Atomic::CompareAndSwap)),
    (&["atom add", "red add"], Behaviour::Atomic(Atomic::Apply(Op::Add))),
    (&["atom or", "red or"], Behaviour::Atomic(Atomic::Apply(Op::Or))),
    (&["atom min", "red min"], Behaviour::Atomic(Atomic::Fold(Fold::Min))),
    (&["atom max", "red max"], Behaviour::Atomic(Atomic::Fold(Fold::Max))),
    (&["atom", "red", "multimem.red"], Behaviour::Atomic(Atomic::Other)),
    (&["vote.sync ballot"], Gives("ballot")),
    (&["vote.sync any"], Gives("any")),
    (&["vote.sync all"], Gives("all")),
    (&["activemask"], Gives("active")),
    (&["elect.sync"], Gives("elect")),
    (&["redux.sync", "match"], Data),
    (&["mbarrier shared::cluster", "mbarrier.arrive_drop", "mbarrier.complete_tx"], Does("remote")),
    (&["mbarrier.init"], Does("init")),
    (&["mbarrier.expect_tx"], Does("expect")),
    (&["mbarrier.arrive expect_tx"], Gives("expect_and_arrive")),
    (&["mbarrier.arrive"], Gives("arrive")),
    (&["mbarrier.try_wait parity", "mbarrier.test_wait parity"], Gives("test_parity")),
    (&["mbarrier.try_wait", "mbarrier.test_wait"], Gives("test_token")),
    // Warp level matrix multiply-accumulate instructions.
    (&["ldmatrix b16", "stmatrix b16"], Behaviour::Matrices),
    (&["mma", "movmatrix"], Collective),
    // Asynchronous warpgroup level matrix multiply-accumulate instructions.
    (&["wgmma.mma_async sp"], Unknown),
    (&["wgmma.mma_async"], Behaviour::WarpgroupProduct),
    (&["wgmma.fence"], Idle),
    (&["wgmma.commit_group"], Does("commit_products")),
    (&["wgmma.wait_group"], Does("wait_products")),
    // TensorCore 5th generation family instructions. Tensor memory is not watched.
    (&["tcgen05.mma cta_group::2", "tcgen05.commit cta_group::2", "tcgen05.commit multicast"], Does("remote")),
    (&["tcgen05.mma sp"], Unknown),
    (&["tcgen05.mma"], Does("product")),
    (&["tcgen05.commit"], Does("arrive_after_products")),
    (&["tcgen05.alloc"], Does("allocate")),
    (&["tcgen05.ld"], Data),
    (&["tcgen05"], Idle),
    // Miscellaneous instructions.
    (&["nanosleep", "setmaxnreg", "pmevent", "brkpt"], Idle),
    (&["trap"], Does("trap")),
];

pub fn behaviour(instruction: &Instruction<'_>) -> Behaviour {
    let fits = |pattern: &&str| {
        let mut words = pattern.split(' ');
        let rest = words.next().and_then(|start| instruction.opcode.strip_prefix(start));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', ':']))
            && words.all(|word| instruction.has(word))
    };
    TABLE.iter().find(|(patterns, _)| patterns.iter().any(fits)).map_or(Unknown, |row| row.1)
}
