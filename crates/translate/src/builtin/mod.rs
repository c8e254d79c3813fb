//! OpenCL C's built-in functions, and the SPIR-V instructions that they stand for.
//!
//! A [`Row`] of [`FUNCTIONS`] names an instruction, says where each of its operands comes from,
//! and says how its result becomes the function's. Both directions read the same rows, so most
//! new built-ins need only a new row.

mod mangle;
mod names;

use spirula_spec::{BuiltIn, Op};

pub(super) use self::mangle::{ACCESS, CType, Class, demangle, mangle};
pub(super) use self::names::*;
use super::tables::{Table, table};

/// What a work-item function returns.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Item {
    /// One of three `size_t`s, or this for any other dimension.
    PerDimension(u64),
    Size,
    Int,
    Mask,
}

pub(super) const WORK_ITEMS: Table<(BuiltIn, Item)> = table! {
    "get_global_id" => (BuiltIn::GlobalInvocationId, Item::PerDimension(0)),
    "get_local_id" => (BuiltIn::LocalInvocationId, Item::PerDimension(0)),
    "get_group_id" => (BuiltIn::WorkgroupId, Item::PerDimension(0)),
    "get_global_offset" => (BuiltIn::GlobalOffset, Item::PerDimension(0)),
    "get_global_size" => (BuiltIn::GlobalSize, Item::PerDimension(1)),
    "get_local_size" => (BuiltIn::WorkgroupSize, Item::PerDimension(1)),
    "get_enqueued_local_size" => (BuiltIn::EnqueuedWorkgroupSize, Item::PerDimension(1)),
    "get_num_groups" => (BuiltIn::NumWorkgroups, Item::PerDimension(1)),
    "get_global_linear_id" => (BuiltIn::GlobalLinearId, Item::Size),
    "get_local_linear_id" => (BuiltIn::LocalInvocationIndex, Item::Size),
    "get_work_dim" => (BuiltIn::WorkDim, Item::Int),
    "get_sub_group_size" => (BuiltIn::SubgroupSize, Item::Int),
    "get_max_sub_group_size" => (BuiltIn::SubgroupMaxSize, Item::Int),
    "get_num_sub_groups" => (BuiltIn::NumSubgroups, Item::Int),
    "get_enqueued_num_sub_groups" => (BuiltIn::NumEnqueuedSubgroups, Item::Int),
    "get_sub_group_id" => (BuiltIn::SubgroupId, Item::Int),
    "get_sub_group_local_id" => (BuiltIn::SubgroupLocalInvocationId, Item::Int),
    "get_sub_group_eq_mask" => (BuiltIn::SubgroupEqMask, Item::Mask),
    "get_sub_group_ge_mask" => (BuiltIn::SubgroupGeMask, Item::Mask),
    "get_sub_group_gt_mask" => (BuiltIn::SubgroupGtMask, Item::Mask),
    "get_sub_group_le_mask" => (BuiltIn::SubgroupLeMask, Item::Mask),
    "get_sub_group_lt_mask" => (BuiltIn::SubgroupLtMask, Item::Mask),
};

/// Where one operand of an instruction comes from. Unless a variant says otherwise, its first
/// number is the index of the function's argument.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    /// The argument itself, whose integers are signed unless the instruction is for unsigned ones.
    Arg(u8),
    Unsigned(u8),
    /// An `int` that stands for a boolean.
    Truth(u8),
    /// The top bit of each component.
    Signs(u8),
    /// A pointer to const.
    ReadOnly(u8),
    /// A pointer to void.
    Bytes(u8),
    /// This argument and those after it, as one scalar or vector.
    Ids(u8),
    /// The first argument: a pointer to a volatile integer in global or local memory.
    Volatile,
    /// The first argument: a pointer to an atomic type.
    Atomic,
    /// The first argument: a pointer to an `atomic_flag`.
    Flag,
    /// What the second argument points to, which then receives the result.
    Expected,
    /// A `memory_scope`, or this scope if the call has none.
    Scope(u8, u8),
    /// A `memory_order`; sequential consistency if the call has none.
    Order(u8),
    /// The first argument is `cl_mem_fence_flags`, and these are the bits of the order.
    Fence(u8),
    /// The first argument is `cl_mem_fence_flags`, and the second a `memory_order`.
    OrderedFence,
    /// A pipe with this access qualifier.
    Pipe(u8, u8),
    /// The kernel of a block.
    Invoke(u8),
    /// A word of a block's literal, which starts with its size and its alignment.
    BlockWord(u8, u8),
    /// The scope that the name has in place of `*`.
    Group,
    /// The group operation that the name has in place of `#`.
    Scan,
    /// A constant `int`.
    Const(u8),
    Literal(u8),
    /// A stride of 1, as a `size_t`.
    Contiguous,
    /// A null pointer to events.
    NoEvents,
}

/// How a function's result comes from the instruction's.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Returns {
    Itself,
    /// A boolean as an `int`.
    Int,
    /// A boolean as an `int`, or in a vector as all ones.
    Relation,
    /// Memory semantics as `cl_mem_fence_flags`.
    FenceFlags,
    /// The result plus this.
    Offset(u16),
}

/// How a call of a built-in function maps to one instruction.
#[derive(Clone, Copy)]
pub(super) struct Row {
    /// The instruction for each [`Class`] of the first argument; `OpNop` where there is none.
    pub ops: [Op; 3],
    pub returns: Returns,
    sources: &'static [Source],
}

impl Row {
    /// Where each operand of the instruction comes from.
    pub fn sources(&self) -> &[Source] {
        self.sources
    }

    const fn returns(mut self, returns: Returns) -> Self {
        self.returns = returns;
        self
    }
}

/// A function whose instruction depends on the type of its first argument.
const fn by_class(signed: Op, unsigned: Op, float: Op, sources: &'static [Source]) -> Row {
    Row {
        ops: [signed, unsigned, float],
        returns: Returns::Itself,
        sources,
    }
}

/// A function with one instruction for all types.
const fn row(op: Op, sources: &'static [Source]) -> Row {
    by_class(op, op, op, sources)
}

/// A function that takes only integers.
const fn ints(op: Op, sources: &'static [Source]) -> Row {
    by_class(op, op, Op::Nop, sources)
}

/// A function that returns its instruction's boolean as an `int`.
const fn test(op: Op, sources: &'static [Source]) -> Row {
    row(op, sources).returns(Returns::Int)
}

/// A relational function, which returns 1 for a true scalar and -1 for a true component.
const fn relation(op: Op, sources: &'static [Source]) -> Row {
    row(op, sources).returns(Returns::Relation)
}

use Source::*;

// The numbers of SPIR-V's scopes.
const DEVICE: u8 = 1;
const WORKGROUP: u8 = 2;
const SUBGROUP: u8 = 3;
const SUB: Source = Const(SUBGROUP);
const RELAXED: Source = Const(0);

// The operand lists that several rows share. `OLD_` is for the atomics of OpenCL 1.
const ONE: &[Source] = &[Arg(0)];
const TWO: &[Source] = &[Arg(0), Arg(1)];
const THREE: &[Source] = &[Arg(0), Arg(1), Arg(2)];
const FOUR: &[Source] = &[Arg(0), Arg(1), Arg(2), Arg(3)];
const OLD_STEP: &[Source] = &[Volatile, Const(DEVICE), RELAXED];
const OLD_UPDATE: &[Source] = &[Volatile, Const(DEVICE), RELAXED, Arg(1)];
const UPDATE: &[Source] = &[Atomic, Scope(3, DEVICE), Order(2), Arg(1)];
const SWAP: &[Source] = &[
    Atomic,
    Scope(5, DEVICE),
    Order(3),
    Order(4),
    Arg(2),
    Expected,
];
const SCAN: &[Source] = &[Group, Scan, Arg(0)];
const PARTIAL: &[Source] = &[SUB, Scan, Arg(0)];
const PARTIAL_TRUTH: &[Source] = &[SUB, Scan, Truth(0)];
const CLUSTER: &[Source] = &[SUB, Literal(3), Arg(0), Unsigned(1)];
const CLUSTER_TRUTH: &[Source] = &[SUB, Literal(3), Truth(0), Unsigned(1)];
const LANE: &[Source] = &[SUB, Arg(0), Unsigned(1)];
const BALLOT: &[Source] = &[SUB, Unsigned(0)];
const PACKET: &[Source] = &[Arg(0), Bytes(1), Arg(2), Arg(3)];
const RESERVED: &[Source] = &[Arg(0), Arg(1), Arg(2), Bytes(3), Arg(4), Arg(5)];
const GROUP_PIPE: &[Source] = &[Group, Arg(0), Arg(1), Arg(2), Arg(3)];
const KERNEL: &[Source] = &[Invoke(0), Bytes(1), BlockWord(1, 0), BlockWord(1, 1)];
const RANGE: &[Source] = &[
    Arg(0),
    Invoke(1),
    Bytes(2),
    BlockWord(2, 0),
    BlockWord(2, 1),
];

/// The functions that are one instruction each. Where several fit an instruction, the first is
/// its name. One that starts with two underscores is clang's own, and is not mangled.
pub(super) const FUNCTIONS: Table<Row> = table! {
    "dot" => row(Op::Dot, TWO),
    "any" => test(Op::Any, &[Signs(0)]),
    "all" => test(Op::All, &[Signs(0)]),
    "isnan" => relation(Op::IsNan, ONE),
    "isinf" => relation(Op::IsInf, ONE),
    "isfinite" => relation(Op::IsFinite, ONE),
    "isnormal" => relation(Op::IsNormal, ONE),
    "signbit" => relation(Op::SignBitSet, ONE),
    "isequal" => relation(Op::FOrdEqual, TWO),
    "isnotequal" => relation(Op::FUnordNotEqual, TWO),
    "isgreater" => relation(Op::FOrdGreaterThan, TWO),
    "isgreaterequal" => relation(Op::FOrdGreaterThanEqual, TWO),
    "isless" => relation(Op::FOrdLessThan, TWO),
    "islessequal" => relation(Op::FOrdLessThanEqual, TWO),
    "islessgreater" => relation(Op::FOrdNotEqual, TWO),
    "isordered" => relation(Op::Ordered, TWO),
    "isunordered" => relation(Op::Unordered, TWO),

    "barrier" => row(Op::ControlBarrier, &[Const(WORKGROUP), Const(WORKGROUP), Fence(0x10)]),
    "work_group_barrier" => row(Op::ControlBarrier, &[Const(WORKGROUP), Scope(1, WORKGROUP), Fence(0x10)]),
    "sub_group_barrier" => row(Op::ControlBarrier, &[SUB, Scope(1, SUBGROUP), Fence(0x10)]),
    "mem_fence" => row(Op::MemoryBarrier, &[Const(WORKGROUP), Fence(0x8)]),
    "read_mem_fence" => row(Op::MemoryBarrier, &[Const(WORKGROUP), Fence(0x2)]),
    "write_mem_fence" => row(Op::MemoryBarrier, &[Const(WORKGROUP), Fence(0x4)]),
    "atomic_work_item_fence" => row(Op::MemoryBarrier, &[Scope(2, DEVICE), OrderedFence]),

    "atomic_add" => ints(Op::AtomicIAdd, OLD_UPDATE),
    "atomic_sub" => ints(Op::AtomicISub, OLD_UPDATE),
    "atomic_and" => ints(Op::AtomicAnd, OLD_UPDATE),
    "atomic_or" => ints(Op::AtomicOr, OLD_UPDATE),
    "atomic_xor" => ints(Op::AtomicXor, OLD_UPDATE),
    "atomic_min" => by_class(Op::AtomicSMin, Op::AtomicUMin, Op::Nop, OLD_UPDATE),
    "atomic_max" => by_class(Op::AtomicSMax, Op::AtomicUMax, Op::Nop, OLD_UPDATE),
    "atomic_xchg" => row(Op::AtomicExchange, OLD_UPDATE),
    "atomic_inc" => ints(Op::AtomicIIncrement, OLD_STEP),
    "atomic_dec" => ints(Op::AtomicIDecrement, OLD_STEP),
    "atomic_cmpxchg" => ints(Op::AtomicCompareExchange, &[Volatile, Const(DEVICE), RELAXED, RELAXED, Arg(2), Arg(1)]),
    "atomic_load_explicit" => row(Op::AtomicLoad, &[Atomic, Scope(2, DEVICE), Order(1)]),
    "atomic_store_explicit" => row(Op::AtomicStore, UPDATE),
    "atomic_exchange_explicit" => row(Op::AtomicExchange, UPDATE),
    "atomic_fetch_add_explicit" => by_class(Op::AtomicIAdd, Op::AtomicIAdd, Op::AtomicFAddEXT, UPDATE),
    "atomic_fetch_sub_explicit" => ints(Op::AtomicISub, UPDATE),
    "atomic_fetch_and_explicit" => ints(Op::AtomicAnd, UPDATE),
    "atomic_fetch_or_explicit" => ints(Op::AtomicOr, UPDATE),
    "atomic_fetch_xor_explicit" => ints(Op::AtomicXor, UPDATE),
    "atomic_fetch_min_explicit" => by_class(Op::AtomicSMin, Op::AtomicUMin, Op::AtomicFMinEXT, UPDATE),
    "atomic_fetch_max_explicit" => by_class(Op::AtomicSMax, Op::AtomicUMax, Op::AtomicFMaxEXT, UPDATE),
    "atomic_compare_exchange_strong_explicit" => row(Op::AtomicCompareExchange, SWAP),
    "atomic_compare_exchange_weak_explicit" => row(Op::AtomicCompareExchange, SWAP),
    "atomic_flag_test_and_set_explicit" => row(Op::AtomicFlagTestAndSet, &[Flag, Scope(2, DEVICE), Order(1)]),
    "atomic_flag_clear_explicit" => row(Op::AtomicFlagClear, &[Flag, Scope(2, DEVICE), Order(1)]),
    "atomic_init" => row(Op::Store, &[Atomic, Arg(1)]),

    "*_all" => test(Op::GroupAll, &[Group, Truth(0)]),
    "*_any" => test(Op::GroupAny, &[Group, Truth(0)]),
    "*_broadcast" => row(Op::GroupBroadcast, &[Group, Arg(0), Ids(1)]),
    "*_#_add" => by_class(Op::GroupIAdd, Op::GroupIAdd, Op::GroupFAdd, SCAN),
    "*_#_min" => by_class(Op::GroupSMin, Op::GroupUMin, Op::GroupFMin, SCAN),
    "*_#_max" => by_class(Op::GroupSMax, Op::GroupUMax, Op::GroupFMax, SCAN),
    "async_work_group_copy" =>
        row(Op::GroupAsyncCopy, &[Const(WORKGROUP), Arg(0), ReadOnly(1), Unsigned(2), Contiguous, Arg(3)]),
    "async_work_group_strided_copy" =>
        row(Op::GroupAsyncCopy, &[Const(WORKGROUP), Arg(0), ReadOnly(1), Unsigned(2), Unsigned(3), Arg(4)]),
    "wait_group_events" => row(Op::GroupWaitEvents, &[Const(WORKGROUP), Arg(0), Arg(1)]),

    "sub_group_elect" => test(Op::GroupNonUniformElect, &[SUB]),
    "sub_group_non_uniform_all" => test(Op::GroupNonUniformAll, &[SUB, Truth(0)]),
    "sub_group_non_uniform_any" => test(Op::GroupNonUniformAny, &[SUB, Truth(0)]),
    "sub_group_non_uniform_all_equal" => test(Op::GroupNonUniformAllEqual, &[SUB, Arg(0)]),
    "sub_group_non_uniform_broadcast" => row(Op::GroupNonUniformBroadcast, LANE),
    "sub_group_broadcast_first" => row(Op::GroupNonUniformBroadcastFirst, &[SUB, Arg(0)]),
    "sub_group_ballot" => row(Op::GroupNonUniformBallot, &[SUB, Truth(0)]),
    "sub_group_inverse_ballot" => test(Op::GroupNonUniformInverseBallot, BALLOT),
    "sub_group_ballot_bit_extract" => test(Op::GroupNonUniformBallotBitExtract, &[SUB, Unsigned(0), Unsigned(1)]),
    "sub_group_ballot_bit_count" => row(Op::GroupNonUniformBallotBitCount, &[SUB, Literal(0), Unsigned(0)]),
    "sub_group_ballot_inclusive_scan" => row(Op::GroupNonUniformBallotBitCount, &[SUB, Literal(1), Unsigned(0)]),
    "sub_group_ballot_exclusive_scan" => row(Op::GroupNonUniformBallotBitCount, &[SUB, Literal(2), Unsigned(0)]),
    "sub_group_ballot_find_lsb" => row(Op::GroupNonUniformBallotFindLSB, BALLOT),
    "sub_group_ballot_find_msb" => row(Op::GroupNonUniformBallotFindMSB, BALLOT),
    "sub_group_shuffle" => row(Op::GroupNonUniformShuffle, LANE),
    "sub_group_shuffle_xor" => row(Op::GroupNonUniformShuffleXor, LANE),
    "sub_group_shuffle_up" => row(Op::GroupNonUniformShuffleUp, LANE),
    "sub_group_shuffle_down" => row(Op::GroupNonUniformShuffleDown, LANE),
    "intel_sub_group_shuffle" => row(Op::SubgroupShuffleINTEL, &[Arg(0), Unsigned(1)]),
    "intel_sub_group_shuffle_xor" => row(Op::SubgroupShuffleXorINTEL, &[Arg(0), Unsigned(1)]),
    "intel_sub_group_shuffle_up" => row(Op::SubgroupShuffleUpINTEL, &[Arg(0), Arg(1), Unsigned(2)]),
    "intel_sub_group_shuffle_down" => row(Op::SubgroupShuffleDownINTEL, &[Arg(0), Arg(1), Unsigned(2)]),
    "sub_group_rotate" => row(Op::GroupNonUniformRotateKHR, &[SUB, Arg(0), Arg(1)]),
    "sub_group_clustered_rotate" => row(Op::GroupNonUniformRotateKHR, &[SUB, Arg(0), Arg(1), Unsigned(2)]),
    "sub_group_non_uniform_#_add" =>
        by_class(Op::GroupNonUniformIAdd, Op::GroupNonUniformIAdd, Op::GroupNonUniformFAdd, PARTIAL),
    "sub_group_non_uniform_#_mul" =>
        by_class(Op::GroupNonUniformIMul, Op::GroupNonUniformIMul, Op::GroupNonUniformFMul, PARTIAL),
    "sub_group_non_uniform_#_min" =>
        by_class(Op::GroupNonUniformSMin, Op::GroupNonUniformUMin, Op::GroupNonUniformFMin, PARTIAL),
    "sub_group_non_uniform_#_max" =>
        by_class(Op::GroupNonUniformSMax, Op::GroupNonUniformUMax, Op::GroupNonUniformFMax, PARTIAL),
    "sub_group_non_uniform_#_and" => ints(Op::GroupNonUniformBitwiseAnd, PARTIAL),
    "sub_group_non_uniform_#_or" => ints(Op::GroupNonUniformBitwiseOr, PARTIAL),
    "sub_group_non_uniform_#_xor" => ints(Op::GroupNonUniformBitwiseXor, PARTIAL),
    "sub_group_non_uniform_#_logical_and" => test(Op::GroupNonUniformLogicalAnd, PARTIAL_TRUTH),
    "sub_group_non_uniform_#_logical_or" => test(Op::GroupNonUniformLogicalOr, PARTIAL_TRUTH),
    "sub_group_non_uniform_#_logical_xor" => test(Op::GroupNonUniformLogicalXor, PARTIAL_TRUTH),
    "sub_group_clustered_reduce_add" =>
        by_class(Op::GroupNonUniformIAdd, Op::GroupNonUniformIAdd, Op::GroupNonUniformFAdd, CLUSTER),
    "sub_group_clustered_reduce_mul" =>
        by_class(Op::GroupNonUniformIMul, Op::GroupNonUniformIMul, Op::GroupNonUniformFMul, CLUSTER),
    "sub_group_clustered_reduce_min" =>
        by_class(Op::GroupNonUniformSMin, Op::GroupNonUniformUMin, Op::GroupNonUniformFMin, CLUSTER),
    "sub_group_clustered_reduce_max" =>
        by_class(Op::GroupNonUniformSMax, Op::GroupNonUniformUMax, Op::GroupNonUniformFMax, CLUSTER),
    "sub_group_clustered_reduce_and" => ints(Op::GroupNonUniformBitwiseAnd, CLUSTER),
    "sub_group_clustered_reduce_or" => ints(Op::GroupNonUniformBitwiseOr, CLUSTER),
    "sub_group_clustered_reduce_xor" => ints(Op::GroupNonUniformBitwiseXor, CLUSTER),
    "sub_group_clustered_reduce_logical_and" => test(Op::GroupNonUniformLogicalAnd, CLUSTER_TRUTH),
    "sub_group_clustered_reduce_logical_or" => test(Op::GroupNonUniformLogicalOr, CLUSTER_TRUTH),
    "sub_group_clustered_reduce_logical_xor" => test(Op::GroupNonUniformLogicalXor, CLUSTER_TRUTH),

    "get_image_channel_order" => row(Op::ImageQueryOrder, ONE).returns(Returns::Offset(0x10B0)),
    "get_image_channel_data_type" => row(Op::ImageQueryFormat, ONE).returns(Returns::Offset(0x10D0)),
    "get_image_num_samples" => row(Op::ImageQuerySamples, ONE),
    "get_image_num_mip_levels" => row(Op::ImageQueryLevels, ONE),

    "__to_global" => row(Op::GenericCastToPtrExplicit, &[Bytes(0), Literal(5)]),
    "__to_local" => row(Op::GenericCastToPtrExplicit, &[Bytes(0), Literal(4)]),
    "__to_private" => row(Op::GenericCastToPtrExplicit, &[Bytes(0), Literal(7)]),
    "get_fence" => row(Op::GenericPtrMemSemantics, &[Bytes(0)]).returns(Returns::FenceFlags),

    "__read_pipe_2" => row(Op::ReadPipe, PACKET),
    "__write_pipe_2" => row(Op::WritePipe, PACKET),
    "__read_pipe_4" => row(Op::ReservedReadPipe, RESERVED),
    "__write_pipe_4" => row(Op::ReservedWritePipe, RESERVED),
    "__reserve_read_pipe" => row(Op::ReserveReadPipePackets, FOUR),
    "__reserve_write_pipe" => row(Op::ReserveWritePipePackets, FOUR),
    "__commit_read_pipe" => row(Op::CommitReadPipe, FOUR),
    "__commit_write_pipe" => row(Op::CommitWritePipe, FOUR),
    "__*_reserve_read_pipe" => row(Op::GroupReserveReadPipePackets, GROUP_PIPE),
    "__*_reserve_write_pipe" => row(Op::GroupReserveWritePipePackets, GROUP_PIPE),
    "__*_commit_read_pipe" => row(Op::GroupCommitReadPipe, GROUP_PIPE),
    "__*_commit_write_pipe" => row(Op::GroupCommitWritePipe, GROUP_PIPE),
    "__get_pipe_num_packets_ro" => row(Op::GetNumPipePackets, &[Pipe(0, 0), Arg(1), Arg(2)]),
    "__get_pipe_num_packets_wo" => row(Op::GetNumPipePackets, THREE),
    "__get_pipe_max_packets_ro" => row(Op::GetMaxPipePackets, &[Pipe(0, 0), Arg(1), Arg(2)]),
    "__get_pipe_max_packets_wo" => row(Op::GetMaxPipePackets, THREE),
    "is_valid_reserve_id" => row(Op::IsValidReserveId, ONE),

    "get_default_queue" => row(Op::GetDefaultQueue, &[]),
    "create_user_event" => row(Op::CreateUserEvent, &[]),
    "retain_event" => row(Op::RetainEvent, ONE),
    "release_event" => row(Op::ReleaseEvent, ONE),
    "is_valid_event" => row(Op::IsValidEvent, ONE),
    "set_user_event_status" => row(Op::SetUserEventStatus, TWO),
    "capture_event_profiling_info" => row(Op::CaptureEventProfilingInfo, &[Arg(0), Arg(1), Bytes(2)]),
    "enqueue_marker" => row(Op::EnqueueMarker, &[Arg(0), Unsigned(1), ReadOnly(2), Arg(3)]),
    "__enqueue_kernel_basic_events" => row(Op::EnqueueKernel, &[
        Arg(0), Arg(1), Arg(2), Arg(3), Arg(4), Arg(5), Invoke(6), Bytes(7), BlockWord(7, 0), BlockWord(7, 1),
    ]),
    "__enqueue_kernel_basic" => row(Op::EnqueueKernel, &[
        Arg(0), Arg(1), Arg(2), Const(0), NoEvents, NoEvents, Invoke(3), Bytes(4), BlockWord(4, 0), BlockWord(4, 1),
    ]),
    "__get_kernel_work_group_size_impl" => row(Op::GetKernelWorkGroupSize, KERNEL),
    "__get_kernel_preferred_work_group_size_multiple_impl" => row(Op::GetKernelPreferredWorkGroupSizeMultiple, KERNEL),
    "__get_kernel_max_sub_group_size_for_ndrange_impl" => row(Op::GetKernelNDrangeMaxSubGroupSize, RANGE),
    "__get_kernel_sub_group_count_for_ndrange_impl" => row(Op::GetKernelNDrangeSubGroupCount, RANGE),
};

/// The SPIR-V scope of each `memory_scope`.
pub(super) const SCOPES: [u64; 5] = [4, 2, 1, 0, 3];

/// The memory semantics of each `memory_order`. OpenCL has no order 1, which is C's `consume`.
pub(super) const ORDERS: [u64; 6] = [0, 0x2, 0x2, 0x4, 0x8, 0x10];

/// The memory semantics of each bit of `cl_mem_fence_flags`: local, global and image memory.
pub(super) const FENCES: [u64; 3] = [0x100, 0x200, 0x800];
