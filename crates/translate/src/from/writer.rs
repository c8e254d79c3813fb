//! Writes the sections of a module, and declares types and constants as they are used.
//!
//! Nothing here returns an error, so that code reads as expressions: the first refusal is kept, and the translator
//! asks for it after each instruction. An integer of an odd width lives zero-extended in the next wider one.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Diagnostic, Encode, Header, Result, encode};
use spirula_ir::MAX_TYPE_DEPTH;
use spirula_spec::{Capability, Decoration, Op, OpenClOp, StorageClass, Version};

use crate::syntax::unquote;
use crate::tables::SPACES;
use crate::types::*;

/// The address space that stands for built-in variables.
pub const INPUT: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub enum Section {
    Imports,
    MemoryModel,
    EntryPoints,
    Modes,
    Strings,
    Sources,
    Names,
    Annotations,
    Globals,
    DebugInfo,
    Declarations,
    Definitions,
    /// The variables of the function that is being written, and then its code.
    Locals,
    Code,
}

/// A value of SPIR-V.
#[derive(Clone, Copy)]
pub struct Val {
    pub id: u32,
    pub ty: Ty,
    /// Those of a constant scalar, or of each component.
    pub bits: Option<u64>,
    pub constness: Constness,
}

#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub enum Constness {
    Fixed,
    Specialised,
    /// The address of a global variable.
    Address,
    Computed,
}

impl Encode for Val {
    fn encode(&self, out: &mut Vec<u32>) {
        out.push(self.id);
    }
}

pub struct Writer<'m> {
    pub types: &'m Types,
    /// `size_t`.
    pub size: Ty,
    /// Whether instructions become `OpSpecConstantOp`.
    pub in_initialiser: Cell<bool>,
    /// The label of the block that is being written.
    pub block: Cell<u32>,
    /// The opcode and the id of the last value that was computed.
    pub last: Cell<(Op, u32)>,
    pub floor: Cell<Version>,
    pub sections: [RefCell<Vec<u32>>; Section::Code as usize + 1],
    /// The ids of the local variables and the parameters.
    pub variables: RefCell<FxHashSet<u32>>,
    bound: Cell<u32>,
    interned: RefCell<FxHashMap<Vec<u32>, u32>>,
    /// Room for the words that are being looked up there.
    key: Cell<Vec<u32>>,
    type_ids: RefCell<FxHashMap<Ty, u32>>,
    depth: Cell<usize>,
    capabilities: RefCell<BTreeSet<Capability>>,
    refusal: RefCell<Option<Diagnostic>>,
}

/// The width of the integer that holds one of `bits` bits.
pub fn container(bits: u32) -> u32 {
    bits.next_power_of_two().max(8)
}

impl<'m> Writer<'m> {
    pub fn new(types: &'m Types, size: Ty) -> Self {
        let (in_initialiser, block, sections, variables, interned, type_ids, depth, refusal) =
            Default::default();
        let last = Cell::new((Op::Nop, 0));
        let floor = Cell::new(Version::new(1, 0));
        let bound = Cell::new(1);
        let capabilities = RefCell::new([Capability::Addresses, Capability::Kernel].into());
        Self {
            types,
            size,
            in_initialiser,
            block,
            last,
            floor,
            sections,
            variables,
            bound,
            interned,
            key: Cell::default(),
            type_ids,
            depth,
            capabilities,
            refusal,
        }
    }

    /// The header and the capabilities, and then each section.
    pub fn finish(&self) -> Result<Vec<u32>> {
        let mut words = Header::new(self.floor.get(), self.bound.get())
            .words()
            .to_vec();
        self.capabilities
            .borrow()
            .iter()
            .try_for_each(|it| encode(&mut words, Op::Capability, it))?;
        self.sections
            .iter()
            .for_each(|section| words.append(&mut section.take()));
        self.check().map(|()| words)
    }

    /// Fails if anything has been refused.
    pub fn check(&self) -> Result<()> {
        self.refusal.take().map_or(Ok(()), Err)
    }

    /// Refuses something, and gives a value to go on with.
    pub fn refuse(&self, what: impl std::fmt::Display) -> Val {
        self.refusal
            .borrow_mut()
            .get_or_insert_with(|| super::refusal(what));
        Val {
            id: 0,
            ty: I32,
            bits: None,
            constness: Constness::Fixed,
        }
    }

    pub fn need(&self, capability: Capability) {
        self.capabilities.borrow_mut().insert(capability);
    }

    /// The id that comes next.
    pub fn bound(&self) -> u32 {
        self.bound.get()
    }

    pub fn id(&self) -> u32 {
        self.bound.replace(self.bound.get() + 1)
    }

    /// A value that is yet to be defined.
    pub fn fresh(&self, ty: Ty) -> Val {
        Val {
            id: self.id(),
            ty,
            bits: None,
            constness: Constness::Computed,
        }
    }

    pub fn push(&self, section: Section, op: Op, operands: impl Encode) {
        if let Err(error) = encode(
            &mut self.sections[section as usize].borrow_mut(),
            op,
            &operands,
        ) {
            self.refusal
                .borrow_mut()
                .get_or_insert_with(|| Diagnostic::unsupported(&error.message));
        }
    }

    /// Declares something once. `before` and `after` are its operands on either side of its result.
    pub fn intern(
        &self,
        section: Section,
        op: Op,
        before: impl Encode + Copy,
        after: impl Encode,
    ) -> u32 {
        let mut key = self.key.take();
        key.clear();
        (op, before).encode(&mut key);
        let start = key.len();
        after.encode(&mut key);
        let known = self.interned.borrow().get(&key).copied();
        let id = known.unwrap_or_else(|| {
            let id = self.id();
            self.push(section, op, (before, id, &key[start..]));
            self.interned.borrow_mut().insert(key.clone(), id);
            id
        });
        self.key.set(key);
        id
    }

    pub fn import(&self, set: &str) -> u32 {
        self.intern(Section::Imports, Op::ExtInstImport, (), set)
    }

    pub fn string(&self, text: &str) -> u32 {
        self.intern(Section::Strings, Op::String, (), text)
    }

    pub fn decorate(&self, id: u32, decoration: Decoration, parameters: impl Encode) {
        self.push(
            Section::Annotations,
            Op::Decorate,
            (id, decoration, parameters),
        );
    }

    /// Gives an id a name of LLVM's, unless that is only a number.
    pub fn name(&self, id: u32, name: &str) {
        if !name
            .bytes()
            .all(|byte| byte.is_ascii_digit() || byte == b'_')
        {
            self.push(Section::Names, Op::Name, (id, &*unquote(name)));
        }
    }

    pub fn class(&self, space: u32) -> StorageClass {
        match SPACES.get(space as usize) {
            Some(&class) => class,
            None if space == INPUT => StorageClass::Input,
            None => {
                (
                    self.refuse(format!("address space {space}")),
                    StorageClass::Generic,
                )
                    .1
            }
        }
    }

    pub fn ty(&self, ty: Ty) -> u32 {
        if let Some(&id) = self.type_ids.borrow().get(&ty) {
            return id;
        } else if self.depth.get() == MAX_TYPE_DEPTH {
            return self
                .refuse(format!(
                    "a type nested over the limit of {MAX_TYPE_DEPTH} levels"
                ))
                .id;
        }
        self.depth.set(self.depth.get() + 1);
        let id = self.declare_type(ty);
        self.depth.set(self.depth.get() - 1);
        self.type_ids.borrow_mut().insert(ty, id);
        id
    }

    fn declare_type(&self, ty: Ty) -> u32 {
        let declare = |op, operands: &[u32]| self.intern(Section::Globals, op, (), operands);
        let need = |needs: &[(u32, Capability)], size| {
            needs
                .iter()
                .filter(|it| it.0 == size)
                .for_each(|it| self.need(it.1))
        };
        let held = |ty| self.ty(self.held_type(ty));
        match self.types.shape(ty) {
            Type::Void => declare(Op::TypeVoid, &[]),
            Type::Int(1) => declare(Op::TypeBool, &[]),
            Type::Int(bits @ ..=64) => {
                need(
                    &[
                        (8, Capability::Int8),
                        (16, Capability::Int16),
                        (64, Capability::Int64),
                    ],
                    container(bits),
                );
                declare(Op::TypeInt, &[container(bits), 0])
            }
            Type::Float(bits) => {
                need(
                    &[(16, Capability::Float16), (64, Capability::Float64)],
                    bits,
                );
                declare(Op::TypeFloat, &[bits])
            }
            Type::Pointer(space, pointee) => {
                declare(Op::TypePointer, &[self.class(space).0, held(pointee)])
            }
            Type::Vector(part, count @ (2..=4 | 8 | 16)) if self.types.bits(part) != 0 => {
                need(
                    &[(8, Capability::Vector16), (16, Capability::Vector16)],
                    count,
                );
                declare(Op::TypeVector, &[self.ty(part), count])
            }
            Type::Array(part, count @ 1..) => {
                declare(Op::TypeArray, &[held(part), self.int(self.size, count).id])
            }
            Type::SpecialisedArray(part, length) => declare(Op::TypeArray, &[held(part), length]),
            Type::Struct(members, is_packed) => {
                let members = Vec::from_iter(members.iter().map(|&member| held(member)));
                let id = self.id();
                self.push(Section::Globals, Op::TypeStruct, (id, members));
                if let Type::Named(name) = self.types.get(ty) {
                    self.name(id, &name);
                }
                if is_packed {
                    self.decorate(id, Decoration::CPacked, ());
                }
                id
            }
            Type::Named(name) => {
                self.intern(Section::Globals, Op::TypeOpaque, (), &*unquote(&name))
            }
            Type::Handle(Op::TypeImage, texel, literals) => {
                self.need(Capability::ImageBasic);
                need(
                    &[(2, Capability::ImageReadWrite)],
                    literals.get(6).copied().unwrap_or(0),
                );
                self.intern(
                    Section::Globals,
                    Op::TypeImage,
                    (),
                    (self.ty(texel), &*literals),
                )
            }
            Type::Handle(Op::TypeSampledImage, texel, literals) => declare(
                Op::TypeSampledImage,
                &[self.ty(self
                    .types
                    .intern(Type::Handle(Op::TypeImage, texel, literals)))],
            ),
            Type::Handle(op, _, literals) => declare(op, &literals),
            _ => {
                self.refuse(format!("the type `{}`", self.types.text(ty)))
                    .id
            }
        }
    }

    pub fn constant(&self, op: Op, ty: Ty, operands: impl Encode) -> Val {
        let constness = if op.is_spec_constant() {
            Constness::Specialised
        } else {
            Constness::Fixed
        };
        Val {
            id: self.intern(Section::Globals, op, self.ty(ty), operands),
            ty,
            bits: None,
            constness,
        }
    }

    /// The words of a literal number of type `ty`.
    pub fn literal(&self, ty: Ty, bits: u64) -> (u32, Option<u32>) {
        (
            bits as u32,
            (self.types.bits(ty) > 32).then_some((bits >> 32) as u32),
        )
    }

    /// The number or boolean with these bits, or a vector of it.
    pub fn int(&self, ty: Ty, bits: u64) -> Val {
        let bits = bits & u64::MAX >> (64 - self.types.bits(ty).clamp(1, 64));
        let value = match self.types.components(ty) {
            (BOOL, 1) => self.constant(
                if bits == 0 {
                    Op::ConstantFalse
                } else {
                    Op::ConstantTrue
                },
                ty,
                (),
            ),
            (_, 1) => self.constant(Op::Constant, ty, self.literal(ty, bits)),
            (part, _) => self.splat(self.int(part, bits), ty),
        };
        Val {
            bits: Some(bits),
            ..value
        }
    }

    pub fn null(&self, ty: Ty) -> Val {
        if self.types.bits(ty) != 0 {
            self.int(ty, 0)
        } else {
            self.constant(Op::ConstantNull, ty, ())
        }
    }

    pub fn undefined(&self, ty: Ty) -> Val {
        self.constant(Op::Undef, ty, ())
    }

    pub fn composite(&self, ty: Ty, parts: &[Val]) -> Val {
        let has_booleans =
            self.types.count(ty) == 1 && parts.iter().any(|part| self.types.is_bool(part.ty));
        let held = has_booleans.then(|| Vec::from_iter(parts.iter().map(|&part| self.held(part))));
        let parts = held.as_deref().unwrap_or(parts);
        match parts.iter().map(|part| part.constness).max() {
            None | Some(Constness::Fixed) => self.constant(Op::ConstantComposite, ty, parts),
            Some(Constness::Specialised) => self.constant(Op::SpecConstantComposite, ty, parts),
            Some(_) => self.op(Op::CompositeConstruct, ty, parts),
        }
    }

    /// A scalar in each component of a vector like `ty`; anything else as it is.
    pub fn splat(&self, value: Val, ty: Ty) -> Val {
        match (self.types.count(value.ty), self.types.count(ty)) {
            (1, count @ 2..=16) => {
                self.composite(self.types.like(ty, value.ty), &vec![value; count as usize])
            }
            (1, 17..) => self.refuse(format!("the type `{}`", self.types.text(ty))),
            _ => value,
        }
    }

    /// An instruction with no result.
    pub fn effect(&self, op: Op, operands: impl Encode) {
        self.push(Section::Code, op, operands);
    }

    pub fn op(&self, op: Op, ty: Ty, operands: impl Encode) -> Val {
        if self.in_initialiser.get() {
            return self.constant(Op::SpecConstantOp, ty, (op, operands));
        }
        let type_id = self.ty(ty);
        let value = self.fresh(ty);
        self.effect(op, (type_id, value, operands));
        self.last.set((op, value.id));
        value
    }

    pub fn ext(&self, op: OpenClOp, ty: Ty, operands: impl Encode) -> Val {
        self.op(Op::ExtInst, ty, (self.import("OpenCL.std"), op.0, operands))
    }

    pub fn binary(&self, op: Op, left: Val, right: Val) -> Val {
        self.op(op, left.ty, (left, right))
    }

    /// An operation with a constant on its right.
    pub fn with(&self, op: Op, left: Val, bits: u64) -> Val {
        self.binary(op, left, self.int(left.ty, bits))
    }

    pub fn compare(&self, op: Op, left: Val, right: Val) -> Val {
        self.op(op, self.types.like(left.ty, BOOL), (left, right))
    }

    pub fn is(&self, left: Val, op: Op, bits: u64) -> Val {
        self.compare(op, left, self.int(left.ty, bits))
    }

    pub fn select(&self, condition: Val, yes: Val, no: Val) -> Val {
        self.op(Op::Select, yes.ty, (self.splat(condition, yes.ty), yes, no))
    }

    pub fn extract(&self, whole: Val, index: u32) -> Val {
        match self.types.part(whole.ty, index.into()).unwrap_or(I32) {
            ty if self.types.is_bool(whole.ty) => self.op(Op::CompositeExtract, ty, (whole, index)),
            ty => self.fetch(Op::CompositeExtract, ty, (whole, index)),
        }
    }

    pub fn label(&self, id: u32) {
        self.effect(Op::Label, id);
        self.block.set(id);
    }

    pub fn variable(&self, ty: Ty) -> Val {
        let pointer = self.types.pointer(PRIVATE, ty);
        let type_id = self.ty(pointer);
        let value = self.fresh(pointer);
        self.push(
            Section::Locals,
            Op::Variable,
            (type_id, value, StorageClass::Function),
        );
        self.variables.borrow_mut().insert(value.id);
        value
    }

    pub fn pointee(&self, pointer: Val) -> Ty {
        self.types.target(pointer.ty).map_or(I8, |target| target.1)
    }

    pub fn space(&self, pointer: Val) -> u32 {
        self.types
            .target(pointer.ty)
            .map_or(PRIVATE, |target| target.0)
    }

    /// The same address, as that of a `pointee`.
    pub fn point_to(&self, pointer: Val, pointee: Ty) -> Val {
        self.cast(pointer, self.types.pointer(self.space(pointer), pointee))
    }

    pub fn load(&self, pointer: Val, ty: Ty) -> Val {
        self.fetch(Op::Load, ty, self.point_to(pointer, ty))
    }

    pub fn store(&self, pointer: Val, value: Val) {
        self.effect(
            Op::Store,
            (self.point_to(pointer, value.ty), self.held(value)),
        );
    }

    /// The same bits as another type, or the same address in or out of the generic space.
    pub fn cast(&self, value: Val, ty: Ty) -> Val {
        let is_number = |ty| self.types.bits(ty) != 0;
        match (self.types.target(value.ty), self.types.target(ty)) {
            _ if value.ty == ty || self.ty(value.ty) == self.ty(ty) => Val { ty, ..value },
            (Some((from, _)), Some((to, _))) if from == to => self.op(Op::Bitcast, ty, value),
            (Some((from, _)), Some((to, pointee))) if from != CONSTANT && to != CONSTANT => {
                match (from, to) {
                    (_, GENERIC) => {
                        self.op(Op::PtrCastToGeneric, ty, self.point_to(value, pointee))
                    }
                    (GENERIC, _) => {
                        self.op(Op::GenericCastToPtr, ty, self.point_to(value, pointee))
                    }
                    _ => self.cast(self.cast(value, self.types.pointer(GENERIC, pointee)), ty),
                }
            }
            _ if is_number(value.ty) && is_number(ty) => self.op(Op::Bitcast, ty, value),
            _ => self.refuse(format!(
                "a cast from `{}` to `{}`",
                self.types.text(value.ty),
                self.types.text(ty)
            )),
        }
    }

    /// Whether `ty` has integers that are narrower than those that hold them.
    pub fn is_odd(&self, ty: Ty) -> bool {
        let bits = self.types.bits(ty);
        bits > 1 && container(bits) != bits
    }

    /// Clears the bits that an integer of an odd width does not have.
    pub fn trimmed(&self, value: Val) -> Val {
        if self.is_odd(value.ty) {
            self.with(Op::BitwiseAnd, value, u64::MAX)
        } else {
            value
        }
    }

    /// Fills those bits with the sign.
    pub fn signed(&self, value: Val) -> Val {
        if !self.is_odd(value.ty) {
            return value;
        }
        let bits = self.types.bits(value.ty);
        let spare = self.int(
            self.types.like(value.ty, self.types.int(container(bits))),
            (container(bits) - bits).into(),
        );
        self.binary(
            Op::ShiftRightArithmetic,
            self.binary(Op::ShiftLeftLogical, value, spare),
            spare,
        )
    }

    /// An integer or a boolean at another width.
    pub fn resize(&self, value: Val, ty: Ty, is_signed: bool) -> Val {
        let from = self.types.bits(value.ty);
        let to = self.types.bits(ty);
        match value.bits {
            _ if from == to => value,
            Some(bits) if !is_signed => self.int(ty, bits),
            _ if from == 1 => self.select(
                value,
                self.int(ty, if is_signed { u64::MAX } else { 1 }),
                self.null(ty),
            ),
            _ if to == 1 => self.is(self.with(Op::BitwiseAnd, value, 1), Op::INotEqual, 0),
            _ => {
                let (op, value) = if is_signed {
                    (Op::SConvert, self.signed(value))
                } else {
                    (Op::UConvert, value)
                };
                let is_held_alike = container(from) == container(to);
                self.trimmed(if is_held_alike {
                    Val {
                        ty,
                        bits: None,
                        ..value
                    }
                } else {
                    self.op(op, ty, value)
                })
            }
        }
    }

    /// A boolean as it is, or whether an integer is not zero.
    pub fn truth(&self, value: Val) -> Val {
        if self.types.is_bool(value.ty) {
            value
        } else {
            self.is(value, Op::INotEqual, 0)
        }
    }

    /// Writes a loop that runs `body` for each number below `count`.
    pub fn repeat(&self, count: Val, body: impl FnOnce(Val)) {
        let [header, inside, after] = [(); 3].map(|()| self.id());
        let before = self.block.get();
        let type_id = self.ty(count.ty);
        let next = self.fresh(count.ty);
        self.effect(Op::Branch, header);
        self.label(header);
        let index = self.op(
            Op::Phi,
            count.ty,
            (self.null(count.ty), before, next, inside),
        );
        self.effect(
            Op::BranchConditional,
            (self.compare(Op::ULessThan, index, count), inside, after),
        );
        self.label(inside);
        body(index);
        self.effect(Op::IAdd, (type_id, next, index, self.int(count.ty, 1)));
        self.effect(Op::Branch, header);
        self.label(after);
    }
}
