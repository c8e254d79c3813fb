//! Writes the tree as a binary, with the markers that its positions need.

use spirula_binary::{HEADER_WORDS, to_bytes};
use spirula_spec::{ExtSet, Op, ShaderDebugInfoOp as Debug};

use super::{InstId, Module, Position, Section};

const BOUND_WORD: usize = 3;
const RESULT_WORD: usize = 2;

struct Output<'m> {
    module: &'m Module,
    words: Vec<u32>,
    position: Position,
    /// The markers whose own result id is used up.
    written: Vec<bool>,
}

impl Module {
    /// The module's words. One that was not edited comes back exactly as it was read. After an edit each instruction
    /// still has its line and scope, and markers that say nothing new are left out.
    pub fn to_words(&self) -> Vec<u32> {
        let mut words = self.header.words().to_vec();
        if self.revision == self.whole_at {
            words.extend(&self.words[HEADER_WORDS..]);
            return words;
        }
        let mut out = Output {
            module: self,
            words,
            position: Position::default(),
            written: vec![false; self.nodes.len()],
        };
        let mut previous = Op::Nop;
        for inst in self.insts() {
            let op = self.op(inst);
            // Nothing may part a merge from its branch, and no marker may stand in the sections before the globals.
            if !matches!(previous, Op::SelectionMerge | Op::LoopMerge) && Section::of(op).is_none()
            {
                out.reach(inst);
            }
            out.words.extend(self.inst(inst).words());
            if op.is_terminator() {
                out.position = Position::default();
            }
            previous = op;
        }
        out.words
    }

    /// The module as the bytes of a file.
    pub fn to_bytes(&self) -> Vec<u8> {
        to_bytes(&self.to_words())
    }
}

impl Output<'_> {
    /// Writes the markers that bring the position to that of `inst`, as far as they may stand before it.
    fn reach(&mut self, inst: InstId) {
        let module = self.module;
        let wanted = module.position(inst);
        if wanted == self.position {
            return;
        }
        self.position.scope =
            self.change(self.position.scope, wanted.scope, Debug::DebugNoScope, inst);
        self.position.line = self.change(self.position.line, wanted.line, Debug::DebugNoLine, inst);
    }

    /// Whether `marker`, or the one that ends it, may stand before `inst`.
    fn may_precede(&self, marker: InstId, inst: InstId) -> bool {
        let module = self.module;
        let Some(ext) = module.ext_inst(module.inst(marker)) else {
            return true;
        };
        let opens_block = matches!(
            module.op(inst),
            Op::Phi | Op::Variable | Op::UntypedVariableKHR
        );
        module
            .parent(inst)
            .is_some_and(|parent| module.op(parent) == Op::Label)
            && !(opens_block && ext.set == ExtSet::ShaderDebugInfo)
    }

    /// Goes from one marker to another before `inst`, and returns the one that is then in force.
    fn change(
        &mut self,
        from: Option<InstId>,
        to: Option<InstId>,
        end: Debug,
        inst: InstId,
    ) -> Option<InstId> {
        let module = self.module;
        let arguments =
            |marker: Option<InstId>| marker.map(|marker| module.inst(marker).arguments());
        let marker = to
            .or(from)
            .filter(|&marker| arguments(from) != arguments(to) && self.may_precede(marker, inst));
        let Some(marker) = marker else { return from };
        let words = module.inst(marker).words();
        let start = self.words.len();
        match (module.op(marker), to) {
            (_, Some(_)) => self.words.extend(words),
            (Op::Line, None) => self.words.push(1 << 16 | u32::from(Op::NoLine.0)),
            (_, None) => self.words.extend([
                5 << 16 | u32::from(Op::ExtInst.0),
                words[1],
                0,
                words[3],
                end.0,
            ]),
        }
        if module.op(marker) != Op::Line
            && std::mem::replace(&mut self.written[marker.index()], true)
        {
            self.words[start + RESULT_WORD] = self.words[BOUND_WORD];
            self.words[BOUND_WORD] = self.words[BOUND_WORD].saturating_add(1);
        }
        to
    }
}
