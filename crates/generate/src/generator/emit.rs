//! Adds instructions to the module, and keeps track of which values are in scope and which are
//! uniform.

use spirula_binary::{Encode, Id, TypeId};
use spirula_ir::{InstId, Place, Position, Section};
use spirula_spec::{Class, Decoration, Op};

use super::{Generator, WELL_FORMED};

impl Generator<'_> {
    pub(super) fn new_id(&mut self) -> Id {
        self.module.new_id().expect(WELL_FORMED)
    }

    pub(super) fn type_of(&self, value: Id) -> TypeId {
        self.module.type_of(value).expect("it is a value")
    }

    pub(super) fn insert(&mut self, place: Place, op: Op, operands: impl Encode) -> InstId {
        self.module.insert(place, op, &operands).expect(WELL_FORMED)
    }

    /// Adds an instruction outside the functions.
    pub(super) fn declare(&mut self, op: Op, operands: impl Encode) {
        let section = Section::of(op).unwrap_or(Section::Globals);
        self.insert(Place::Section(section), op, operands);
    }

    pub(super) fn decorate(&mut self, id: Id, decoration: Decoration, parameters: impl Encode) {
        self.declare(Op::Decorate, (id, decoration, parameters));
    }

    pub(super) fn decorate_member(
        &mut self,
        ty: Id,
        member: u32,
        decoration: Decoration,
        parameters: impl Encode,
    ) {
        self.declare(Op::MemberDecorate, (ty, member, decoration, parameters));
    }

    pub(super) fn begin_block(&mut self, label: Id) {
        let function = self.function.expect("a function is open");
        self.block = Some(self.insert(Place::End(function), Op::Label, label));
    }

    /// The label of the block being filled.
    pub(super) fn current_label(&self) -> Id {
        let block = self.block.expect("a block is open");
        self.module.result(block).expect("a block has a label")
    }

    /// Adds an instruction to the block being filled. A terminator closes the block.
    pub(super) fn push(&mut self, op: Op, operands: impl Encode) -> InstId {
        let block = self.block.expect("a block is open");
        let inst = self.insert(Place::End(block), op, operands);
        if let Some(file) = self.source_file {
            let line = self.statements_left + 1;
            let column = 0u32;
            let marker = self.insert(Place::Marker, Op::Line, (file, line, column));
            let position = Position {
                line: Some(marker),
                scope: None,
            };
            self.module.set_position(inst, position);
        }
        if op.is_terminator() {
            self.block = None;
        }
        inst
    }

    /// Adds an instruction with a result, which later ones may use unless it is a pointer.
    pub(super) fn emit(&mut self, op: Op, ty: TypeId, operands: impl Encode) -> Id {
        let id = self.new_id();
        let inst = self.push(op, (ty, id, operands));
        let depends_only_on_operands = matches!(
            op.class(),
            Some(
                Class::Arithmetic
                    | Class::Bit
                    | Class::Composite
                    | Class::Conversion
                    | Class::Extension
                    | Class::RelationalAndLogical
            )
        );
        let is_uniform = |operand: Id| {
            self.uniform.contains(&operand) || operand == self.glsl_import || operand == ty.id()
        };
        let has_uniform_operands = self
            .module
            .used_ids(inst)
            .all(|(_, operand)| is_uniform(operand));
        if depends_only_on_operands && has_uniform_operands {
            self.uniform.insert(id);
        }
        if self.module.pointee(ty).is_none() {
            self.values.push(id);
        }
        id
    }
}
