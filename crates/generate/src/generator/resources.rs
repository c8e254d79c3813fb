//! The program's globals, and what its buffers hold at the start.
//!
//! Binding 0 is input that nobody writes. Binding 1 has counters that all invocations update by
//! commuting atomics, and then a few words for each invocation, into which it mixes what it
//! computes. Binding 2 has a record for each invocation. So no two invocations race.

use spirula_binary::{Id, TypeId};
use spirula_ir::{Scalar, ScalarKind, Type};
use spirula_spec::{BuiltIn, Decoration, Op, StorageClass};

use super::Generator;
use super::memory::OwnPlace;
use super::types::{Numeric, U32, literal};

/// The atomic that updates each counter. A counter has only one, so the order of the updates does
/// not matter.
pub(super) const COUNTER_OPS: [Op; 4] = [
    Op::AtomicIAdd,
    Op::AtomicUMax,
    Op::AtomicSMin,
    Op::AtomicXor,
];
pub(super) const OUTPUTS_PER_INVOCATION: u32 = 3;

/// An invocation reads the input at its index times a stride of up to this, plus an offset.
pub(super) const MAX_INPUT_STRIDE: u32 = 3;
pub(super) const INPUT_OFFSETS: u32 = 16;

const WORD_BYTES: u32 = 4;

/// An array with an element for each invocation.
#[derive(Clone, Copy)]
pub(super) struct ArrayVariable {
    pub variable: Id,
    pub element: TypeId,
}

#[derive(Clone, Copy)]
pub(super) struct Resources {
    pub workgroup_invocations: u32,
    /// The invocations of the dispatch along each axis.
    extent: [u32; 3],
    pub input: Id,
    pub input_words: u32,
    pub output: Id,
    records: ArrayVariable,
    pub workgroup_array: Option<ArrayVariable>,
    global_id_variable: Id,
    workgroup_id_variable: Id,
    local_index_variable: Id,
    /// The invocation's index in the dispatch, as a value of the function being filled.
    pub global_index: Id,
    /// Its index in its workgroup, likewise.
    pub local_index: Id,
}

/// A type with an explicit layout.
struct LaidOut {
    ty: TypeId,
    bytes: u32,
    alignment: u32,
}

impl Generator<'_> {
    pub(super) fn resources(&self) -> Resources {
        self.resources
            .expect("they are declared before any function")
    }

    /// Declares everything at module scope, and returns what the buffers hold at the start.
    pub(super) fn declare_resources(
        &mut self,
        workgroup_size: [u32; 3],
        groups: [u32; 3],
    ) -> Vec<Vec<u8>> {
        let extent = [0, 1, 2].map(|axis| workgroup_size[axis] * groups[axis]);
        let workgroup_invocations: u32 = workgroup_size.iter().product();
        let all_invocations: u32 = extent.iter().product();
        let uint = self.uint_type();
        let uvec3 = self.numeric_type(U32, 3);
        let global_id_variable = self.add_built_in(BuiltIn::GlobalInvocationId, uvec3);
        let workgroup_id_variable = self.add_built_in(BuiltIn::WorkgroupId, uvec3);
        let local_index_variable = self.add_built_in(BuiltIn::LocalInvocationIndex, uint);

        let record = self.any_record();
        let input = self.add_buffer(0, uint, WORD_BYTES);
        let output = self.add_buffer(1, uint, WORD_BYTES);
        let records = ArrayVariable {
            variable: self.add_buffer(2, record.ty, record.bytes),
            element: record.ty,
        };
        self.decorate(input, Decoration::NonWritable, ());
        let workgroup_array = self.options.barriers.then(|| {
            let element = self.any_type();
            let array = self.array_type(element, workgroup_invocations);
            let variable = self.add_global(StorageClass::Workgroup, array, None);
            ArrayVariable { variable, element }
        });
        for _ in 0..self.rng.u8(..3) {
            self.add_private_variable();
        }
        for spec_id in 0..self.rng.u32(..3) {
            self.add_spec_constant(spec_id);
        }

        let input_words = MAX_INPUT_STRIDE * all_invocations + INPUT_OFFSETS;
        let output_words = COUNTER_OPS.len() as u32 + OUTPUTS_PER_INVOCATION * all_invocations;
        let record_words = all_invocations * record.bytes / WORD_BYTES;
        self.resources = Some(Resources {
            workgroup_invocations,
            extent,
            input,
            input_words,
            output,
            records,
            workgroup_array,
            global_id_variable,
            workgroup_id_variable,
            local_index_variable,
            // The prologue of each function sets these.
            global_index: global_id_variable,
            local_index: local_index_variable,
        });
        [input_words, output_words, record_words]
            .map(|words| self.random_contents(words))
            .into()
    }

    fn random_contents(&mut self, words: u32) -> Vec<u8> {
        let mut bytes = Vec::new();
        for _ in 0..words {
            let kind = self.pick(&[
                ScalarKind::Unsigned,
                ScalarKind::Unsigned,
                ScalarKind::Float,
            ]);
            let word = self.any_bits(Scalar { kind, ..U32 }) as u32;
            bytes.extend(word.to_le_bytes());
        }
        bytes
    }

    fn add_global(&mut self, class: StorageClass, ty: TypeId, initialiser: Option<Id>) -> Id {
        let pointer_type = self.pointer_type(class, ty);
        let id = self.new_id();
        self.declare(Op::Variable, (pointer_type, id, class, initialiser));
        id
    }

    fn add_built_in(&mut self, built_in: BuiltIn, ty: TypeId) -> Id {
        let variable = self.add_global(StorageClass::Input, ty, None);
        self.decorate(variable, Decoration::BuiltIn, built_in);
        variable
    }

    fn add_private_variable(&mut self) {
        let ty = self.any_type();
        let initialiser = self.one_in(2).then(|| self.any_constant(ty));
        let variable = self.add_global(StorageClass::Private, ty, initialiser);
        self.places
            .push(OwnPlace::whole(variable, StorageClass::Private, ty));
    }

    /// Brings a specialisation constant into scope, and another that is computed from it.
    fn add_spec_constant(&mut self, spec_id: u32) {
        let uint = self.uint_type();
        let default = self.any_bits(U32);
        let settable = self.new_id();
        let computed = self.new_id();
        self.declare(Op::SpecConstant, (uint, settable, literal(U32, default)));
        self.decorate(settable, Decoration::SpecId, spec_id);
        let op = self.pick(&[Op::IAdd, Op::IMul, Op::BitwiseXor]);
        let other = self.any_constant(uint);
        self.declare(Op::SpecConstantOp, (uint, computed, op, settable, other));
        self.values.extend([settable, computed]);
        self.uniform.extend([settable, computed]);
    }

    /// Adds a storage buffer that holds a runtime array of `element`.
    fn add_buffer(&mut self, binding: u32, element: TypeId, stride: u32) -> Id {
        let array = self.new_id();
        let block = self.new_id();
        self.declare(Op::TypeRuntimeArray, (array, element));
        self.decorate(array, Decoration::ArrayStride, stride);
        self.declare(Op::TypeStruct, (block, array));
        self.decorate(block, Decoration::Block, ());
        self.decorate_member(block, 0, Decoration::Offset, 0u32);
        let variable = self.add_global(StorageClass::StorageBuffer, block.as_type(), None);
        self.decorate(variable, Decoration::DescriptorSet, 0u32);
        self.decorate(variable, Decoration::Binding, binding);
        variable
    }

    /// A struct of numbers, matrices and arrays of them.
    fn any_record(&mut self) -> LaidOut {
        let record = self.new_id();
        let mut member_types = Vec::new();
        let mut end = 0u32;
        let mut alignment = WORD_BYTES;
        for index in 0..self.rng.u32(1..=4) {
            let mut member = self.any_record_member(record, index);
            if self.one_in(3) {
                member = self.any_array_of(&member);
            }
            let offset = end.next_multiple_of(member.alignment);
            self.decorate_member(record, index, Decoration::Offset, offset);
            end = offset + member.bytes;
            alignment = alignment.max(member.alignment);
            member_types.push(member.ty);
        }
        self.declare(Op::TypeStruct, (record, member_types));
        LaidOut {
            ty: record.as_type(),
            bytes: end.next_multiple_of(alignment),
            alignment,
        }
    }

    /// A scalar, a vector or a matrix. The layout of a matrix is stated on the member `index` of
    /// `record`.
    fn any_record_member(&mut self, record: Id, index: u32) -> LaidOut {
        let vector_bytes =
            |scalar: Scalar, count: u32| scalar.width.bytes() * count.next_power_of_two();
        let ty = self.any_type();
        let Type::Matrix {
            column,
            count: columns,
        } = self.module.ty(ty)
        else {
            // What has no explicit layout gives way to a word.
            let (ty, bytes) = match self.as_numeric(ty) {
                Some(Numeric { scalar, count }) if scalar.kind != ScalarKind::Bool => {
                    (ty, vector_bytes(scalar, count))
                }
                _ => (self.uint_type(), WORD_BYTES),
            };
            return LaidOut {
                ty,
                bytes,
                alignment: bytes,
            };
        };
        let Numeric {
            scalar,
            count: rows,
        } = self.as_numeric(column).expect("a column is a vector");
        let is_row_major = self.one_in(2);
        let order = if is_row_major {
            Decoration::RowMajor
        } else {
            Decoration::ColMajor
        };
        let stride = vector_bytes(scalar, if is_row_major { columns } else { rows });
        let vector_count = if is_row_major { rows } else { columns };
        self.decorate_member(record, index, order, ());
        self.decorate_member(record, index, Decoration::MatrixStride, stride);
        LaidOut {
            ty,
            bytes: stride * vector_count,
            alignment: stride,
        }
    }

    /// A short array, perhaps with gaps between its elements.
    fn any_array_of(&mut self, element: &LaidOut) -> LaidOut {
        let array = self.new_id();
        let count = self.rng.u32(1..=3);
        let stride = element.bytes + element.alignment * self.rng.u32(..2);
        let length = self.uint(count);
        self.declare(Op::TypeArray, (array, element.ty, length));
        self.decorate(array, Decoration::ArrayStride, stride);
        LaidOut {
            ty: array.as_type(),
            bytes: stride * count,
            alignment: element.alignment,
        }
    }

    /// Computes the invocation's indexes at the start of a function, and brings its elements of the
    /// shared arrays into scope.
    pub(super) fn add_prologue(&mut self) {
        let mut resources = self.resources();
        let uint = self.uint_type();
        let global_id = self.load(resources.global_id_variable);
        let workgroup_id = self.load(resources.workgroup_id_variable);
        resources.local_index = self.load(resources.local_index_variable);
        // This puts a scalar in scope that is uniform and is no constant.
        self.uniform.insert(workgroup_id);
        self.emit(Op::CompositeExtract, uint, (workgroup_id, 0u32));

        let mut global_index = self.emit(Op::CompositeExtract, uint, (global_id, 0u32));
        for axis in (1..3).filter(|&axis| resources.extent[axis] > 1) {
            let coordinate = self.emit(Op::CompositeExtract, uint, (global_id, axis as u32));
            let stride: u32 = resources.extent[..axis].iter().product();
            let scaled = self.with_constant(Op::IMul, coordinate, stride.into());
            global_index = self.emit(Op::IAdd, uint, (scaled, global_index));
        }
        resources.global_index = global_index;
        self.resources = Some(resources);

        let first_member = self.uint(0);
        self.places.push(OwnPlace {
            base: resources.records.variable,
            class: StorageClass::StorageBuffer,
            indexes: vec![first_member, global_index],
            ty: resources.records.element,
        });
        if let Some(array) = resources.workgroup_array {
            self.places.push(OwnPlace {
                base: array.variable,
                class: StorageClass::Workgroup,
                indexes: vec![resources.local_index],
                ty: array.element,
            });
        }
    }
}
