//! Tables that pair LLVM's keywords with SPIR-V's opcodes and enumerants.
//!
//! Each table serves both directions. Where several rows share a name or a value, the first wins.

use spirula_spec::{
    ExecutionMode, FPFastMathMode, FunctionControl, FunctionParameterAttribute as Parameter,
    LoopControl, Op, Scope, StorageClass,
};

/// A short list of named values, searched in order by name or by value.
pub(super) struct Table<T: 'static> {
    pub rows: &'static [(&'static str, T)],
}

macro_rules! table {
    ($($name:literal => $row:expr),* $(,)?) => {
        $crate::tables::Table { rows: &[$(($name, $row)),*] }
    };
}
pub(super) use table;

impl<T: Copy> Table<T> {
    /// Each name with its value, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, T)> + use<T> {
        self.rows.iter().copied()
    }

    /// The first value with this name.
    pub fn get(&self, name: &str) -> Option<T> {
        self.iter()
            .find_map(|(row_name, value)| (row_name == name).then_some(value))
    }

    /// The first value that passes a test, with its name.
    pub fn find(&self, test: impl Fn(T) -> bool) -> Option<(&'static str, T)> {
        self.iter().find(|&(_, value)| test(value))
    }

    /// The first name of this value.
    pub fn name(&self, value: T) -> Option<&'static str>
    where
        T: PartialEq,
    {
        self.find(|other| other == value).map(|(name, _)| name)
    }
}

/// The storage class of each address space, by its number.
pub(super) const SPACES: [StorageClass; 5] = [
    StorageClass::Function,
    StorageClass::CrossWorkgroup,
    StorageClass::UniformConstant,
    StorageClass::Workgroup,
    StorageClass::Generic,
];

pub(super) const BINARY: Table<Op> = table! {
    "add" => Op::IAdd, "fadd" => Op::FAdd, "mul" => Op::IMul, "fmul" => Op::FMul, "sub" => Op::ISub,
    "fsub" => Op::FSub, "and" => Op::BitwiseAnd, "or" => Op::BitwiseOr, "xor" => Op::BitwiseXor,
    "shl" => Op::ShiftLeftLogical, "lshr" => Op::ShiftRightLogical, "ashr" => Op::ShiftRightArithmetic,
    "udiv" => Op::UDiv, "sdiv" => Op::SDiv, "fdiv" => Op::FDiv, "urem" => Op::UMod, "srem" => Op::SRem,
    "frem" => Op::FRem,
};

/// The operations on `i1` that SPIR-V has for booleans.
pub(super) const LOGICAL: Table<Op> = table! {
    "and" => Op::LogicalAnd, "or" => Op::LogicalOr, "xor" => Op::LogicalNotEqual,
};

pub(super) const INT_PREDICATES: Table<Op> = table! {
    "eq" => Op::IEqual, "ne" => Op::INotEqual, "ult" => Op::ULessThan, "ule" => Op::ULessThanEqual,
    "ugt" => Op::UGreaterThan, "uge" => Op::UGreaterThanEqual, "slt" => Op::SLessThan, "sle" => Op::SLessThanEqual,
    "sgt" => Op::SGreaterThan, "sge" => Op::SGreaterThanEqual, "eq" => Op::LogicalEqual, "eq" => Op::PtrEqual,
    "ne" => Op::PtrNotEqual,
};

pub(super) const FLOAT_PREDICATES: Table<Op> = table! {
    "oeq" => Op::FOrdEqual, "one" => Op::FOrdNotEqual, "olt" => Op::FOrdLessThan, "ole" => Op::FOrdLessThanEqual,
    "ogt" => Op::FOrdGreaterThan, "oge" => Op::FOrdGreaterThanEqual, "ord" => Op::Ordered, "ueq" => Op::FUnordEqual,
    "une" => Op::FUnordNotEqual, "ult" => Op::FUnordLessThan, "ule" => Op::FUnordLessThanEqual,
    "ugt" => Op::FUnordGreaterThan, "uge" => Op::FUnordGreaterThanEqual, "uno" => Op::Unordered,
    "one" => Op::LessOrGreater,
};

/// The casts whose instruction does not depend on their types.
pub(super) const CASTS: Table<Op> = table! {
    "fptoui" => Op::ConvertFToU, "fptosi" => Op::ConvertFToS, "uitofp" => Op::ConvertUToF,
    "sitofp" => Op::ConvertSToF, "ptrtoint" => Op::ConvertPtrToU, "inttoptr" => Op::ConvertUToPtr,
    "addrspacecast" => Op::PtrCastToGeneric, "addrspacecast" => Op::GenericCastToPtr,
    "ptrtoaddr" => Op::ConvertPtrToU,
};

pub(super) const FAST_MATH: Table<FPFastMathMode> = table! {
    "fast" => FPFastMathMode::Fast, "nnan" => FPFastMathMode::NotNaN, "ninf" => FPFastMathMode::NotInf,
    "nsz" => FPFastMathMode::NSZ, "arcp" => FPFastMathMode::AllowRecip, "contract" => FPFastMathMode::AllowContract,
    "reassoc" => FPFastMathMode::AllowReassoc,
};

pub(super) const FUNCTION_CONTROLS: Table<FunctionControl> = table! {
    "noinline" => FunctionControl::DontInline, "alwaysinline" => FunctionControl::Inline,
    "inlinehint" => FunctionControl::Inline, "readnone" => FunctionControl::Const, "readonly" => FunctionControl::Pure,
};

pub(super) const PARAMETER_ATTRIBUTES: Table<Parameter> = table! {
    "zeroext" => Parameter::Zext, "signext" => Parameter::Sext, "byval" => Parameter::ByVal, "sret" => Parameter::Sret,
    "noalias" => Parameter::NoAlias, "nocapture" => Parameter::NoCapture, "readnone" => Parameter::NoReadWrite,
    "readonly" => Parameter::NoWrite,
};

/// The properties in `!llvm.loop`, in the order of their bits, each with the minor version of
/// SPIR-V that has it.
pub(super) const LOOP_HINTS: Table<(LoopControl, u8)> = table! {
    "llvm.loop.unroll.enable" => (LoopControl::Unroll, 0),
    "llvm.loop.unroll.full" => (LoopControl::Unroll, 0),
    "llvm.loop.unroll.disable" => (LoopControl::DontUnroll, 0),
    "llvm.loop.ivdep.enable" => (LoopControl::DependencyInfinite, 1),
    "llvm.loop.ivdep.safelen" => (LoopControl::DependencyLength, 1),
    "spirv.loop.min_iterations" => (LoopControl::MinIterations, 4),
    "spirv.loop.max_iterations" => (LoopControl::MaxIterations, 4),
    "spirv.loop.iteration_multiple" => (LoopControl::IterationMultiple, 4),
    "spirv.loop.peel_count" => (LoopControl::PeelCount, 4),
    "llvm.loop.unroll.count" => (LoopControl::PartialCount, 4),
};

/// A kernel's metadata that holds the operands of an execution mode.
pub(super) const KERNEL_MODES: Table<ExecutionMode> = table! {
    "reqd_work_group_size" => ExecutionMode::LocalSize, "work_group_size_hint" => ExecutionMode::LocalSizeHint,
    "intel_reqd_sub_group_size" => ExecutionMode::SubgroupSize, "reqd_sub_group_size" => ExecutionMode::SubgroupSize,
};

/// A kernel's metadata that SPIR-V keeps in an `OpString` of the form `KIND.KERNEL.FIRST,SECOND,`.
pub(super) const KERNEL_STRINGS: [&str; 2] = ["kernel_arg_type", "kernel_arg_type_qual"];

/// The component types of `VecTypeHint`, by their number: whether each is a float, and its width.
pub(super) const HINTED_TYPES: [(bool, u32); 7] = [
    (false, 8),
    (false, 16),
    (false, 32),
    (false, 64),
    (true, 16),
    (true, 32),
    (true, 64),
];

pub(super) const SYNC_SCOPES: Table<Scope> = table! {
    "" => Scope::CrossDevice, "all_svm_devices" => Scope::CrossDevice, "device" => Scope::Device,
    "workgroup" => Scope::Workgroup, "subgroup" => Scope::Subgroup, "sub_group" => Scope::Subgroup,
    "singlethread" => Scope::Invocation, "work_item" => Scope::Invocation,
};

// The numbers below are those of `OpenCL.DebugInfo.100`.

pub(super) const ENCODINGS: Table<u32> = table! {
    "DW_ATE_address" => 1, "DW_ATE_boolean" => 2, "DW_ATE_float" => 3, "DW_ATE_signed" => 4,
    "DW_ATE_signed_char" => 5, "DW_ATE_unsigned" => 6, "DW_ATE_unsigned_char" => 7, "DW_ATE_UTF" => 6,
};

pub(super) const COMPOSITES: Table<u32> = table! {
    "DW_TAG_class_type" => 0, "DW_TAG_structure_type" => 1, "DW_TAG_union_type" => 2,
};

pub(super) const QUALIFIERS: Table<u32> = table! {
    "DW_TAG_const_type" => 0, "DW_TAG_volatile_type" => 1, "DW_TAG_restrict_type" => 2, "DW_TAG_atomic_type" => 3,
};

/// Each operation's number, and how many literals follow it.
pub(super) const OPERATIONS: Table<(u32, usize)> = table! {
    "DW_OP_deref" => (0, 0), "DW_OP_plus" => (1, 0), "DW_OP_minus" => (2, 0), "DW_OP_plus_uconst" => (3, 1),
    "DW_OP_swap" => (5, 0), "DW_OP_xderef" => (6, 0), "DW_OP_stack_value" => (7, 0), "DW_OP_constu" => (8, 1),
    "DW_OP_LLVM_fragment" => (9, 2), "DW_OP_LLVM_fragment" => (4, 2),
};

pub(super) const DEBUG_LOCAL: u32 = 0x4;
pub(super) const DEBUG_DEFINITION: u32 = 0x8;
pub(super) const DEBUG_LVALUE: u32 = 0x800;
pub(super) const DEBUG_RVALUE: u32 = 0x1000;
pub(super) const DEBUG_OPTIMISED: u32 = 0x2000;

pub(super) const DEBUG_FLAGS: Table<u32> = table! {
    "DIFlagPublic" => 0x3, "DIFlagProtected" => 0x1, "DIFlagPrivate" => 0x2, "DIFlagFwdDecl" => 0x10,
    "DIFlagArtificial" => 0x20, "DIFlagExplicit" => 0x40, "DIFlagPrototyped" => 0x80, "DIFlagObjectPointer" => 0x100,
    "DIFlagStaticMember" => 0x200, "DIFlagEnumClass" => 0x4000, "DIFlagTypePassByValue" => 0x8000,
    "DIFlagTypePassByReference" => 0x10000,
};

pub(super) const SUBPROGRAM_FLAGS: Table<u32> = table! {
    "DISPFlagLocalToUnit" => DEBUG_LOCAL, "DISPFlagDefinition" => DEBUG_DEFINITION,
    "DISPFlagOptimized" => DEBUG_OPTIMISED,
};
