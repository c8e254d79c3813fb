//! Straight-line programs: two accesses to data, with barriers and atomics between them that may or
//! may not order them.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::ops::Range;

pub const WORKGROUPS: u32 = 2;
/// The invocations in a workgroup. Its last subgroup is not full.
pub const INVOCATIONS: u32 = 7;
pub const SUBGROUP_SIZE: u32 = 4;
/// The mask of all invocations of the dispatch.
pub const EVERYONE: u32 = (1 << (WORKGROUPS * INVOCATIONS)) - 1;

// The bits of SPIR-V's memory semantics.
pub const RELAXED: u32 = 0;
pub const ACQUIRE: u32 = 2;
pub const RELEASE: u32 = 4;
pub const ACQUIRE_RELEASE: u32 = 8;
pub const BUFFER_MEMORY: u32 = 0x40;
pub const WORKGROUP_MEMORY: u32 = 0x100;
pub const MAKE_AVAILABLE: u32 = 0x2000;
pub const MAKE_VISIBLE: u32 = 0x4000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Invocation,
    Subgroup,
    Workgroup,
    Device,
}

/// The narrowest scope that holds two invocations of the dispatch.
pub fn common_scope(a: u32, b: u32) -> Scope {
    let subgroup = |invocation| invocation % INVOCATIONS / SUBGROUP_SIZE;
    if a == b {
        Scope::Invocation
    } else if a / INVOCATIONS != b / INVOCATIONS {
        Scope::Device
    } else if subgroup(a) == subgroup(b) {
        Scope::Subgroup
    } else {
        Scope::Workgroup
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opcode {
    Load,
    Store,
    AtomicLoad,
    AtomicStore,
    AtomicAdd,
    /// A compare-and-exchange that fails.
    AtomicCompare,
    MemoryBarrier,
    /// With its execution scope.
    ControlBarrier(Scope),
}

#[derive(Clone, Debug)]
pub struct Operation {
    pub opcode: Opcode,
    /// A bit for each invocation of the dispatch that runs it.
    pub invocations: u32,
    /// Its memory scope. For a plain access, among whom it is coherent.
    pub scope: Scope,
    pub semantics: u32,
    /// The bit of memory semantics for the memory that it accesses; 0 for a barrier.
    pub storage: u32,
    /// The data is in the first word of the memory, and the flags follow.
    pub bytes: Range<u32>,
    pub is_private: bool,
}

#[derive(Debug)]
pub struct Program {
    /// Whether it declares the Vulkan memory model, and not GLSL450.
    pub is_vulkan: bool,
    pub operations: Vec<Operation>,
}

impl Program {
    /// The indices of the two operations on data.
    pub fn data_pair(&self) -> [usize; 2] {
        [0, self.operations.len() - 1]
    }

    /// Whether the two reads that a shadow cell keeps are sure to be enough: one invocation makes
    /// each access to the data, or only barriers of all invocations lie between them.
    pub fn fits_shadow_cell(&self) -> bool {
        let [first, between @ .., last] = &self.operations[..] else {
            return true;
        };
        let is_barrier_of_all =
            |operation: &Operation| operation.invocations == EVERYONE && operation.bytes.is_empty();
        (first.invocations != EVERYONE && last.invocations != EVERYONE)
            || between.iter().all(is_barrier_of_all)
    }

    /// The program as a module. Each operation is on the line of its index plus 1.
    pub fn assembly(&self) -> String {
        let mut writer = Writer {
            is_vulkan: self.is_vulkan,
            constants: BTreeSet::from([0, 1]),
        };
        let operations = self.operations.iter().enumerate();
        let code: String = operations
            .map(|(n, operation)| writer.guarded(n, operation))
            .collect();
        let four = writer.constant(4);
        let mut constants = String::new();
        for value in writer.constants {
            _ = writeln!(constants, "%c{value} = OpConstant %u32 {value}");
        }
        include_str!("frame.spvasm")
            .replace("MODEL", if self.is_vulkan { "Vulkan" } else { "GLSL450" })
            .replace("INVOCATIONS", &INVOCATIONS.to_string())
            .replace("CONSTANTS", &constants)
            .replace("FOUR", &four)
            .replace("CODE", &code)
    }
}

/// Writes operations as assembly. The ids of operation `n` end in `n`.
struct Writer {
    is_vulkan: bool,
    /// Those that the code so far uses.
    constants: BTreeSet<u32>,
}

impl Writer {
    fn constant(&mut self, value: u32) -> String {
        self.constants.insert(value);
        format!("%c{value}")
    }

    fn scope(&mut self, scope: Scope) -> String {
        self.constant(match scope {
            Scope::Device => 1,
            Scope::Workgroup => 2,
            Scope::Subgroup => 3,
            Scope::Invocation => 4,
        })
    }

    /// An operation, inside a branch that only its invocations take.
    fn guarded(&mut self, n: usize, operation: &Operation) -> String {
        let line = n + 1;
        let invocations = self.constant(operation.invocations);
        let pointer = self.pointer(operation);
        // Each store has a value of its own, so that no race is one of the same value.
        let value = self.constant(n as u32 + 1);
        let instruction = self.instruction(n, operation, &value);
        format!(
            "OpLine %file {line} 0
            %mask{n} = OpBitwiseAnd %u32 %bit {invocations}
            %runs{n} = OpINotEqual %bool %mask{n} %c0
            OpSelectionMerge %end{n} None
            OpBranchConditional %runs{n} %do{n} %end{n}
            %do{n} = OpLabel
            OpLine %file {line} 0
            %pointer{n} = OpAccessChain {pointer}
            %byte{n} = OpUConvert %u8 {value}
            {instruction}
            OpBranch %end{n}
            %end{n} = OpLabel\n"
        )
    }

    /// The operands of an operation's access chain.
    fn pointer(&mut self, operation: &Operation) -> String {
        let start = operation.bytes.start;
        if operation.storage == WORKGROUP_MEMORY {
            format!("%pshared %shared {}", self.constant(start / 4))
        } else if operation.bytes.len() == 1 {
            format!("%pbyte %bytes %c0 {}", self.constant(start))
        } else {
            format!("%pword %words %c0 {}", self.constant(start / 4))
        }
    }

    fn instruction(&mut self, n: usize, operation: &Operation, value: &str) -> String {
        let scope = self.scope(operation.scope);
        let semantics = self.constant(operation.semantics);
        let atomic = format!("%pointer{n} {scope} {semantics}");
        let is_byte = operation.bytes.len() == 1;
        match operation.opcode {
            Opcode::Load => {
                let ty = if is_byte { "%u8" } else { "%u32" };
                let operands = self.memory_operands(operation, "MakePointerVisible");
                format!("%result{n} = OpLoad {ty} %pointer{n} {operands}")
            }
            Opcode::Store => {
                let byte = format!("%byte{n}");
                let value = if is_byte { &byte } else { value };
                let operands = self.memory_operands(operation, "MakePointerAvailable");
                format!("OpStore %pointer{n} {value} {operands}")
            }
            Opcode::AtomicLoad => format!("%result{n} = OpAtomicLoad %u32 {atomic}"),
            Opcode::AtomicStore => format!("OpAtomicStore {atomic} %c1"),
            Opcode::AtomicAdd => format!("%result{n} = OpAtomicIAdd %u32 {atomic} %c0"),
            Opcode::AtomicCompare => {
                let never_there = self.constant(99);
                format!(
                    "%result{n} = OpAtomicCompareExchange %u32 {atomic} {semantics} %c1 {never_there}"
                )
            }
            Opcode::MemoryBarrier => format!("OpMemoryBarrier {scope} {semantics}"),
            Opcode::ControlBarrier(execution) => {
                let execution = self.scope(execution);
                format!("OpControlBarrier {execution} {scope} {semantics}")
            }
        }
    }

    /// What makes a plain access coherent in its scope. Under the Vulkan model that takes `flag`.
    fn memory_operands(&mut self, operation: &Operation, flag: &str) -> String {
        match operation.scope {
            Scope::Device if !self.is_vulkan => "Volatile".into(),
            _ if !self.is_vulkan || operation.is_private => String::new(),
            Scope::Invocation => "NonPrivatePointer".into(),
            scope => format!("{flag}|NonPrivatePointer {}", self.scope(scope)),
        }
    }
}
