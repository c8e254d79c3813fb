//! Variables and buffers, and the statements that use them.
//!
//! Binding 0 is input that nobody writes. Binding 1 has counters that all invocations update by commuting atomics, and
//! then a few words for each invocation, into which it mixes what it computes. Binding 2 has a record for each.

use spirula_binary::{Id, TypeId};
use spirula_ir::{Place, Scalar, ScalarKind, Type};
use spirula_spec::{BuiltIn, Decoration, MemoryAccess, Op, Scope, StorageClass};

use super::Maker;
use super::types::{U32, literal};

const COUNTERS: &[Op] = &[
    Op::AtomicIAdd,
    Op::AtomicUMax,
    Op::AtomicSMin,
    Op::AtomicXor,
];
const OUTPUTS: u32 = 3;

/// Memory that only the running invocation uses.
#[derive(Clone)]
pub(super) struct Root {
    pub variable: Id,
    pub class: StorageClass,
    /// The indices from the variable to the invocation's part of it.
    pub path: Vec<Id>,
    pub ty: TypeId,
}

impl Root {
    pub fn whole(variable: Id, class: StorageClass, ty: TypeId) -> Self {
        Self {
            variable,
            class,
            path: Vec::new(),
            ty,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Resources {
    /// The invocations of a workgroup.
    pub size: u32,
    input: Id,
    input_words: u32,
    output: Id,
    records: (Id, TypeId),
    /// An array in workgroup memory with an element for each invocation, and the elements' type.
    pub shared: Option<(Id, TypeId)>,
    /// The variables `GlobalInvocationId`, `WorkgroupId` and `LocalInvocationIndex`.
    built_ins: [Id; 3],
    /// The invocations of the dispatch along each axis.
    extent: [u32; 3],
    /// The invocation's index in the dispatch and in its workgroup, as values of the function being made.
    pub indices: [Id; 2],
}

impl Maker<'_> {
    pub(super) fn resources(&self) -> Resources {
        self.resources
            .expect("they are declared before any function")
    }

    /// Declares everything at module scope, and returns what the buffers hold at the start.
    pub(super) fn declare_resources(&mut self, size: [u32; 3], groups: [u32; 3]) -> Vec<Vec<u8>> {
        let extent = [0, 1, 2].map(|axis| size[axis] * groups[axis]);
        let size: u32 = size.iter().product();
        let total: u32 = extent.iter().product();
        let uint = self.numeric(U32, 1);
        let uvec3 = self.numeric(U32, 3);
        let built_ins = [
            (BuiltIn::GlobalInvocationId, uvec3),
            (BuiltIn::WorkgroupId, uvec3),
            (BuiltIn::LocalInvocationIndex, uint),
        ];
        let built_ins = built_ins.map(|(built_in, ty)| {
            let variable = self.global(StorageClass::Input, ty, None);
            self.decorate(variable, Decoration::BuiltIn, built_in);
            variable
        });
        let (record, record_bytes) = self.record();
        let input = self.buffer(0, uint, 4);
        let output = self.buffer(1, uint, 4);
        let records = self.buffer(2, record, record_bytes);
        self.decorate(input, Decoration::NonWritable, ());
        let shared = self.options.barriers.then(|| {
            let element = self.any_type();
            let length = self.uint(size);
            let array = self.ty(Op::TypeArray, (element, length));
            (self.global(StorageClass::Workgroup, array, None), element)
        });
        for _ in 0..self.rng.u8(..3) {
            let ty = self.any_type();
            let initial = self.one_in(2).then(|| self.any_constant(ty));
            let variable = self.global(StorageClass::Private, ty, initial);
            self.roots
                .push(Root::whole(variable, StorageClass::Private, ty));
        }
        (0..self.rng.u32(..3)).for_each(|spec_id| self.spec_constant(spec_id));
        let input_words = 3 * total + 16;
        let records = (records, record);
        let indices = [input; 2];
        self.resources = Some(Resources {
            size,
            input,
            input_words,
            output,
            records,
            shared,
            built_ins,
            extent,
            indices,
        });

        let lengths = [
            input_words,
            COUNTERS.len() as u32 + OUTPUTS * total,
            total * record_bytes / 4,
        ];
        let mut word = || {
            let kind = self.pick(&[
                ScalarKind::Unsigned,
                ScalarKind::Unsigned,
                ScalarKind::Float,
            ]);
            (self.any_bits(Scalar { kind, ..U32 }) as u32).to_le_bytes()
        };
        lengths
            .map(|words| (0..words).flat_map(|_| word()).collect())
            .into()
    }

    fn global(&mut self, class: StorageClass, ty: TypeId, initial: Option<Id>) -> Id {
        let pointer = self.pointer(class, ty);
        let id = self.new_id();
        self.declare(Op::Variable, (pointer, id, class, initial));
        id
    }

    fn spec_constant(&mut self, spec_id: u32) {
        let uint = self.numeric(U32, 1);
        let bits = self.any_bits(U32);
        let [id, derived] = [(); 2].map(|()| self.new_id());
        self.declare(Op::SpecConstant, (uint, id, literal(U32, bits)));
        self.decorate(id, Decoration::SpecId, spec_id);
        let op = self.pick(&[Op::IAdd, Op::IMul, Op::BitwiseXor]);
        let other = self.any_constant(uint);
        self.declare(Op::SpecConstantOp, (uint, derived, op, id, other));
        self.values.extend([id, derived]);
        self.uniform.extend([id, derived]);
    }

    /// A runtime array of `element` in a storage buffer.
    fn buffer(&mut self, binding: u32, element: TypeId, stride: u32) -> Id {
        let [array, block] = [(); 2].map(|()| self.new_id());
        self.declare(Op::TypeRuntimeArray, (array, element));
        self.decorate(array, Decoration::ArrayStride, stride);
        self.declare(Op::TypeStruct, (block, array));
        self.decorate(block, Decoration::Block, ());
        self.declare(Op::MemberDecorate, (block, 0u32, Decoration::Offset, 0u32));
        let variable = self.global(StorageClass::StorageBuffer, block.as_type(), None);
        self.decorate(variable, Decoration::DescriptorSet, 0u32);
        self.decorate(variable, Decoration::Binding, binding);
        variable
    }

    /// A struct with an explicit layout, of numbers, matrices and arrays of them; and its size.
    fn record(&mut self) -> (TypeId, u32) {
        let record = self.new_id();
        let mut members = Vec::new();
        let mut end = 0u32;
        let mut most_aligned = 4;
        for member in 0..self.rng.u32(1..=4) {
            let mut ty = self.any_type();
            let (column, columns) = match self.module.ty(ty) {
                Type::Matrix { column, count } => (column, count),
                _ => (ty, 1),
            };
            let numeric = self
                .as_numeric(column)
                .filter(|numeric| numeric.0.kind != ScalarKind::Bool);
            let (scalar, rows) = numeric.unwrap_or_else(|| {
                ty = self.numeric(U32, 1);
                (U32, 1)
            });
            let row_major = columns > 1 && self.one_in(2);
            let (across, lines) = if row_major {
                (columns, rows)
            } else {
                (rows, columns)
            };
            let align = scalar.width.bytes() * across.next_power_of_two();
            let mut bytes = align * lines;
            if columns > 1 {
                let order = if row_major {
                    Decoration::RowMajor
                } else {
                    Decoration::ColMajor
                };
                self.declare(Op::MemberDecorate, (record, member, order));
                self.declare(
                    Op::MemberDecorate,
                    (record, member, Decoration::MatrixStride, align),
                );
            }
            if self.one_in(3) {
                let array = self.new_id();
                let count = self.rng.u32(1..=3);
                let stride = bytes + align * self.rng.u32(..2);
                let length = self.uint(count);
                self.declare(Op::TypeArray, (array, ty, length));
                self.decorate(array, Decoration::ArrayStride, stride);
                (ty, bytes) = (array.as_type(), stride * count);
            }
            let offset = end.next_multiple_of(align);
            self.declare(
                Op::MemberDecorate,
                (record, member, Decoration::Offset, offset),
            );
            (end, most_aligned) = (offset + bytes, most_aligned.max(align));
            members.push(ty);
        }
        self.declare(Op::TypeStruct, (record, members));
        (record.as_type(), end.next_multiple_of(most_aligned))
    }

    /// Works out the invocation's indices, and brings its parts of shared memory into view.
    pub(super) fn enter_function(&mut self) {
        let mut resources = self.resources();
        let uint = self.numeric(U32, 1);
        let [global, group, local] = resources.built_ins.map(|variable| self.load(variable));
        self.uniform.insert(group);
        self.emit(Op::CompositeExtract, uint, (group, 0u32));
        let mut index = self.emit(Op::CompositeExtract, uint, (global, 0u32));
        for axis in (1..3).filter(|&axis| resources.extent[axis] > 1) {
            let along = self.emit(Op::CompositeExtract, uint, (global, axis as u32));
            let scaled = self.with_constant(
                Op::IMul,
                along,
                resources.extent[..axis].iter().product::<u32>().into(),
            );
            index = self.emit(Op::IAdd, uint, (scaled, index));
        }
        resources.indices = [index, local];
        self.resources = Some(resources);
        let (variable, ty) = resources.records;
        let path = vec![self.uint(0), index];
        self.roots.push(Root {
            variable,
            class: StorageClass::StorageBuffer,
            path,
            ty,
        });
        let shared = |(variable, ty)| Root {
            variable,
            class: StorageClass::Workgroup,
            path: vec![local],
            ty,
        };
        self.roots.extend(resources.shared.map(shared));
    }

    /// Writes the memory that starts with no value.
    pub(super) fn start_invocation(&mut self) {
        for root in self
            .roots
            .clone()
            .into_iter()
            .filter(|root| root.class != StorageClass::StorageBuffer)
        {
            if self
                .module
                .def_inst(root.variable)
                .is_some_and(|variable| variable.arguments().len() == 1)
            {
                let operands = (
                    self.chain(root.variable, root.class, root.ty, &root.path),
                    self.value(root.ty, 1),
                );
                self.push(Op::Store, operands);
            }
        }
    }

    pub(super) fn chain(&mut self, base: Id, class: StorageClass, ty: TypeId, path: &[Id]) -> Id {
        if path.is_empty() {
            return base;
        }
        let pointer = self.pointer(class, ty);
        let op = if self.one_in(8) {
            Op::InBoundsAccessChain
        } else {
            Op::AccessChain
        };
        self.emit(op, pointer, (base, path))
    }

    pub(super) fn load(&mut self, pointer: Id) -> Id {
        let ty = self
            .module
            .pointee(self.type_of(pointer))
            .expect("it is a pointer");
        let access = self.one_in(40).then_some(MemoryAccess::Volatile);
        self.emit(Op::Load, ty, (pointer, access))
    }

    fn word_of(&mut self, buffer: Id, index: Id) -> Id {
        let uint = self.numeric(U32, 1);
        let member = self.uint(0);
        self.chain(buffer, StorageClass::StorageBuffer, uint, &[member, index])
    }

    /// The invocation's index in the dispatch, times `scale`, plus `offset`.
    fn strided(&mut self, scale: u32, offset: u32) -> Id {
        let scaled = self.with_constant(Op::IMul, self.resources().indices[0], scale.into());
        self.with_constant(Op::IAdd, scaled, offset.into())
    }

    /// A word of the input.
    pub(super) fn input(&mut self) -> Id {
        let resources = self.resources();
        let scale = self.rng.u32(1..=3);
        let offset = self.rng.u32(..16);
        let index = match self.rng.u8(..4) {
            0 => self.index(resources.input_words),
            1 | 2 if !self.only_uniform => self.strided(scale, offset),
            _ => self.uint(offset),
        };
        let pointer = self.word_of(resources.input, index);
        let value = self.load(pointer);
        self.uniform
            .extend(self.uniform.contains(&index).then_some(value));
        value
    }

    fn any_output(&mut self) -> Id {
        let offset = COUNTERS.len() as u32 + self.rng.u32(..OUTPUTS);
        let index = self.strided(OUTPUTS, offset);
        self.word_of(self.resources().output, index)
    }

    /// Makes the results depend on `value`.
    pub(super) fn observe(&mut self, value: Id) {
        self.scoped(|this| {
            let digest = this.digest(value);
            let pointer = this.any_output();
            let old = this.load(pointer);
            let new = this.mix(old, digest);
            this.push(Op::Store, (pointer, new));
        });
    }

    pub(super) fn observe_memory(&mut self) {
        let (pointer, _) = self.any_place();
        let value = self.load(pointer);
        self.observe(value);
    }

    /// A pointer to some part of some root, and what it points into.
    fn any_place(&mut self) -> (Id, Root) {
        let reach = if self.one_in(2) {
            self.roots.len()
        } else {
            self.roots.len().min(3)
        };
        let mut root = self.roots[self.roots.len() - 1 - self.rng.usize(..reach)].clone();
        while let Some((index, part)) = self.rng.choice(self.parts(root.ty).into_iter().enumerate())
        {
            // Only a buffer has the types with an explicit layout.
            if self.module.decorations(root.ty.id()).next().is_none() && self.one_in(3) {
                break;
            }
            if self.one_in(6) {
                root.variable = self.chain(
                    root.variable,
                    root.class,
                    root.ty,
                    &std::mem::take(&mut root.path),
                );
            }
            let is_fixed = matches!(self.module.ty(root.ty), Type::Struct(_)) || !self.one_in(3);
            root.path.push(if is_fixed {
                self.uint(index as u32)
            } else {
                self.index(self.parts(root.ty).len() as u32)
            });
            root.ty = part;
        }
        (
            self.chain(root.variable, root.class, root.ty, &root.path),
            root,
        )
    }

    pub(super) fn store(&mut self) {
        let (pointer, root) = self.any_place();
        let whole = |other: &&Root| {
            other.ty == root.ty && other.path.is_empty() && other.variable != root.variable
        };
        let source = self.roots.iter().find(whole).map(|other| other.variable);
        let is_result = root.class == StorageClass::StorageBuffer;
        if let Some(source) = source.filter(|_| !is_result && self.one_in(6)) {
            self.push(Op::CopyMemory, (pointer, source));
            return;
        }
        if self.one_in(2) {
            self.load(pointer);
        }
        let mut value = self.value(root.ty, 2);
        if is_result && let Type::Matrix { column, count } = self.module.ty(root.ty) {
            let columns = Vec::from_iter((0..count).map(|n| {
                let column = self.emit(Op::CompositeExtract, column, (value, n));
                self.without_nans(column)
            }));
            value = self.emit(Op::CompositeConstruct, root.ty, columns);
        } else if is_result {
            value = self.without_nans(value);
        }
        self.push(Op::Store, (pointer, value));
    }

    /// A variable of the function being made, which has no value until it is stored to unless it has `initial`.
    pub(super) fn variable(&mut self, ty: TypeId, initial: Option<Id>) -> Id {
        let pointer = self.pointer(StorageClass::Function, ty);
        let id = self.new_id();
        let entry = self
            .function
            .and_then(|function| self.module.blocks(function).next())
            .expect("a function is open");
        self.insert(
            Place::Start(entry),
            Op::Variable,
            (pointer, id, StorageClass::Function, initial),
        );
        id
    }

    /// Brings a new variable into view.
    pub(super) fn local(&mut self, ty: TypeId) -> Id {
        let initial = self.one_in(4).then(|| self.any_constant(ty));
        let variable = self.variable(ty, initial);
        if initial.is_none() {
            let value = self.value(ty, 1);
            self.push(Op::Store, (variable, value));
        }
        self.roots
            .push(Root::whole(variable, StorageClass::Function, ty));
        variable
    }

    /// Updates a counter and ignores what it was, or updates one of the invocation's own words.
    pub(super) fn atomic(&mut self) {
        let uint = self.numeric(U32, 1);
        let counter = self.rng.usize(..COUNTERS.len());
        let is_own = self.one_in(2);
        let index = self.uint(counter as u32);
        let pointer = if is_own {
            self.any_output()
        } else {
            self.word_of(self.resources().output, index)
        };
        let operands = (
            pointer,
            self.uint(Scope::Device.0),
            self.uint(0),
            self.value(uint, 1),
        );
        self.emit(COUNTERS[counter], uint, operands);
        self.values.pop_if(|_| !is_own);
    }
}
