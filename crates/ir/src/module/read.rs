//! Builds the tree from a binary.
//!
//! Only what the tree cannot hold is an error here: a malformed instruction, an id defined twice, and broken nesting of
//! functions and blocks. The order of sections and the meaning of ids are the validator's.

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
    past_globals: bool,
    position: Position,
}

impl Module {
    /// A module with no instructions.
    pub fn new(version: Version) -> Self {
        let header = Header::new(version, 1);
        Self {
            header,
            words: header.words().to_vec(),
            kinds: vec![OperandKind::LiteralInteger; HEADER_WORDS],
            nodes: vec![Node::default(); Section::COUNT],
            origins: vec![Origin::default(); Section::COUNT],
            revision: 0,
            whole_at: 0,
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
        module.nodes.reserve_exact(binary.instructions().count());
        module
            .origins
            .reserve_exact(module.nodes.capacity() - Section::COUNT);
        let mut cursor = Cursor::default();
        for inst in binary.instructions() {
            let inst = inst?;
            module
                .decoder
                .classify(inst, &mut module.kinds[inst.at() as usize..])?;
            let id = module.add_read(inst, cursor.position)?;
            module.place(id, inst, &mut cursor)?;
        }
        match cursor.function {
            Some(function) => Err(module
                .inst(function)
                .error("layout", "the module ends inside this function")),
            None => Ok(module),
        }
    }

    /// As `add_node`, but quicker, since no analysis exists yet.
    #[inline]
    fn add_read(&mut self, inst: Inst<'_>, position: Position) -> Result<InstId> {
        let id = InstId::new(self.nodes.len());
        let op = inst.op();
        let result = inst.result();
        self.nodes.push(Node {
            start: inst.at(),
            op,
            result,
            ..Node::default()
        });
        self.origins.push(Origin {
            at: inst.at(),
            position,
        });
        if let Some(result) = result
            && let Some(first) = self.defs.insert(
                result,
                Def {
                    inst: id,
                    op,
                    ty: inst.result_type(),
                },
            )
        {
            let error = inst.error("id-redefined", format!("{result} is defined twice"));
            return Err(error.at(self.inst(first.inst).location().label("first defined here")));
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
                // The three sets number `DebugScope` and `DebugNoScope` alike.
                match (
                    self.ext_set(ext.set).filter(|set| set.is_debug_info())?,
                    Debug(ext.instruction),
                ) {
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

    fn place(&mut self, id: InstId, inst: Inst<'_>, cursor: &mut Cursor) -> Result<()> {
        let op = inst.op();
        if let Some(marker) = self.marker(inst) {
            match marker {
                Marker::Line => cursor.position.line = Some(id),
                Marker::NoLine => cursor.position.line = None,
                Marker::Scope => cursor.position.scope = Some(id),
                Marker::NoScope => cursor.position.scope = None,
            }
            self.origins[id.index()].position = Position::default();
            return Ok(());
        }
        let misplaced = |why: &str| Err(inst.error("layout", format!("{op} {why}")));
        let parent = match (op, cursor.function, cursor.block) {
            (Op::Function, Some(_), _) => {
                return misplaced("comes before the end of the previous function");
            }
            (Op::Label | Op::FunctionEnd, _, Some(_)) => {
                return misplaced("follows a block that has no terminator");
            }
            (Op::Label | Op::FunctionEnd | Op::FunctionParameter, None, _) => {
                return misplaced("is outside a function");
            }
            (Op::FunctionParameter, Some(function), _) => {
                if self
                    .node(function)
                    .last
                    .is_some_and(|last| self.op(last) != op)
                {
                    return misplaced("comes after the function's first block");
                }
                function
            }
            (Op::Label, Some(function), None) => {
                cursor.block = Some(id);
                function
            }
            (Op::FunctionEnd, Some(function), None) => {
                cursor.function = None;
                function
            }
            (_, _, Some(block)) => block,
            // The older debug sets may declare a parameter before the first block.
            (Op::ExtInst, Some(function), None)
                if self
                    .ext_inst(inst)
                    .is_some_and(|ext| ext.set.is_debug_info()) =>
            {
                function
            }
            (_, Some(_), None) => return misplaced("is inside a function but outside its blocks"),
            (_, None, None) => {
                cursor.function = (op == Op::Function).then_some(id);
                cursor.past_globals |=
                    matches!(op, Op::Function | Op::GraphEntryPointARM | Op::GraphARM);
                let rest = if cursor.past_globals {
                    Section::Functions
                } else {
                    Section::Globals
                };
                Section::of(op).unwrap_or(rest).root()
            }
        };
        if op.is_terminator() {
            (cursor.block, cursor.position) = (None, Position::default());
        }
        let previous = self.nodes[parent.index()].last.replace(id);
        match previous {
            Some(previous) => self.nodes[previous.index()].next = Some(id),
            None => self.nodes[parent.index()].first = Some(id),
        }
        let node = &mut self.nodes[id.index()];
        (node.parent, node.previous) = (Some(parent), previous);
        Ok(())
    }
}
