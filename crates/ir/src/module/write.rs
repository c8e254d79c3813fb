//! Writes the tree as a binary, with the markers that its positions need.

use spirula_binary::{HEADER_WORDS, first_word, to_bytes};
use spirula_spec::{ExtSet, Op, ShaderDebugInfoOp as Debug};

use super::{InstId, Module, Position, Section};

/// The index of the bound in the header.
const BOUND_WORD: usize = 3;
/// The index of the result in an `OpExtInst`.
const RESULT_WORD: usize = 2;

struct TreeWriter<'m> {
    module: &'m Module,
    words: Vec<u32>,
    /// The markers that are in force after `words`.
    position: Position,
    /// For each instruction, whether it is a marker that has been written. A copy needs a new
    /// result id.
    written: Vec<bool>,
}

impl Module {
    /// The module's words. One that was not edited comes back exactly as it was read. After an edit
    /// each instruction still has its line and scope, and markers that say nothing new are left
    /// out.
    pub fn to_words(&self) -> Vec<u32> {
        let mut words = self.header.words().to_vec();
        if self.revision == self.verbatim_revision {
            words.extend(&self.words[HEADER_WORDS..]);
            return words;
        }
        let mut writer = TreeWriter {
            module: self,
            words,
            position: Position::default(),
            written: vec![false; self.nodes.len()],
        };
        let mut previous = Op::Nop;
        for inst in self.insts() {
            let op = self.op(inst);
            // No marker may stand between a merge and its branch, nor in the sections before the
            // globals.
            let follows_merge = matches!(previous, Op::SelectionMerge | Op::LoopMerge);
            if !follows_merge && Section::of(op).is_none() {
                writer.write_markers_for(inst);
            }
            writer.words.extend(self.inst(inst).words());
            if op.is_terminator() {
                writer.position = Position::default();
            }
            previous = op;
        }
        writer.words
    }

    /// The module as the bytes of a file.
    pub fn to_bytes(&self) -> Vec<u8> {
        to_bytes(&self.to_words())
    }
}

impl TreeWriter<'_> {
    /// Writes the markers that bring the position to that of `inst`, as far as they may stand
    /// before it.
    fn write_markers_for(&mut self, inst: InstId) {
        let current = self.position;
        let wanted = self.module.position(inst);
        if wanted == current {
            return;
        }
        self.position.scope =
            self.switch_marker(current.scope, wanted.scope, Debug::DebugNoScope, inst);
        self.position.line =
            self.switch_marker(current.line, wanted.line, Debug::DebugNoLine, inst);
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
        let is_in_block = module
            .parent(inst)
            .is_some_and(|parent| module.op(parent) == Op::Label);
        is_in_block && !(opens_block && ext.set == ExtSet::ShaderDebugInfo)
    }

    /// Goes from one marker to another before `inst`, and returns the one that is then in force.
    /// `ending` is the extended instruction that ends such a marker.
    fn switch_marker(
        &mut self,
        from: Option<InstId>,
        to: Option<InstId>,
        ending: Debug,
        inst: InstId,
    ) -> Option<InstId> {
        let module = self.module;
        let arguments = |marker| module.inst(marker).arguments();
        let marker = to.or(from)?;
        if from.map(arguments) == to.map(arguments) || !self.may_precede(marker, inst) {
            return from;
        }
        let words = module.inst(marker).words();
        let is_extended = module.op(marker) != Op::Line;
        let start = self.words.len();
        if to.is_some() {
            self.words.extend(words);
        } else if is_extended {
            let result_type = words[1];
            let set = words[3];
            self.words
                .extend([first_word(Op::ExtInst, 5), result_type, 0, set, ending.0]);
        } else {
            self.words.push(first_word(Op::NoLine, 1));
        }
        // An ending always follows its marker, so it gets a new id here too.
        if is_extended && std::mem::replace(&mut self.written[marker.index()], true) {
            self.words[start + RESULT_WORD] = self.words[BOUND_WORD];
            self.words[BOUND_WORD] = self.words[BOUND_WORD].saturating_add(1);
        }
        to
    }
}
