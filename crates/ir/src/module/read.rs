//! Builds the tree from a binary.
//!
//! Only what the tree cannot hold is an error here: a malformed instruction, an id defined twice,
//! and broken nesting of functions and blocks. The order of sections and the meaning of ids are the
//! validator's.

use std::sync::OnceLock;

use spirula_binary::{Binary, Decoder, HEADER_WORDS, Header, IdMap, Inst, Result, view};
use spirula_spec::{ExtSet, Op, OperandKind, ShaderDebugInfoOp as Debug, Version};

use super::{Def, InstId, Module, Node, Origin, Position, Section};

/// What a marker does to the position.
#[derive(Clone, Copy)]
enum Marker {
    Line,
    NoLine,
    Scope,
    NoScope,
}

/// Where the next instruction goes.
#[derive(Default)]
struct Cursor {
    function: Option<InstId>,
    block: Option<InstId>,
    is_past_globals: bool,
    position: Position,
}

impl Cursor {
    /// Moves past the instruction `inst`, which was put in `parent`.
    #[inline]
    fn advance(&mut self, inst: InstId, op: Op, parent: InstId) {
        self.is_past_globals |= parent == Section::Functions.root();
        match op {
            Op::Function => self.function = Some(inst),
            Op::FunctionEnd => self.function = None,
            Op::Label => self.block = Some(inst),
            _ if op.is_terminator() => {
                self.block = None;
                self.position = Position::default();
            }
            _ => {}
        }
    }
}

impl Module {
    /// A module with no instructions.
    pub fn new(version: Version) -> Self {
        let header = Header::new(version, 1);
        Self {
            header,
            words: header.words().to_vec(),
            kinds: vec![OperandKind::LiteralInteger; HEADER_WORDS],
            nodes: vec![Node::new(0, Op::Nop, None); Section::COUNT],
            origins: vec![Origin::default(); Section::COUNT],
            revision: 0,
            verbatim_revision: 0,
            decoder: Decoder::default(),
            defs: IdMap::default(),
            annotations: Default::default(),
            uses: OnceLock::new(),
            cfgs: Default::default(),
            interned: None,
        }
    }

    /// Reads a module from a file's bytes.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::read(&Binary::from_bytes(bytes)?)
    }

    /// Reads a module from its words.
    pub fn from_words(words: &[u32]) -> Result<Self> {
        Self::read(&Binary::from_words(words)?)
    }

    /// Reads a module.
    pub fn read(binary: &Binary<'_>) -> Result<Self> {
        let mut module = Self::new(binary.header().version());
        module.header = binary.header();
        module.words = binary.words().to_vec();
        module
            .kinds
            .resize(module.words.len(), OperandKind::LiteralInteger);
        let count = binary.instructions().count();
        module.nodes.reserve_exact(count);
        module.origins.reserve_exact(count);

        let mut cursor = Cursor::default();
        for inst in binary.instructions() {
            let inst = inst?;
            let kinds = &mut module.kinds[inst.at() as usize..];
            module.decoder.classify(inst, kinds)?;
            let id = module.add_node_from_file(inst)?;
            module.place(id, inst, &mut cursor)?;
        }
        if let Some(function) = cursor.function {
            let message = "the module ends inside this function";
            return Err(module.inst(function).error("layout", message));
        }
        Ok(module)
    }

    /// Makes a node for `inst`. Most need only their definition noted, since no analysis exists
    /// yet.
    #[inline]
    fn add_node_from_file(&mut self, inst: Inst<'_>) -> Result<InstId> {
        let id = InstId::new(self.nodes.len());
        let op = inst.op();
        let result = inst.result();
        self.nodes.push(Node::new(inst.at(), op, result));
        self.origins.push(Origin {
            at: inst.at(),
            position: Position::default(),
        });
        if let Some(result) = result {
            let def = Def {
                inst: id,
                op,
                ty: inst.result_type(),
            };
            if let Some(first) = self.defs.insert(result, def) {
                let error = inst.error("id-redefined", format!("{result} is defined twice"));
                return Err(error.at(self.inst(first.inst).location().label("first defined here")));
            }
        }
        if op == Op::Function || self.is_annotation(id) {
            self.register(id);
        }
        Ok(id)
    }

    fn marker(&self, inst: Inst<'_>) -> Option<Marker> {
        match inst.op() {
            Op::Line => Some(Marker::Line),
            Op::NoLine => Some(Marker::NoLine),
            Op::ExtInst => {
                let ext: view::ExtInst<'_> = inst.view()?;
                let set = self.ext_set(ext.set).filter(|set| set.is_debug_info())?;
                // The three sets number `DebugScope` and `DebugNoScope` alike.
                match (set, Debug(ext.instruction)) {
                    (_, Debug::DebugScope) => Some(Marker::Scope),
                    (_, Debug::DebugNoScope) => Some(Marker::NoScope),
                    (ExtSet::ShaderDebugInfo, Debug::DebugLine) => Some(Marker::Line),
                    (ExtSet::ShaderDebugInfo, Debug::DebugNoLine) => Some(Marker::NoLine),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// Appends an instruction to the tree, or for a marker changes the position.
    fn place(&mut self, id: InstId, inst: Inst<'_>, cursor: &mut Cursor) -> Result<()> {
        if let Some(marker) = self.marker(inst) {
            match marker {
                Marker::Line => cursor.position.line = Some(id),
                Marker::NoLine => cursor.position.line = None,
                Marker::Scope => cursor.position.scope = Some(id),
                Marker::NoScope => cursor.position.scope = None,
            }
            return Ok(());
        }
        let parent = self.find_parent(inst, cursor)?;
        self.node_mut(id).parent = Some(parent);
        self.make_neighbours(parent, self.node(parent).last_child, Some(id));
        self.node_mut(parent).last_child = Some(id);
        self.origins[id.index()].position = cursor.position;
        cursor.advance(id, inst.op(), parent);
        Ok(())
    }

    /// The section, function or block that holds the next instruction.
    #[inline]
    fn find_parent(&self, inst: Inst<'_>, cursor: &Cursor) -> Result<InstId> {
        let op = inst.op();
        let misplaced = |why: &str| Err(inst.error("layout", format!("{op} {why}")));
        let is_debug_info = || {
            self.ext_inst(inst)
                .is_some_and(|ext| ext.set.is_debug_info())
        };
        match (op, cursor.function, cursor.block) {
            (Op::Function, Some(_), _) => {
                misplaced("comes before the end of the previous function")
            }
            (Op::Label | Op::FunctionEnd, _, Some(_)) => {
                misplaced("follows a block that has no terminator")
            }
            (Op::Label | Op::FunctionEnd | Op::FunctionParameter, None, _) => {
                misplaced("is outside a function")
            }
            (Op::FunctionParameter, Some(function), _) => match self.node(function).last_child {
                Some(last) if self.op(last) != op => {
                    misplaced("comes after the function's first block")
                }
                _ => Ok(function),
            },
            (Op::Label | Op::FunctionEnd, Some(function), None) => Ok(function),
            (_, _, Some(block)) => Ok(block),
            // The older debug sets may declare a parameter before the first block.
            (Op::ExtInst, Some(function), None) if is_debug_info() => Ok(function),
            (_, Some(_), None) => misplaced("is inside a function but outside its blocks"),
            (Op::Function | Op::GraphEntryPointARM | Op::GraphARM, None, None) => {
                Ok(Section::Functions.root())
            }
            (_, None, None) => {
                let open_section = if cursor.is_past_globals {
                    Section::Functions
                } else {
                    Section::Globals
                };
                Ok(Section::of(op).unwrap_or(open_section).root())
            }
        }
    }
}
