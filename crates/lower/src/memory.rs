//! Variables, loads, stores and copies, and their part in the memory model.

use spirula_binary::view::{self, WithParameters};
use spirula_binary::{Id, Result};
use spirula_ir::scalar::{Operation, Width};
use spirula_ir::{Constant, Shape};
use spirula_spec::{self as spec, MemoryAccess, Op};

use super::arithmetic::repack;
use super::image::Handle;
use super::pointer::{Place, Pointer};
use super::{Lowered, Lowering};
use spirula_lanes::{Access, Scope, Sink, Space, StmtKind, Value, lane};

/// An array with more scalars than this is copied or zeroed by a loop.
const STRAIGHT_LINE_LEAVES: u32 = 64;

/// An access's allocation, index and guard.
pub(super) type Operands = [Value; 3];

/// What an instruction's memory operands say.
#[derive(Clone, Copy, Default)]
pub(super) struct Qualifiers {
    pub volatile: bool,
    pub non_private: bool,
    /// Among whom the access is made available or visible.
    pub scope: Option<Scope>,
    /// What the address is a multiple of.
    pub aligned: Option<u32>,
}

impl Lowering<'_> {
    pub(super) fn memory(&mut self) -> Result<Lowered> {
        let op = self.current().op();
        let arguments = self.current().arguments();
        let indexes = |first: usize| arguments.get(first..).unwrap_or_default();
        match op {
            Op::Variable => return Ok(self.private_variable(&self.view()?)?.into()),
            Op::AccessChain | Op::InBoundsAccessChain => {
                return Ok(self
                    .access_chain(self.argument(0)?, None, indexes(1))?
                    .into());
            }
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => {
                return Ok(self
                    .access_chain(self.argument(0)?, Some(self.argument(1)?), indexes(2))?
                    .into());
            }
            Op::Load => {
                let view::Load {
                    pointer,
                    memory_access,
                    ..
                } = self.view()?;
                let pointer = self.pointer(pointer)?;
                return Ok(self.load(&pointer, self.qualifiers(memory_access)?)?.into());
            }
            Op::ArrayLength => return Ok(vec![self.array_length()?].into()),
            Op::PtrEqual | Op::PtrNotEqual | Op::PtrDiff => {
                return Ok(vec![self.compare_pointers(op)?].into());
            }
            Op::Store => self.store_instruction()?,
            Op::CopyMemorySized if self.is_kernel() => self.copy_memory_sized()?,
            Op::CopyMemory => {
                let view::CopyMemory {
                    target,
                    source,
                    memory_access,
                    memory_access_2,
                } = self.view()?;
                let writing = memory_access;
                let reading = memory_access_2.or(memory_access);
                let writing = self.qualifiers(writing)?;
                let reading = self.qualifiers(reading)?;
                let target = self.pointer(target)?;
                let source = self.pointer(source)?;
                self.piecewise([&target, &source], &mut |this, [target, source]| {
                    let leaves = this.load(source, reading)?;
                    this.store(target, &leaves, writing)
                })?;
            }
            _ => return Err(self.unsupported(op)),
        }
        Ok(Vec::new().into())
    }

    fn store_instruction(&mut self) -> Result<()> {
        let view::Store {
            pointer,
            object,
            memory_access,
        } = self.view()?;
        let pointer = self.pointer(pointer)?;
        let qualifiers = self.qualifiers(memory_access)?;
        if self.constants.get(object) != Some(&Constant::Null) {
            let leaves = self.leaves(object)?;
            return self.store(&pointer, &leaves, qualifiers);
        }
        self.piecewise([&pointer], &mut |this, [part]| {
            let zeros = this.constant(part.layout.ty, &Constant::Null)?;
            this.store(part, &zeros, qualifiers)
        })
    }

    /// Calls `each` for the corresponding parts of what the pointers point to, in a loop where they are many.
    fn piecewise<const N: usize>(
        &mut self,
        pointers: [&Pointer; N],
        each: &mut dyn FnMut(&mut Self, [&Pointer; N]) -> Result<()>,
    ) -> Result<()> {
        let mut parts = |this: &mut Self, part: &dyn Fn(&Pointer) -> Option<Pointer>| {
            let parts: Vec<_> = pointers
                .iter()
                .filter_map(|pointer| part(pointer))
                .collect();
            let parts: [Pointer; N] = parts.try_into().map_err(|_| this.ill_formed())?;
            this.piecewise(parts.each_ref(), each)
        };
        match &pointers[0].layout.shape {
            _ if pointers[0].layout.leaves <= STRAIGHT_LINE_LEAVES => each(self, pointers),
            Shape::Struct { members, .. } => (0..members.len() as u32).try_for_each(|n| {
                parts(self, &|whole| {
                    whole
                        .layout
                        .part(n)
                        .map(|(offset, layout)| whole.part(offset, layout))
                })
            }),
            &Shape::Sequence {
                count: Some(count), ..
            } => {
                let zero = self.builder.word(0);
                let done = self.builder.new_label();
                let index = self.builder.start_loop(&[zero])[0];
                parts(self, &|whole| whole.element(index, false))?;
                let next = lane!(self.builder, Add(index, 1));
                let finished = lane!(self.builder, Eq(next, count));
                self.builder.jump_if(finished, done, &[]);
                self.builder.repeat(&[next]);
                self.builder.place(done, &[]);
                Ok(())
            }
            _ => Err(self.ill_formed()),
        }
    }

    pub(super) fn scope(&self, id: Id) -> Result<Scope> {
        // An unoptimised kernel works out its scopes and semantics as it runs. The strongest stand in for those.
        if self.is_kernel() && self.constants.get(id).is_none() {
            return Ok(Scope::Device);
        }
        Ok(match spec::Scope(self.number(id)?) {
            spec::Scope::Invocation => Scope::Invocation,
            spec::Scope::Subgroup => Scope::Subgroup,
            spec::Scope::Workgroup => Scope::Workgroup,
            spec::Scope::QueueFamily | spec::Scope::Device | spec::Scope::CrossDevice => {
                Scope::Device
            }
            scope => return Err(self.unsupported(format!("the scope {scope}"))),
        })
    }

    pub(super) fn qualifiers(
        &self,
        operands: Option<WithParameters<'_, MemoryAccess>>,
    ) -> Result<Qualifiers> {
        let Some(operands) = operands else {
            return Ok(Qualifiers::default());
        };
        let scope = operands
            .of(MemoryAccess::MakePointerAvailable)
            .or(operands.of(MemoryAccess::MakePointerVisible));
        Ok(Qualifiers {
            volatile: operands.value.contains(MemoryAccess::Volatile),
            non_private: operands.value.contains(MemoryAccess::NonPrivatePointer),
            scope: scope
                .and_then(<[u32]>::first)
                .map(|&word| self.scope(self.id(word)?))
                .transpose()?,
            aligned: operands
                .of(MemoryAccess::Aligned)
                .and_then(<[u32]>::first)
                .copied(),
        })
    }

    /// An access to the first scalar at a pointer, and its first three operands.
    pub(super) fn access(
        &mut self,
        pointer: &Pointer,
        qualifiers: Qualifiers,
    ) -> Result<(Access, Operands)> {
        if pointer.is_descriptor_array {
            return Err(self.invalid("takes a whole array of descriptors"));
        }
        let Place {
            index,
            scale,
            offset,
            guard,
            is_guarded,
        } = self.place(pointer);
        let observed = self.options.checked && (pointer.space != Space::Private || !is_guarded);
        let is_texel = pointer.texel.is_some();
        let access = Access {
            scale,
            offset,
            observed,
            is_texel,
            ..self.qualified(pointer.space, pointer.coherent, qualifiers)
        };
        Ok((access, [pointer.allocation, index, guard]))
    }

    /// An access with its part in the memory model. `coherent` is whether its variable is declared so.
    pub(super) fn qualified(&self, space: Space, coherent: bool, qualifiers: Qualifiers) -> Access {
        let shared = matches!(space, Space::Workgroup | Space::Buffer | Space::Device);
        let coherent = coherent || qualifiers.volatile;
        let (non_private, coherence) = match self.builder.program().has_vulkan_memory_model() {
            _ if !shared => (false, Scope::Invocation),
            _ if self.is_kernel() => (true, Scope::Device),
            true => (
                qualifiers.non_private,
                qualifiers.scope.unwrap_or(Scope::Invocation),
            ),
            false => (
                true,
                if coherent {
                    Scope::Device
                } else {
                    Scope::Workgroup
                },
            ),
        };
        // Compilers make every access to workgroup memory visible, so only on a buffer does that tell of a wait.
        let watched =
            shared && (coherent || (qualifiers.scope.is_some() && space != Space::Workgroup));
        Access {
            non_private,
            coherence,
            watched,
            ..Access::plain(space)
        }
    }

    /// The access to each scalar at a pointer, with its width, and the operands that they share.
    fn accesses(
        &mut self,
        pointer: &Pointer,
        qualifiers: Qualifiers,
    ) -> Result<(Vec<(Access, Width)>, Operands)> {
        self.value_layout(pointer.layout.ty)?;
        let (first, operands) = self.access(pointer, qualifiers)?;
        let mut accesses = Vec::new();
        // A kernel's scalar that may be out of line, as in a packed struct, goes in pieces that are not.
        let implied = first.offset | if first.scale > 1 { first.scale } else { 0 };
        let aligned = self
            .is_kernel()
            .then(|| qualifiers.aligned.unwrap_or(implied));
        pointer.layout.each_scalar(0, &mut |offset, width| {
            let most =
                aligned.and_then(|it| Width::from_bits(8 << (it | offset | 8).trailing_zeros()));
            let piece = most.map_or(width, |most| most.min(width));
            let start = first.offset.saturating_add(offset);
            let starts = (0..width.bytes())
                .step_by(piece.bytes() as usize)
                .map(|at| start.saturating_add(at));
            accesses.extend(starts.map(|start| (first.at(start), piece)));
        });
        Ok((accesses, operands))
    }

    pub(super) fn load(&mut self, pointer: &Pointer, qualifiers: Qualifiers) -> Result<Vec<Value>> {
        if !self.is_kernel()
            && pointer.space == Space::Constant
            && !pointer.is_descriptor_array
            && self.is_opaque(pointer.layout.ty)
        {
            return Ok(vec![self.opaque(
                [Handle {
                    allocation: pointer.allocation,
                    region: pointer.region,
                }; 2],
            )]);
        }
        if pointer.is_generic {
            return self
                .in_each_space(pointer, &mut |this, pointer| this.load(pointer, qualifiers));
        }
        let (accesses, operands) = self.accesses(pointer, qualifiers)?;
        let pieces = Vec::from_iter(
            accesses
                .into_iter()
                .map(|(at, width)| self.builder.value(StmtKind::Load(at), width, &operands)),
        );
        if pieces.len() == pointer.layout.leaves as usize {
            return Ok(pieces);
        }
        let mut rest = &pieces[..];
        let mut leaves = Vec::new();
        pointer.layout.each_scalar(0, &mut |_, width| {
            let own;
            (own, rest) =
                rest.split_at((width.bytes() / self.builder.width(rest[0]).bytes()) as usize);
            leaves.extend(if own.len() == 1 {
                own.into()
            } else {
                repack(&mut self.builder, own, width)
            });
        });
        Ok(leaves)
    }

    pub(super) fn store(
        &mut self,
        pointer: &Pointer,
        leaves: &[Value],
        qualifiers: Qualifiers,
    ) -> Result<()> {
        if pointer.is_generic {
            let mut store = |this: &mut Self, at: &Pointer| {
                this.store(at, leaves, qualifiers).map(|()| Vec::new())
            };
            return self.in_each_space(pointer, &mut store).map(drop);
        }
        let (accesses, [allocation, index, guard]) = self.accesses(pointer, qualifiers)?;
        let mut pieces = Vec::new();
        for &leaf in leaves.iter().filter(|_| accesses.len() > leaves.len()) {
            let width = accesses
                .get(pieces.len())
                .map_or(Width::W64, |access| access.1);
            pieces.extend(if width < self.builder.width(leaf) {
                repack(&mut self.builder, &[leaf], width)
            } else {
                vec![leaf]
            });
        }
        let leaves = if pieces.is_empty() { leaves } else { &pieces };
        if !accesses
            .iter()
            .map(|access| access.1)
            .eq(leaves.iter().map(|&leaf| self.builder.width(leaf)))
        {
            return Err(self.ill_formed());
        }
        let guard = if pointer.space == Space::Private {
            guard
        } else {
            self.unless_helper(guard)
        };
        for ((access, _), &leaf) in accesses.into_iter().zip(leaves) {
            self.note_write(pointer, leaf)?;
            self.builder
                .effect(StmtKind::Store(access), &[allocation, index, guard, leaf]);
        }
        Ok(())
    }

    pub(super) fn note_write(&mut self, pointer: &Pointer, data: Value) -> Result<()> {
        match pointer.space {
            Space::Constant => {
                return Err(self.invalid("writes to a uniform buffer or a push constant"));
            }
            Space::Buffer | Space::Device => {
                self.demand(data, pointer.texel.map_or(Sink::Output, |_| Sink::Image))
            }
            Space::Private | Space::Workgroup => {}
        }
        pointer
            .region
            .inspect(|&region| self.builder.region_mut(region).written = true);
        Ok(())
    }

    fn array_length(&mut self) -> Result<Value> {
        let pointer = self.pointer(self.argument(0)?)?;
        let (width, _) = self.result_shape()?;
        let array = pointer
            .layout
            .runtime_array()
            .filter(|_| matches!(pointer.space, Space::Buffer | Space::Constant));
        let (offset, stride) = array
            .ok_or_else(|| self.invalid("needs a bound buffer that ends in a runtime array"))?;
        let size = self
            .builder
            .value(StmtKind::Size, Width::W32, &[pointer.allocation]);
        let start = pointer.offset.saturating_add(offset);
        let length = lane!(
            self.builder,
            UDiv(Sub(UMax(size, start), start), { stride.max(1) })
        );
        Ok(self.builder.resize(length, width))
    }

    fn compare_pointers(&mut self, op: Op) -> Result<Value> {
        let first = self.argument(0)?;
        let second = self.argument(1)?;
        let left = self.scalar(first)?;
        let right = self.scalar(second)?;
        self.compare_addresses(op, first, left, right)
    }

    /// `first` is the pointer whose address is `left`.
    pub(super) fn compare_addresses(
        &mut self,
        op: Op,
        first: Id,
        left: Value,
        right: Value,
    ) -> Result<Value> {
        Ok(match op {
            Op::PtrEqual => lane!(self.builder, Eq(left, right)),
            Op::PtrNotEqual => lane!(self.builder, Ne(left, right)),
            _ => {
                let stride = self.pointer_stride(self.type_of(first)?)?;
                let (width, _) = self.result_shape()?;
                let elements = lane!(self.builder, SDiv(Sub(left, right), stride));
                self.builder.compute(Operation::SResize, width, &[elements])
            }
        })
    }
}
