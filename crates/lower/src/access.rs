//! Loads and stores through a [`Pointer`]: one access for each scalar, each with its part in the
//! memory model.

use spirula_binary::view::WithParameters;
use spirula_binary::{Id, Result};
use spirula_ir::scalar::Width;
use spirula_lanes::operands::Address;
use spirula_lanes::{Access, Scope, Sink, Space, Value};
use spirula_spec::{self as spec, MemoryAccess};

use crate::Lowering;
use crate::image::Handle;
use crate::integer::repack;
use crate::pointer::Pointer;

/// What an instruction's memory operands say.
#[derive(Clone, Copy, Default)]
pub(crate) struct Qualifiers {
    pub volatile: bool,
    pub non_private: bool,
    /// The scope in which the access is made available or visible.
    pub scope: Option<Scope>,
    /// What the address is a multiple of.
    pub aligned: Option<u32>,
}

/// The access to one scalar, or to a part of one that is not aligned.
struct Piece {
    access: Access,
    width: Width,
}

impl Lowering<'_> {
    /// An operand that is a scope.
    pub(crate) fn scope(&self, id: Id) -> Result<Scope> {
        // An unoptimised kernel works out its scopes as it runs. The widest stands in for those.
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

    pub(crate) fn qualifiers(
        &self,
        operands: Option<WithParameters<'_, MemoryAccess>>,
    ) -> Result<Qualifiers> {
        let Some(operands) = operands else {
            return Ok(Qualifiers::default());
        };
        let parameter_of = |flag| operands.of(flag)?.first().copied();
        let scope = parameter_of(MemoryAccess::MakePointerAvailable)
            .or(parameter_of(MemoryAccess::MakePointerVisible));
        Ok(Qualifiers {
            volatile: operands.value.contains(MemoryAccess::Volatile),
            non_private: operands.value.contains(MemoryAccess::NonPrivatePointer),
            scope: scope.map(|word| self.scope(self.id(word)?)).transpose()?,
            aligned: parameter_of(MemoryAccess::Aligned),
        })
    }

    /// The access to the first byte at a pointer, and its operands.
    pub(crate) fn access(
        &mut self,
        pointer: &Pointer,
        qualifiers: Qualifiers,
    ) -> Result<(Access, Address)> {
        if pointer.is_descriptor_array {
            return Err(self.invalid("takes a whole array of descriptors"));
        }
        let place = self.place(pointer);
        // Private memory cannot race, so the observer need only see what may be out of bounds.
        let is_harmless = pointer.space == Space::Private && place.guard_suffices;
        let access = Access {
            scale: place.scale,
            offset: place.offset,
            observed: self.options.checked && !is_harmless,
            is_texel: pointer.texel_exists.is_some(),
            ..self.qualified(pointer.space, pointer.coherent, qualifiers)
        };
        let address = Address {
            allocation: pointer.allocation,
            index: place.index,
            guard: place.guard,
        };
        Ok((access, address))
    }

    /// An access with its part in the memory model. `coherent` is whether its variable is declared
    /// so.
    pub(crate) fn qualified(&self, space: Space, coherent: bool, qualifiers: Qualifiers) -> Access {
        let mut access = Access::plain(space);
        if matches!(space, Space::Private | Space::Constant) {
            return access;
        }
        let coherent = coherent || qualifiers.volatile;
        if self.is_kernel() {
            access.non_private = true;
            access.coherence = Scope::Device;
        } else if self.builder.program().has_vulkan_memory_model() {
            access.non_private = qualifiers.non_private;
            access.coherence = qualifiers.scope.unwrap_or(Scope::Invocation);
        } else {
            access.non_private = true;
            access.coherence = if coherent {
                Scope::Device
            } else {
                Scope::Workgroup
            };
        }
        // Compilers make every access to workgroup memory visible, so only on a buffer does that
        // suggest a loop that waits.
        access.watched = coherent || (qualifiers.scope.is_some() && space != Space::Workgroup);
        access
    }

    /// The accesses that cover what a pointer points to, and the operands that they share.
    fn pieces(
        &mut self,
        pointer: &Pointer,
        qualifiers: Qualifiers,
    ) -> Result<(Vec<Piece>, Address)> {
        self.value_layout(pointer.layout.ty)?;
        let (first, address) = self.access(pointer, qualifiers)?;
        // A kernel's scalar may be misaligned, as in a packed struct. It then goes in pieces that
        // are aligned. The lowest bit that is set in these numbers is the alignment.
        let implied = first.offset | if first.scale > 1 { first.scale } else { 0 };
        let alignment = if self.is_kernel() {
            qualifiers.aligned.unwrap_or(implied)
        } else {
            0
        };
        let mut pieces = Vec::new();
        pointer.layout.each_scalar(0, &mut |offset, scalar_width| {
            let mut width = scalar_width;
            if self.is_kernel() {
                let aligned_bytes = 1 << (alignment | offset | 8).trailing_zeros();
                width = width.min(Width::from_bits(8 * aligned_bytes).unwrap_or(width));
            }
            let start = first.offset.saturating_add(offset);
            for within in (0..scalar_width.bytes()).step_by(width.bytes() as usize) {
                let access = first.at(start.saturating_add(within));
                pieces.push(Piece { access, width });
            }
        });
        Ok((pieces, address))
    }

    /// The value that stands for the image or the sampler that a pointer points to.
    pub(crate) fn load_opaque(&mut self, pointer: &Pointer) -> Value {
        let handle = Handle {
            allocation: pointer.allocation,
            region: pointer.region,
        };
        self.opaque([handle; 2])
    }

    /// The leaves at a pointer.
    pub(crate) fn load(&mut self, pointer: &Pointer, qualifiers: Qualifiers) -> Result<Vec<Value>> {
        let is_descriptor = pointer.space == Space::Constant && !pointer.is_descriptor_array;
        if !self.is_kernel() && is_descriptor && self.is_opaque(pointer.layout.ty) {
            return Ok(vec![self.load_opaque(pointer)]);
        }
        if pointer.is_generic {
            return self
                .in_each_space(pointer, &mut |this, pointer| this.load(pointer, qualifiers));
        }
        let (pieces, address) = self.pieces(pointer, qualifiers)?;
        let builder = &mut self.builder;
        let values: Vec<Value> = pieces
            .iter()
            .map(|piece| builder.load(piece.access, address, piece.width))
            .collect();
        if values.len() == pointer.layout.leaves as usize {
            return Ok(values);
        }
        let mut rest = &values[..];
        let mut leaves = Vec::new();
        pointer.layout.each_scalar(0, &mut |_, width| {
            let count = width.bytes() / builder.width(rest[0]).bytes();
            match rest.split_off(..count as usize).unwrap_or_default() {
                &[whole] => leaves.push(whole),
                parts => leaves.extend(repack(builder, parts, width)),
            }
        });
        Ok(leaves)
    }

    /// Writes the leaves of a value at a pointer.
    pub(crate) fn store(
        &mut self,
        pointer: &Pointer,
        leaves: &[Value],
        qualifiers: Qualifiers,
    ) -> Result<()> {
        if pointer.is_generic {
            self.in_each_space(pointer, &mut |this, pointer| {
                this.store(pointer, leaves, qualifiers)?;
                Ok(Vec::new())
            })?;
            return Ok(());
        }
        let (pieces, mut address) = self.pieces(pointer, qualifiers)?;
        let is_split = pieces.len() > leaves.len();
        let mut values = Vec::with_capacity(pieces.len());
        for &leaf in leaves {
            match pieces.get(values.len()) {
                Some(piece) if is_split && piece.width < self.builder.width(leaf) => {
                    values.extend(repack(&mut self.builder, &[leaf], piece.width));
                }
                _ => values.push(leaf),
            }
        }
        let widths = values.iter().map(|&value| self.builder.width(value));
        if !widths.eq(pieces.iter().map(|piece| piece.width)) {
            return Err(self.ill_formed());
        }
        if pointer.space != Space::Private {
            address.guard = self.unless_helper(address.guard);
        }
        for (piece, value) in pieces.into_iter().zip(values) {
            self.note_write(pointer, value)?;
            self.builder.store(piece.access, address, value);
        }
        Ok(())
    }

    /// What every write needs beside its statement: its memory must be writable, its region is
    /// marked as written, and what goes to a buffer or an image must be defined.
    pub(crate) fn note_write(&mut self, pointer: &Pointer, data: Value) -> Result<()> {
        match pointer.space {
            Space::Constant => {
                return Err(self.invalid("writes to a uniform buffer or a push constant"));
            }
            Space::Buffer if pointer.texel_exists.is_some() => self.demand(data, Sink::Image),
            Space::Buffer | Space::Device => self.demand(data, Sink::Output),
            Space::Private | Space::Workgroup => {}
        }
        if let Some(region) = pointer.region {
            self.builder.region_mut(region).written = true;
        }
        Ok(())
    }
}
