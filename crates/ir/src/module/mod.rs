//! The module: a tree of instructions over one pool of words.
//!
//! Sections hold instructions; a function holds its parameters, blocks and `OpFunctionEnd`; a block
//! is its `OpLabel` and holds the rest. So moving or removing a block or a function is one
//! operation. The pool starts as the file's own words, and [`Module::inst`] gives the same
//! zero-copy [`Inst`] that the binary reader does.
//!
//! Line and scope instructions (*markers*) are not in the tree. Each instruction has the
//! [`Position`] that they gave it, which goes where the instruction goes, and writing puts markers
//! back where they are needed.
//!
//! Invariant: every analysis is handed out by the module, and its editing methods update or drop
//! it.

mod bookkeeping;
mod edit;
mod intern;
mod read;
mod uses;
mod walk;
mod write;

use std::num::NonZeroU32;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirula_binary::view::{self, View};
use spirula_binary::{Decoder, Header, Id, IdMap, Inst, Location, TypeId};
use spirula_spec::{Capability, ExtSet, Op, OperandKind, Version};

pub use edit::Place;
pub use uses::Use;

use crate::Cfg;

/// An instruction of a [`Module`]. It stays the same through edits, and is never used again after a
/// removal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct InstId(NonZeroU32);

impl InstId {
    fn new(index: usize) -> Self {
        Self(NonZeroU32::MIN.saturating_add(index as u32))
    }

    /// A number below [`Module::inst_limit`], for dense side tables. In a module as read, it
    /// ascends in file order.
    #[inline]
    pub fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

/// The parts of a module, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "they are the specification's")]
pub enum Section {
    Capabilities,
    Extensions,
    Imports,
    MemoryModel,
    EntryPoints,
    ExecutionModes,
    /// `OpString` and the `OpSource` family.
    Sources,
    Names,
    Processes,
    Annotations,
    /// Types, constants, variables, and extended instructions among them.
    Globals,
    /// Functions, and whatever stands between or after them.
    Functions,
}

impl Section {
    const COUNT: usize = Self::Functions as usize + 1;

    /// The section that `op` belongs in, if that is one before the globals.
    pub fn of(op: Op) -> Option<Self> {
        Some(match op {
            Op::Capability | Op::ConditionalCapabilityINTEL => Self::Capabilities,
            Op::Extension | Op::ConditionalExtensionINTEL => Self::Extensions,
            Op::ExtInstImport => Self::Imports,
            Op::MemoryModel | Op::SamplerImageAddressingModeNV => Self::MemoryModel,
            Op::EntryPoint | Op::ConditionalEntryPointINTEL => Self::EntryPoints,
            Op::ExecutionMode | Op::ExecutionModeId => Self::ExecutionModes,
            Op::String | Op::Source | Op::SourceContinued | Op::SourceExtension => Self::Sources,
            Op::Name | Op::MemberName => Self::Names,
            Op::ModuleProcessed => Self::Processes,
            _ if op.class() == Some(spirula_spec::Class::Annotation) => Self::Annotations,
            _ => return None,
        })
    }

    fn root(self) -> InstId {
        InstId::new(self as usize)
    }
}

/// The markers in force at an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Position {
    /// An `OpLine` or `DebugLine`.
    pub line: Option<InstId>,
    /// A `DebugScope`.
    pub scope: Option<InstId>,
}

/// What has happened to an instruction's words since [`Module::take_change`] was last asked about
/// it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    /// Nothing.
    None,
    /// It has another opcode or other operands.
    Edited,
    /// It has not been asked about yet.
    #[default]
    New,
}

/// All that a walk of the tree needs, so that one which only looks for opcodes does not touch the
/// pool.
#[derive(Clone, Debug)]
struct Node {
    /// Where its words start in the pool.
    start: u32,
    op: Op,
    removed: bool,
    change: Change,
    result: Option<Id>,
    parent: Option<InstId>,
    previous: Option<InstId>,
    next: Option<InstId>,
    first_child: Option<InstId>,
    last_child: Option<InstId>,
}

impl Node {
    /// A node that is not in the tree yet.
    fn new(start: u32, op: Op, result: Option<Id>) -> Self {
        Self {
            start,
            op,
            removed: false,
            change: Change::New,
            result,
            parent: None,
            previous: None,
            next: None,
            first_child: None,
            last_child: None,
        }
    }
}

/// Where an instruction comes from.
#[derive(Clone, Copy, Debug, Default)]
struct Origin {
    /// Where it, or the instruction that it was made from, stood in the file.
    at: u32,
    position: Position,
}

/// What defines an id, with the two things that are asked most of it.
#[derive(Clone, Copy, Debug)]
struct Def {
    inst: InstId,
    op: Op,
    ty: Option<TypeId>,
}

/// A SPIR-V module that can be queried and edited.
#[derive(Clone, Debug)]
pub struct Module {
    header: Header,
    /// The pool: the file's words, and then those of each instruction that was added or replaced.
    words: Vec<u32>,
    /// The kind of the operand that each word of the pool belongs to.
    kinds: Vec<OperandKind>,
    /// The roots of the sections, then the instructions.
    nodes: Vec<Node>,
    /// One for each node.
    origins: Vec<Origin>,
    /// Counts the edits.
    revision: u64,
    /// The revision at which the pool is the module, word for word.
    verbatim_revision: u64,
    decoder: Decoder,
    defs: IdMap<Def>,
    /// The names and decorations that each id is the target of.
    annotations: FxHashMap<Id, SmallVec<[InstId; 2]>>,
    /// The def-use chains, once they have been asked for.
    uses: OnceLock<uses::Uses>,
    /// A place for each function's graph, which is empty until it is asked for and after an edit.
    cfgs: FxHashMap<InstId, OnceLock<Arc<Cfg>>>,
    /// The index of types and constants, once one has been interned.
    interned: Option<intern::Index>,
}

impl Module {
    /// The header. Its bound grows with each new id.
    #[inline]
    pub fn header(&self) -> Header {
        self.header
    }

    /// The SPIR-V version.
    #[inline]
    pub fn version(&self) -> Version {
        self.header.version()
    }

    /// A number that grows with each edit, and is 0 for a module as it was read.
    #[inline]
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// A number above every [`InstId::index`].
    #[inline]
    pub fn inst_limit(&self) -> usize {
        self.nodes.len()
    }

    #[inline]
    fn node(&self, inst: InstId) -> &Node {
        &self.nodes[inst.index()]
    }

    /// Where an instruction's words are in the pool.
    #[inline]
    fn span(&self, inst: InstId) -> std::ops::Range<usize> {
        let start = self.node(inst).start as usize;
        let count = (self.words[start] >> 16) as usize;
        start..start + count
    }

    #[inline]
    fn node_mut(&mut self, inst: InstId) -> &mut Node {
        &mut self.nodes[inst.index()]
    }

    /// An instruction's words.
    #[inline]
    pub fn inst(&self, inst: InstId) -> Inst<'_> {
        Inst::new(&self.words[self.span(inst)], self.origins[inst.index()].at)
    }

    /// An instruction's opcode.
    #[inline]
    pub fn op(&self, inst: InstId) -> Op {
        self.node(inst).op
    }

    /// The id that an instruction defines.
    #[inline]
    pub fn result(&self, inst: InstId) -> Option<Id> {
        self.node(inst).result
    }

    /// The operand kind of each word of an instruction. That of word 0 means nothing.
    #[inline]
    pub fn kinds(&self, inst: InstId) -> &[OperandKind] {
        &self.kinds[self.span(inst)]
    }

    /// The markers in force at an instruction.
    #[inline]
    pub fn position(&self, inst: InstId) -> Position {
        let Position { line, scope } = self.origins[inst.index()].position;
        let is_present = |marker: &InstId| !self.is_removed(*marker);
        Position {
            line: line.filter(is_present),
            scope: scope.filter(is_present),
        }
    }

    /// The instruction that defines `id`.
    #[inline]
    pub fn def(&self, id: Id) -> Option<InstId> {
        self.defs.get(id).map(|def| def.inst)
    }

    /// The opcode that defines `id`; `OpNop` if nothing does.
    #[inline]
    pub fn op_of(&self, id: Id) -> Op {
        self.defs.get(id).map_or(Op::Nop, |def| def.op)
    }

    /// The words of the instruction that defines `id`.
    #[inline]
    pub fn def_inst(&self, id: Id) -> Option<Inst<'_>> {
        Some(self.inst(self.def(id)?))
    }

    /// The operands of the instruction that defines `id`, if it is a `V`.
    #[inline]
    pub fn def_view<'m, V: View<'m>>(&'m self, id: Id) -> Option<V> {
        let def = self.defs.get(id)?;
        if def.op != V::OP {
            return None;
        }
        V::read(self.inst(def.inst).words().get(1..)?)
    }

    /// The definition of `id`, as a place in a diagnostic.
    pub(crate) fn location_of(&self, id: Id) -> Location {
        self.def_inst(id).map(Inst::location).unwrap_or_default()
    }

    /// The type of a value.
    #[inline]
    pub fn type_of(&self, id: Id) -> Option<TypeId> {
        self.defs.get(id)?.ty
    }

    /// The extended set that `id` imports.
    pub fn ext_set(&self, id: Id) -> Option<ExtSet> {
        self.decoder.ext_set(id)
    }

    /// Whether an instruction has been removed.
    #[inline]
    pub fn is_removed(&self, inst: InstId) -> bool {
        self.node(inst).removed
    }

    /// Whether an instruction is a line or scope marker, and so not in the tree.
    pub fn is_marker(&self, inst: InstId) -> bool {
        self.node(inst).parent.is_none() && !self.is_removed(inst)
    }

    /// The instruction that starts at word `at` of the file that was read.
    pub fn inst_at(&self, at: u32) -> Option<InstId> {
        if at == 0 {
            return None;
        }
        // The origins ascend only until the first edit.
        let index = if self.revision == 0 {
            self.origins
                .binary_search_by_key(&at, |origin| origin.at)
                .ok()
        } else {
            self.origins.iter().position(|origin| origin.at == at)
        };
        index.map(InstId::new)
    }

    /// The block that holds an instruction, or the function that holds a block or a parameter.
    #[inline]
    pub fn parent(&self, inst: InstId) -> Option<InstId> {
        self.node(inst)
            .parent
            .filter(|parent| parent.index() >= Section::COUNT)
    }

    /// The function that an instruction is, or is in.
    pub fn function_of(&self, inst: InstId) -> Option<InstId> {
        std::iter::successors(Some(inst), |&inst| self.parent(inst))
            .find(|&inst| self.op(inst) == Op::Function)
    }

    /// The next instruction with the same parent.
    #[inline]
    pub fn next(&self, inst: InstId) -> Option<InstId> {
        self.node(inst).next
    }

    /// The previous instruction with the same parent.
    #[inline]
    pub fn previous(&self, inst: InstId) -> Option<InstId> {
        self.node(inst).previous
    }

    /// The operands of each `V` in a section.
    pub fn views<'m, V: View<'m>>(&'m self, section: Section) -> impl Iterator<Item = V> {
        self.section(section)
            .filter_map(|inst| self.inst(inst).view())
    }

    /// The instruction that ends a block.
    pub fn terminator(&self, block: InstId) -> Option<InstId> {
        self.node(block)
            .last_child
            .filter(|&inst| self.op(inst).is_terminator())
    }

    /// A header block's `OpSelectionMerge` or `OpLoopMerge`.
    pub fn merge_inst(&self, block: InstId) -> Option<InstId> {
        self.previous(self.terminator(block)?)
            .filter(|&inst| matches!(self.op(inst), Op::SelectionMerge | Op::LoopMerge))
    }

    /// The literal and the label of each case of an `OpSwitch`.
    pub fn switch_cases(&self, switch: InstId) -> impl Iterator<Item = (u64, Id)> {
        let words = self.inst(switch).words();
        // The first literal starts at word 3, so word 4 is either its high half or a label.
        let is_wide =
            self.kinds(switch).get(4) == Some(&OperandKind::LiteralContextDependentNumber);
        let after_selector_and_default = self.used_ids(switch).skip(2);
        after_selector_and_default.map(move |(index, label)| {
            let last_word = u64::from(words[index - 1]);
            let literal = if is_wide {
                last_word << 32 | u64::from(words[index - 2])
            } else {
                last_word
            };
            (literal, label)
        })
    }

    /// A function's control-flow graph as it is now. Editing a label, a merge or a terminator makes
    /// the next call build a new one.
    pub fn cfg(&self, function: InstId) -> Arc<Cfg> {
        let build = || Arc::new(Cfg::new(self, function));
        match self.cfgs.get(&function) {
            Some(cached) => cached.get_or_init(build).clone(),
            None => build(),
        }
    }

    /// The capabilities that the module declares by name.
    pub fn capabilities(&self) -> impl Iterator<Item = Capability> {
        self.views::<view::Capability>(Section::Capabilities)
            .map(|declared| declared.capability)
    }

    /// The module's `OpMemoryModel`.
    pub fn memory_model(&self) -> Option<view::MemoryModel> {
        self.views(Section::MemoryModel).next()
    }

    /// The `OpName`, `OpMemberName` and decorating instructions whose target is `id`.
    #[inline]
    pub fn annotations(&self, id: Id) -> &[InstId] {
        self.annotations.get(&id).map_or(&[], |list| list)
    }
}
