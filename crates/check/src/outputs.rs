//! Compares the buffers that two runs of a dispatch leave, for a sweep.
//!
//! The bytes are compared first. Where they differ, the shader's own types say which scalar or
//! texel that is, so that floats may differ by as much as another order of operations explains.

use std::ops::Range;

use spirula_binary::Id;
use spirula_image::{Numeric, Texel};
use spirula_ir::scalar::Width;
use spirula_ir::{Layout, Module, Scalar, ScalarKind, Shape};
use spirula_lanes::{Access, Program, Space, Stmt, StmtKind};
use spirula_runtime::{Allocation, HostMemory, Launch, Memory};

use crate::finding::{Difference, Element, Rerun};
use crate::repeats::RepeatKey;
use crate::symbolize::{Depth, Pointer, Symbolizer, descend};
use crate::{Finding, Policy, Reported};

/// How many places of a buffer are sampled for the usual magnitude of its floats.
const SAMPLES: u64 = 1001;

/// The buffers of a dispatch that has run.
pub struct Outputs<'a> {
    symbols: Symbolizer<'a>,
    buffers: &'a [HostMemory],
    /// Those that the shader may write come first, so that a difference goes by their names.
    views: Vec<TypedView<'a>>,
    /// The greatest median magnitude among the buffers' floats. A sum that cancels keeps errors in
    /// proportion to this, however small its result is.
    magnitude: f64,
}

/// The part of a buffer that a descriptor gives a type.
struct TypedView<'a> {
    allocation: u32,
    /// The buffer's index among those that are compared.
    buffer: usize,
    /// The view's bytes in that buffer.
    range: Range<u64>,
    memory: Memory<'a>,
    layout: &'a Layout,
    /// The format's channels, if it is an image.
    texel: Option<&'static Texel>,
    is_written: bool,
}

/// A scalar, and where it starts.
#[derive(Clone, Copy)]
struct Leaf {
    offset: u64,
    ty: Scalar,
}

/// A scalar or a texel of a buffer, in both runs.
struct Comparison {
    pointer: Pointer,
    /// The byte of the buffer after it.
    end: u64,
    /// Its value in each run, if they differ by more than rounding.
    values: Option<[Element; 2]>,
}

impl<'a> TypedView<'a> {
    fn new(symbols: Symbolizer<'a>, buffers: &[HostMemory], allocation: u32) -> Option<Self> {
        let Allocation::Host(memory) = symbols.launch.allocation(Space::Buffer, allocation) else {
            return None;
        };
        let owner = symbols.owner(Space::Buffer, allocation)?;
        // An array of descriptors is viewed through its elements.
        if owner.element.is_none() && symbols.is_descriptor_array(owner.region) {
            return None;
        }
        let mut buffers = buffers.iter().map(HostMemory::view).enumerate();
        let (buffer, start) = buffers.find_map(|(index, buffer)| {
            let start = memory.as_ptr().addr().checked_sub(buffer.as_ptr().addr())?;
            (start < buffer.len()).then_some((index, start as u64))
        })?;
        Some(Self {
            allocation,
            buffer,
            range: start..start + memory.len() as u64,
            memory,
            layout: symbols.layout(owner.region)?,
            texel: symbols.image(allocation).and_then(|image| image.texel()),
            is_written: symbols.program.regions()[owner.region as usize].written,
        })
    }

    fn pointer(&self, offset: u64) -> Pointer {
        Pointer {
            space: Space::Buffer,
            allocation: self.allocation,
            offset,
        }
    }

    /// The scalar that holds a byte of the view, unless that is padding or part of an image.
    fn leaf(&self, offset: u64) -> Option<Leaf> {
        let (layout, within) = descend(self.layout, offset, Depth::Scalar, None);
        match layout.shape {
            Shape::Scalar(ty) if self.texel.is_none() && within < layout.size.into() => {
                let offset = offset - within;
                Some(Leaf { offset, ty })
            }
            _ => None,
        }
    }

    fn median_magnitude(&self) -> f64 {
        let magnitude_at = |offset: u64| {
            let leaf = self.leaf(offset)?;
            let bits = self.memory.load(leaf.offset, leaf.ty.width)?;
            (leaf.ty.kind == ScalarKind::Float).then(|| leaf.ty.width.to_f64(bits).abs())
        };
        let mut magnitudes: Vec<f64> = (0..SAMPLES)
            .filter_map(|n| magnitude_at(n * self.memory.len() as u64 / SAMPLES))
            .filter(|magnitude| magnitude.is_normal())
            .collect();
        magnitudes.sort_by(f64::total_cmp);
        magnitudes.get(magnitudes.len() / 2).copied().unwrap_or(0.0)
    }
}

impl<'a> Outputs<'a> {
    /// `launch` is a dispatch of `program`, which was lowered from `module`. `buffers` are all
    /// that it can reach, starting with those that have device addresses, in the order of those.
    pub fn new(
        module: &'a Module,
        program: &'a Program,
        launch: &'a Launch<'a>,
        buffers: &'a [HostMemory],
    ) -> Self {
        let symbols = Symbolizer::new(module, program, launch);
        let elements = launch
            .arrays()
            .iter()
            .flat_map(|array| array.elements.clone());
        let mut views: Vec<TypedView<'a>> = (0..launch.regions().len() as u32)
            .chain(elements)
            .filter_map(|allocation| TypedView::new(symbols, buffers, allocation))
            .collect();
        views.sort_by_key(|view| !view.is_written);
        let magnitudes = views.iter().map(TypedView::median_magnitude);
        Self {
            symbols,
            buffers,
            magnitude: magnitudes.fold(0.0, f64::max),
            views,
        }
    }

    /// A finding at the first element in which the buffers of a `rerun` differ from these by more
    /// than rounding, unless the policy allows that.
    pub fn difference(
        &self,
        rerun_buffers: &[Memory<'_>],
        rerun: Rerun,
        policy: &Policy,
    ) -> Option<Reported> {
        let kind = rerun.finding_kind();
        if policy.allows(kind) {
            return None;
        }
        let mut first = None;
        let mut count = 0;
        let pairs = self.buffers.iter().map(HostMemory::view).zip(rerun_buffers);
        for (buffer, (ours, &theirs)) in pairs.enumerate() {
            let mut next = 0;
            while let Some(byte) = first_different_byte(ours, theirs, next) {
                let comparison = self.compare(buffer, [ours, theirs], byte);
                next = comparison.end.max(byte + 1);
                if let Some(values) = comparison.values {
                    count += 1;
                    first.get_or_insert((comparison.pointer, values));
                }
            }
        }

        let (pointer, [first_value, rerun_value]) = first?;
        let writer = self.last_writer(pointer);
        let writer = writer.map(|stmt| self.symbols.stack_frame(stmt.site));
        let key = match &writer {
            Some(writer) => RepeatKey::at(kind, writer.inst),
            None => RepeatKey::anywhere(kind),
        };
        let finding = Finding::ResultsDiffer(Difference {
            part: self.symbols.part(pointer, Depth::Scalar),
            first_value,
            rerun_value,
            rerun,
            count,
            writer,
        });
        Some(Reported::new(key, finding, policy))
    }

    /// Compares the texel or the scalar that holds a byte of a buffer.
    fn compare(&self, buffer: usize, runs: [Memory<'_>; 2], byte: u64) -> Comparison {
        let views = || {
            let all = self.views.iter();
            all.filter(|view| view.buffer == buffer && view.range.contains(&byte))
        };
        if let Some((view, texel)) = views().find_map(|view| Some((view, view.texel?))) {
            let start = byte - (byte - view.range.start) % u64::from(texel.bytes);
            return Comparison {
                pointer: view.pointer(start - view.range.start),
                end: start + u64::from(texel.bytes),
                values: self.different_texels(texel, runs, start),
            };
        }
        for view in views() {
            if let Some(leaf) = view.leaf(byte - view.range.start) {
                let start = view.range.start + leaf.offset;
                return self.compare_scalar(view.pointer(leaf.offset), leaf.ty, runs, start);
            }
        }
        let ty = self.type_stored_by_address();
        let start = byte - byte % u64::from(ty.width.bytes());
        let pointer = Pointer {
            space: Space::Device,
            allocation: buffer as u32 + 1,
            offset: start,
        };
        self.compare_scalar(pointer, ty, runs, start)
    }

    fn compare_scalar(
        &self,
        pointer: Pointer,
        ty: Scalar,
        runs: [Memory<'_>; 2],
        start: u64,
    ) -> Comparison {
        let bits = runs.map(|memory| memory.load(start, ty.width).unwrap_or(0));
        let is_rounding = ty.kind == ScalarKind::Float && self.are_close(ty.width, bits);
        Comparison {
            pointer,
            end: start + u64::from(ty.width.bytes()),
            values: (!is_rounding).then(|| bits.map(|bits| Element::Scalar { ty, bits })),
        }
    }

    /// The texel at `start` in each run, if they differ by more than rounding.
    fn different_texels(
        &self,
        texel: &Texel,
        runs: [Memory<'_>; 2],
        start: u64,
    ) -> Option<[Element; 2]> {
        let bytes: [Vec<u8>; 2] = runs.map(|memory| {
            (start..start + u64::from(texel.bytes))
                .map(|at| memory.load(at, Width::W8).unwrap_or(0) as u8)
                .collect()
        });
        let differs = texel.channels.iter().flatten().any(|channel| {
            let bits = bytes.each_ref().map(|bytes| channel.get(bytes));
            if channel.numeric == Numeric::Sfloat
                && let Some(width) = Width::from_bits(channel.bits)
            {
                return !self.are_close(width, bits);
            }
            // With its sign bit flipped, a signed number is in the order of its bits.
            let sign_bit = channel.mask() ^ channel.greatest();
            let [a, b] = bits.map(|bits| bits ^ sign_bit);
            let steps_allowed = u64::from(!channel.numeric.is_integer());
            a.abs_diff(b) > steps_allowed
        });
        let decode = |bytes: Vec<u8>| texel.decode(&bytes).map(|channel| channel as f32);
        differs.then(|| bytes.map(decode).map(Element::Texel))
    }

    /// Whether two floats differ by no more than another order of the same operations explains.
    fn are_close(&self, width: Width, bits: [u64; 2]) -> bool {
        let [a, b] = bits.map(|bits| width.to_f64(bits));
        let epsilon = width.to_f64(width.round(1.0) + 1) - 1.0;
        let relative_tolerance = epsilon.sqrt() * a.abs().min(b.abs());
        let absolute_tolerance = epsilon.powf(0.75) * self.magnitude;
        (a.is_nan() && b.is_nan())
            || a == b
            || (a - b).abs() <= relative_tolerance.max(absolute_tolerance)
    }

    /// The type of memory that no descriptor describes. If the shader stores only scalars of one
    /// type through device addresses, it is that type, and otherwise it is bytes.
    fn type_stored_by_address(&self) -> Scalar {
        const BYTE: Scalar = Scalar {
            kind: ScalarKind::Unsigned,
            width: Width::W8,
        };
        let module = self.symbols.module;
        let mut types = self.writes(Space::Device).map(|stmt| {
            let inst = module.inst(self.symbols.inst(stmt.site));
            let pointer = Id::new(*inst.arguments().first()?)?;
            let pointee = module.pointee(module.type_of(pointer)?)?;
            let (component, _) = module.components(pointee);
            module.scalar(component)
        });
        match types.next().flatten() {
            Some(first) if types.all(|other| other == Some(first)) => first,
            _ => BYTE,
        }
    }

    /// The last statement that may write to the allocation of `pointer`.
    fn last_writer(&self, pointer: Pointer) -> Option<&'a Stmt> {
        self.writes(pointer.space).rfind(|stmt| {
            let region = self.symbols.program.fixed_region(stmt);
            region.is_none_or(|region| region == pointer.allocation as usize)
        })
    }

    /// The stores to a space, and the atomics that have data for it.
    fn writes(&self, space: Space) -> impl DoubleEndedIterator<Item = &'a Stmt> {
        let code = self.symbols.program.code().iter();
        code.filter(move |stmt| match stmt.kind {
            StmtKind::Store(access) | StmtKind::Atomic(access, ..) => {
                access.space == space && stmt.args.len() > Access::DATA
            }
            _ => false,
        })
    }
}

/// The first byte from `start` on in which two buffers differ.
fn first_different_byte(a: Memory<'_>, b: Memory<'_>, start: u64) -> Option<u64> {
    let len = a.len() as u64;
    let differs = |at: u64, width: Width| a.load(at, width) != b.load(at, width);
    // Eight bytes are passed over at a time, up to a word that differs or the last few bytes.
    let word = (start..len)
        .step_by(8)
        .find(|&at| at + 8 > len || differs(at, Width::W64))?;
    (word..len).find(|&at| differs(at, Width::W8))
}
