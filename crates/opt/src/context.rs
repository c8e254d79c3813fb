//! What every pass works on: the module, the options, the values of constants, and edits that many passes share.

use std::ops::{Deref, DerefMut};

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use spirula_binary::{Diagnostic, Encode, Id, Result, TypeId, view};
use spirula_ir::{
    Constant, Constants, Decorated, InstId, Module, Place, Scalar, ScalarKind, Section, Type, Use,
};
use spirula_spec::{AddressingModel, Capability, Decoration, ExecutionMode, Op, StorageClass};

use crate::Options;
use crate::marks::Marks;
use crate::memory::Qualifiers;

/// The most instructions that inlining or unrolling may bring a module to.
pub(crate) const MAX_INSTRUCTIONS: usize = 1 << 22;

/// A module in the hands of the passes. It dereferences to the [`Module`], whose edits keep its analyses fresh.
pub(crate) struct Context<'m> {
    module: &'m mut Module,
    pub options: &'m Options,
    pub constants: Constants,
    pub qualifiers: Qualifiers,
    /// Whether control flow is structured, as in every shader.
    pub structured: bool,
    /// Whether floats round to nearest and keep their denormals, as far as the module says.
    pub default_floats: bool,
    /// The functions that have been simplified since a constant last changed. Only their edits need another look.
    pub simplified: FxHashSet<InstId>,
    capabilities: Vec<Capability>,
    size_as_read: usize,
    marks: Marks,
}

impl Deref for Context<'_> {
    type Target = Module;

    #[inline]
    fn deref(&self) -> &Module {
        self.module
    }
}

impl DerefMut for Context<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Module {
        self.module
    }
}

impl<'m> Context<'m> {
    pub fn new(module: &'m mut Module, options: &'m Options) -> Self {
        let (constants, qualifiers, simplified, capabilities, marks) = Default::default();
        let size_as_read = module.inst_limit();
        let mut cx = Self {
            module,
            options,
            constants,
            qualifiers,
            structured: true,
            default_floats: true,
            simplified,
            capabilities,
            size_as_read,
            marks,
        };
        cx.reread_globals();
        cx
    }

    /// Works out again what is known of the globals, after a pass that changes their ids or their meaning.
    pub fn reread_globals(&mut self) {
        self.capabilities = with_implied(self.module.capabilities().collect());
        self.simplified.clear();
        self.structured = self.has(Capability::Shader);
        self.default_floats = !self
            .module
            .views::<view::ExecutionMode>(Section::ExecutionModes)
            .any(|declared| {
                let mode = declared.mode.value;
                mode == ExecutionMode::DenormFlushToZero
                    || (mode != ExecutionMode::RoundingModeRTE
                        && mode.to_string().starts_with("RoundingMode"))
            });
        (self.constants, self.qualifiers) =
            (Constants::fixed(self.module), Qualifiers::new(self.module));
    }

    /// Fails once a pass that copies code has made too much of it.
    pub fn check_size(&self) -> Result<()> {
        let limit = 4 * MAX_INSTRUCTIONS;
        match self.inst_limit() > self.size_as_read + limit {
            true => Err(Diagnostic::error(
                "limit",
                format!("the passes have made over {limit} instructions, the limit"),
            )),
            false => Ok(()),
        }
    }

    /// An empty set of instructions. Handing it back saves the next pass from making one.
    pub fn take_marks(&mut self) -> Marks {
        std::mem::take(&mut self.marks).renew()
    }

    pub fn return_marks(&mut self, marks: Marks) {
        self.marks = marks;
    }

    pub fn has(&self, capability: Capability) -> bool {
        self.capabilities.contains(&capability)
    }

    /// The result of an instruction whose opcode has one, such as a block or a function.
    #[inline]
    pub fn id(&self, inst: InstId) -> Id {
        self.result(inst)
            .expect("the opcode has a result, and the decoder refuses the id 0")
    }

    /// An instruction's result type and result.
    #[inline]
    pub fn typed_result(&self, inst: InstId) -> Option<(TypeId, Id)> {
        let inst = self.inst(inst);
        inst.result_type().zip(inst.result())
    }

    /// An instruction's operands by name, if it is a `V`.
    #[inline]
    pub fn view<'s, V: view::View<'s>>(&'s self, inst: InstId) -> Option<V> {
        if self.op(inst) == V::OP {
            self.inst(inst).view()
        } else {
            None
        }
    }

    /// The ids among the operands that follow an instruction's result.
    #[inline]
    pub fn operands(&self, inst: InstId) -> impl Iterator<Item = Id> {
        let typed = self.inst(inst).result_type().is_some();
        self.used_ids(inst)
            .skip(usize::from(typed))
            .map(|(_, id)| id)
    }

    /// The uses of `id` that do more than name or decorate it.
    pub fn users(&self, id: Id) -> impl Iterator<Item = Use> {
        self.uses(id)
            .filter(|&used| !self.is_annotation_target(used))
    }

    /// The uses of `id` that bear on what the module does.
    pub fn real_users(&self, id: Id) -> impl Iterator<Item = Use> {
        self.users(id)
            .filter(|used| self.debug_op(used.inst).is_none())
    }

    /// The functions that have blocks.
    pub fn defined_functions(&self) -> Vec<InstId> {
        self.functions()
            .filter(|&function| self.blocks(function).next().is_some())
            .collect()
    }

    /// The instructions of a function's blocks, without the labels.
    pub fn body(&self, function: InstId) -> impl Iterator<Item = InstId> {
        self.blocks(function).flat_map(|block| self.children(block))
    }

    /// Adds a value before `before`, at its source position.
    pub fn emit(&mut self, before: InstId, op: Op, ty: TypeId, rest: impl Encode) -> Result<Id> {
        self.insert_value(Place::Before(before), before, op, ty, rest)
    }

    /// Adds any instruction at the source position of `like`.
    pub fn add(
        &mut self,
        place: Place,
        like: InstId,
        op: Op,
        operands: &dyn Encode,
    ) -> Result<InstId> {
        let inst = self.insert(place, op, operands)?;
        self.copy_origin(like, inst);
        Ok(inst)
    }

    /// Removes an instruction, and gives its users `new` instead, which takes over a `NonUniform`.
    pub fn substitute(&mut self, inst: InstId, new: Id) -> Result<()> {
        let old = self.id(inst);
        if self.is_local(new) {
            self.inherit(old, new, &[Decoration::NonUniform])?;
        }
        self.replace_uses(old, new);
        self.remove(inst);
        Ok(())
    }

    /// Whether `id` is not defined at module scope. It may be a value that is yet to be defined.
    pub fn is_local(&self, id: Id) -> bool {
        self.def(id).is_none_or(|def| self.parent(def).is_some())
    }

    /// Gives `to` those of `decorations` that `from` has. They take no parameters.
    pub fn inherit(&mut self, from: Id, to: Id, decorations: &[Decoration]) -> Result<()> {
        for &decoration in decorations {
            if !self.annotations(from).is_empty() && self.has_decoration(from, decoration) {
                self.decorate(to, decoration)?;
            }
        }
        Ok(())
    }

    /// Gives `id` a decoration with no parameters, unless it has it.
    pub fn decorate(&mut self, id: Id, decoration: Decoration) -> Result<()> {
        if !self.has_decoration(id, decoration) {
            self.insert(
                Place::Section(Section::Annotations),
                Op::Decorate,
                &(id, decoration),
            )?;
        }
        Ok(())
    }

    /// Removes those decorations of `id` itself that `unwanted` accepts, unless a group gives them.
    pub fn undecorate(&mut self, id: Id, unwanted: impl Fn(Decoration) -> bool) {
        let own = |one: &Decorated<'_>| self.inst(one.inst).arguments()[0] == id.get();
        let stated = self
            .decorations(id)
            .filter(|one| one.member.is_none() && unwanted(one.decoration) && own(one));
        Vec::from_iter(stated.map(|one| one.inst))
            .into_iter()
            .for_each(|inst| self.remove(inst));
    }

    /// Gives `to` each decoration of `from` that `wanted` accepts.
    pub fn copy_decorations(
        &mut self,
        from: Id,
        to: Id,
        wanted: impl Fn(Decoration) -> bool,
    ) -> Result<()> {
        if self.annotations(from).is_empty() {
            return Ok(());
        }
        let stated = self
            .decorations(from)
            .filter(|one| one.member.is_none() && wanted(one.decoration));
        for (op, decoration, parameters) in Vec::from_iter(
            stated.map(|one| (self.op(one.inst), one.decoration, one.parameters.to_vec())),
        ) {
            self.insert(
                Place::Section(Section::Annotations),
                op,
                &(to, decoration, parameters),
            )?;
        }
        Ok(())
    }

    /// Whether two ids have the same decorations, their members' included.
    pub fn same_decorations(&self, a: Id, b: Id) -> bool {
        let sorted = |id: Id| {
            let mut all = self
                .decorations(id)
                .map(|one| (one.member, one.decoration, one.parameters))
                .collect::<Vec<_>>();
            all.sort();
            all.dedup();
            all
        };
        (self.annotations(a).is_empty() && self.annotations(b).is_empty()) || sorted(a) == sorted(b)
    }

    /// The id of a type with these operands.
    pub fn make_type(&mut self, op: Op, operands: impl Encode) -> Result<TypeId> {
        self.intern(op, None, operands).map(Id::as_type)
    }

    pub fn pointer_type(&mut self, class: StorageClass, pointee: TypeId) -> Result<TypeId> {
        self.make_type(Op::TypePointer, (class, pointee))
    }

    /// The id of a constant with these operands.
    pub fn make_constant(&mut self, op: Op, ty: TypeId, operands: impl Encode) -> Result<Id> {
        let id = self.intern(op, Some(ty), operands)?;
        self.note_constant(id);
        Ok(id)
    }

    /// Takes in the value of a constant that has just been declared.
    pub fn note_constant(&mut self, id: Id) {
        self.constants.add(self.module, id);
    }

    pub fn undef(&mut self, ty: TypeId) -> Result<Id> {
        self.make_constant(Op::Undef, ty, ())
    }

    pub fn is_undef(&self, id: Id) -> bool {
        self.op_of(id) == Op::Undef
    }

    pub fn uint(&mut self, value: u32) -> Result<Id> {
        let ty = self.make_type(Op::TypeInt, [32, 0])?;
        self.make_constant(Op::Constant, ty, value)
    }

    pub fn boolean(&mut self, value: bool) -> Result<Id> {
        let ty = self.make_type(Op::TypeBool, ())?;
        self.make_constant(
            if value {
                Op::ConstantTrue
            } else {
                Op::ConstantFalse
            },
            ty,
            (),
        )
    }

    /// The id of a scalar or a vector with this value. The type is one that [`Context::numeric`] accepts.
    pub fn constant(&mut self, ty: TypeId, value: &Constant) -> Result<Id> {
        match (value, self.scalar(ty)) {
            (Constant::Undefined, _) => self.undef(ty),
            (&Constant::Bits(bits), Some(scalar)) => {
                let (op, words) = literal(scalar, bits);
                self.make_constant(op, ty, words.as_slice())
            }
            (Constant::Null, Some(_)) => self.constant(ty, &Constant::Bits(0)),
            (Constant::Bits(_) | Constant::Composite(_), None) => {
                let (component, count) = self.components(ty);
                let part = |index| value.part(index).unwrap_or(value);
                let parts = (0..count).map(|index| self.constant(component, part(index)));
                let parts: Vec<Id> = parts.collect::<Result<_>>()?;
                self.make_constant(Op::ConstantComposite, ty, parts)
            }
            _ => self.make_constant(Op::ConstantNull, ty, ()),
        }
    }

    /// The component and count of a scalar or vector type that the module may compute with and have constants of.
    pub fn numeric(&self, ty: TypeId) -> Option<(Scalar, u32)> {
        let (component, count) = self.components(ty);
        let scalar = self
            .scalar(component)
            .filter(|_| count <= 16 && (count > 1 || component == ty))?;
        let allowed = match (scalar.kind, scalar.width.bits()) {
            (ScalarKind::Float, 16) => self.has(Capability::Float16),
            (_, 16) => self.has(Capability::Int16),
            (_, 8) => self.has(Capability::Int8),
            _ => true,
        };
        allowed.then_some((scalar, count))
    }

    /// Whether `OpPhi` and `OpUndef` may have this type: it holds no handle, no logical pointer, and no number that
    /// the module may only load and store.
    pub fn is_plain_data(&self, ty: TypeId) -> bool {
        /// How many types are looked at before the answer is no.
        const PATIENCE: usize = 4096;
        let physical = || {
            self.memory_model()
                .is_some_and(|model| model.addressing_model != AddressingModel::Logical)
        };
        let mut pending: SmallVec<[TypeId; 8]> = SmallVec::from_slice(&[ty]);
        for _ in 0..PATIENCE {
            let Some(ty) = pending.pop() else { return true };
            match self.ty(ty) {
                Type::Int { .. } | Type::Float { .. }
                    if self.scalar(ty).is_some() && self.numeric(ty).is_none() =>
                {
                    break;
                }
                Type::Bool | Type::Int { .. } | Type::Float { .. } => {}
                Type::Vector {
                    component: part, ..
                }
                | Type::Matrix { column: part, .. } => pending.push(part),
                Type::Array {
                    element,
                    length: Some(_),
                } => pending.push(element),
                Type::Struct(members) => pending.extend(members),
                Type::Pointer { class, .. } if class == StorageClass::PhysicalStorageBuffer => {}
                Type::Pointer { .. } if !self.structured && physical() => {}
                Type::Opaque(
                    Op::TypeCooperativeMatrixKHR
                    | Op::TypeCooperativeMatrixNV
                    | Op::TypeVectorIdEXT,
                ) => {}
                Type::Opaque(Op::TypeTensorLayoutNV | Op::TypeTensorViewNV) => {}
                _ => return false,
            }
        }
        false
    }
}

/// The opcode and the literal that declare a scalar constant.
pub(crate) fn literal(scalar: Scalar, bits: u64) -> (Op, SmallVec<[u32; 4]>) {
    let wide = if scalar.kind == ScalarKind::Signed {
        scalar.width.signed(bits) as u64
    } else {
        bits
    };
    let words = [wide as u32, (wide >> 32) as u32];
    match scalar.kind {
        ScalarKind::Bool => (
            if bits == 0 {
                Op::ConstantFalse
            } else {
                Op::ConstantTrue
            },
            SmallVec::new(),
        ),
        _ => (
            Op::Constant,
            SmallVec::from_slice(&words[..scalar.width.bits().div_ceil(32) as usize]),
        ),
    }
}

/// The capabilities, and all that they declare implicitly.
pub(crate) fn with_implied(mut pending: Vec<Capability>) -> Vec<Capability> {
    let mut all = Vec::new();
    while let Some(capability) = pending.pop() {
        if !all.contains(&capability) {
            all.push(capability);
            let info = spirula_spec::Enumerant::info(capability);
            pending.extend(
                info.into_iter()
                    .flat_map(|info| info.availability.capabilities),
            );
        }
    }
    all
}
