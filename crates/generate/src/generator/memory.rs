//! Loads, stores and atomics. An invocation writes only memory that is its own, except for the
//! counters.

use spirula_binary::{Id, TypeId, view};
use spirula_ir::{Place, Type};
use spirula_spec::{MemoryAccess, Op, Scope, StorageClass};

use super::Generator;
use super::resources::{COUNTER_OPS, INPUT_OFFSETS, MAX_INPUT_STRIDE, OUTPUTS_PER_INVOCATION};

/// Memory that only the running invocation uses.
#[derive(Clone)]
pub(super) struct OwnPlace {
    /// A variable, or a pointer into one.
    pub base: Id,
    pub class: StorageClass,
    /// The indexes from `base` to the place.
    pub indexes: Vec<Id>,
    /// The type of what it holds.
    pub ty: TypeId,
}

impl OwnPlace {
    pub fn whole(variable: Id, class: StorageClass, ty: TypeId) -> Self {
        Self {
            base: variable,
            class,
            indexes: Vec::new(),
            ty,
        }
    }
}

impl Generator<'_> {
    /// Writes the private and workgroup memory that starts with no value.
    pub(super) fn initialise_globals(&mut self) {
        for place in self.places.clone() {
            let is_uninitialised = self
                .module
                .def_view::<view::Variable>(place.base)
                .is_some_and(|variable| variable.initializer.is_none());
            if is_uninitialised && place.class != StorageClass::StorageBuffer {
                let pointer = self.pointer_to(&place);
                let value = self.value(place.ty, 1);
                self.push(Op::Store, (pointer, value));
            }
        }
    }

    /// A pointer to the part of type `ty` that `indexes` lead to.
    pub(super) fn access_chain(
        &mut self,
        base: Id,
        class: StorageClass,
        ty: TypeId,
        indexes: &[Id],
    ) -> Id {
        if indexes.is_empty() {
            return base;
        }
        let pointer_type = self.pointer_type(class, ty);
        let op = if self.one_in(8) {
            Op::InBoundsAccessChain
        } else {
            Op::AccessChain
        };
        self.emit(op, pointer_type, (base, indexes))
    }

    fn pointer_to(&mut self, place: &OwnPlace) -> Id {
        self.access_chain(place.base, place.class, place.ty, &place.indexes)
    }

    pub(super) fn load(&mut self, pointer: Id) -> Id {
        let ty = self
            .module
            .pointee(self.type_of(pointer))
            .expect("it is a pointer");
        let access = self.one_in(40).then_some(MemoryAccess::Volatile);
        self.emit(Op::Load, ty, (pointer, access))
    }

    /// A pointer to a word of the input or of the output.
    fn buffer_word(&mut self, buffer: Id, index: Id) -> Id {
        let uint = self.uint_type();
        let member = self.uint(0);
        self.access_chain(buffer, StorageClass::StorageBuffer, uint, &[member, index])
    }

    /// The invocation's index in the dispatch, times `stride`, plus `offset`.
    fn strided_index(&mut self, stride: u32, offset: u32) -> Id {
        let scaled = self.with_constant(Op::IMul, self.resources().global_index, stride.into());
        self.with_constant(Op::IAdd, scaled, offset.into())
    }

    /// A word of the input.
    pub(super) fn load_input(&mut self) -> Id {
        let resources = self.resources();
        let stride = self.rng.u32(1..=MAX_INPUT_STRIDE);
        let offset = self.rng.u32(..INPUT_OFFSETS);
        let index = match self.rng.u8(..4) {
            0 => self.index_below(resources.input_words),
            1 | 2 if !self.needs_uniform => self.strided_index(stride, offset),
            _ => self.uint(offset),
        };
        let pointer = self.buffer_word(resources.input, index);
        let value = self.load(pointer);
        if self.uniform.contains(&index) {
            self.uniform.insert(value);
        }
        value
    }

    /// A pointer to one of the invocation's own words of the output.
    fn any_output(&mut self) -> Id {
        let offset = COUNTER_OPS.len() as u32 + self.rng.u32(..OUTPUTS_PER_INVOCATION);
        let index = self.strided_index(OUTPUTS_PER_INVOCATION, offset);
        self.buffer_word(self.resources().output, index)
    }

    /// Makes the output depend on `value`.
    pub(super) fn observe(&mut self, value: Id) {
        self.scoped(|generator| {
            let digest = generator.digest(value);
            let pointer = generator.any_output();
            let old = generator.load(pointer);
            let new = generator.mix(old, digest);
            generator.push(Op::Store, (pointer, new));
        });
    }

    /// Makes the output depend on some memory in scope.
    pub(super) fn observe_memory(&mut self) {
        let place = self.any_place();
        let pointer = self.pointer_to(&place);
        let value = self.load(pointer);
        self.observe(value);
    }

    /// Some part of the memory in scope, most likely of a recent variable.
    fn any_place(&mut self) -> OwnPlace {
        const RECENT: usize = 3;
        let count = self.places.len();
        let candidates = if self.one_in(2) {
            count
        } else {
            count.min(RECENT)
        };
        let mut place = self.places[count - 1 - self.rng.usize(..candidates)].clone();
        while let Some((index, part_type)) = self.any_part(place.ty) {
            // No value has a type with an explicit layout, so those are always indexed into.
            let has_layout = self.module.decorations(place.ty.id()).next().is_some();
            if !has_layout && self.one_in(3) {
                break;
            }
            // Sometimes the way leads through several access chains.
            if self.one_in(6) {
                place.base = self.pointer_to(&place);
                place.indexes.clear();
            }
            let is_struct = matches!(self.module.ty(place.ty), Type::Struct(_));
            let index = if !is_struct && self.one_in(3) {
                self.index_below(self.part_types(place.ty).len() as u32)
            } else {
                self.uint(index)
            };
            place.indexes.push(index);
            place.ty = part_type;
        }
        place
    }

    /// Stores a value to some place, or copies another variable there.
    pub(super) fn store_statement(&mut self) {
        let place = self.any_place();
        let pointer = self.pointer_to(&place);
        let is_in_buffer = place.class == StorageClass::StorageBuffer;
        let can_copy_from = |other: &&OwnPlace| {
            other.ty == place.ty && other.indexes.is_empty() && other.base != place.base
        };
        let copy_source = self
            .places
            .iter()
            .find(can_copy_from)
            .map(|other| other.base);
        if let Some(source) = copy_source
            && !is_in_buffer
            && self.one_in(6)
        {
            self.push(Op::CopyMemory, (pointer, source));
            return;
        }
        // With the old value in scope, the new one may depend on it.
        if self.one_in(2) {
            self.load(pointer);
        }
        let mut value = self.value(place.ty, 2);
        if is_in_buffer {
            value = self.fit_for_buffer(value);
        }
        self.push(Op::Store, (pointer, value));
    }

    /// A scalar, a vector or a matrix without its NaNs, since buffers are compared bit for bit.
    fn fit_for_buffer(&mut self, value: Id) -> Id {
        let ty = self.type_of(value);
        let Type::Matrix { column, count } = self.module.ty(ty) else {
            return self.without_nans(value);
        };
        let mut columns = Vec::new();
        for index in 0..count {
            let extracted = self.emit(Op::CompositeExtract, column, (value, index));
            columns.push(self.without_nans(extracted));
        }
        self.emit(Op::CompositeConstruct, ty, columns)
    }

    /// Adds a variable to the function being filled. It is not brought into scope.
    pub(super) fn add_local(&mut self, ty: TypeId, initialiser: Option<Id>) -> Id {
        let pointer_type = self.pointer_type(StorageClass::Function, ty);
        let id = self.new_id();
        let function = self.function.expect("a function is open");
        let entry = self.module.blocks(function).next().expect("it has a block");
        let operands = (pointer_type, id, StorageClass::Function, initialiser);
        self.insert(Place::Start(entry), Op::Variable, operands);
        id
    }

    /// Adds a variable with a value, and brings it into scope.
    pub(super) fn add_initialised_local(&mut self, ty: TypeId) -> Id {
        let initialiser = self.one_in(4).then(|| self.any_constant(ty));
        let variable = self.add_local(ty, initialiser);
        if initialiser.is_none() {
            let value = self.value(ty, 1);
            self.push(Op::Store, (variable, value));
        }
        self.places
            .push(OwnPlace::whole(variable, StorageClass::Function, ty));
        variable
    }

    /// Updates a shared counter, or one of the invocation's own words.
    pub(super) fn atomic_statement(&mut self) {
        let uint = self.uint_type();
        let counter = self.rng.usize(..COUNTER_OPS.len());
        let is_own = self.one_in(2);
        let counter_index = self.uint(counter as u32);
        let pointer = if is_own {
            self.any_output()
        } else {
            self.buffer_word(self.resources().output, counter_index)
        };
        let scope = self.uint(Scope::Device.0);
        let relaxed = self.uint(0);
        let value = self.value(uint, 1);
        self.emit(COUNTER_OPS[counter], uint, (pointer, scope, relaxed, value));
        // What a shared counter was depends on the order of the invocations, so nothing may use it.
        if !is_own {
            self.values.pop();
        }
    }
}
