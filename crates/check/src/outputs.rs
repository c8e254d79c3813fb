//! Compares the buffers that two runs of a dispatch leave, by the shader's own types.

use spirula_binary::Diagnostic;
use spirula_image::Texel;
use spirula_ir::scalar::Width;
use spirula_ir::{Layout, Module, Scalar, ScalarKind, Shape};
use spirula_lanes::{Program, Space, StmtKind};
use spirula_runtime::{Allocation, Launch, Memory};

use crate::FindingKind;
use crate::names::{Depth, Names, locate};

/// How many floats of a buffer show its usual magnitude.
const SAMPLES: u64 = 1001;

/// The buffers of a dispatch that has run.
pub struct Outputs<'a> {
    names: Names<'a>,
    views: Vec<View<'a>>,
    /// The greatest median magnitude among its buffers' floats. A sum that cancels keeps errors in proportion to this.
    magnitude: f64,
}

/// A descriptor's part of a buffer.
struct View<'a> {
    allocation: u32,
    buffer: usize,
    start: u64,
    bytes: Memory<'a>,
    layout: &'a Layout,
    /// The channels, if it is an image.
    texel: Option<&'static Texel>,
    is_written: bool,
}

impl View<'_> {
    /// The offset and type of the scalar that holds a byte.
    fn scalar(&self, offset: u64) -> Option<(u64, Scalar)> {
        self.texel.is_none().then_some(())?;
        let (leaf, within) = locate(self.layout, offset, Depth::Scalar, &mut |_| {});
        let Shape::Scalar(scalar) = leaf.shape else {
            return None;
        };
        (within < leaf.size.into()).then_some((offset - within, scalar))
    }

    fn median_magnitude(&self) -> f64 {
        let offsets = (0..SAMPLES).map(|n| n * self.bytes.len() as u64 / SAMPLES);
        let floats = offsets
            .filter_map(|offset| self.scalar(offset))
            .filter(|it| it.1.kind == ScalarKind::Float);
        let values = floats.filter_map(|(at, Scalar { width, .. })| {
            Some(width.to_f64(self.bytes.load(at, width)?).abs())
        });
        let mut values = Vec::from_iter(values.filter(|value| value.is_normal()));
        values.sort_by(f64::total_cmp);
        values.get(values.len() / 2).copied().unwrap_or(0.0)
    }
}

impl<'a> Outputs<'a> {
    /// `launch` is a dispatch of `program`, which was lowered from `module`.
    pub fn new(module: &'a Module, program: &'a Program, launch: &'a Launch<'a>) -> Self {
        let names = Names {
            module,
            program,
            launch,
        };
        let view = |(&found, allocation): (&Allocation<'a>, u32)| {
            let Allocation::Host(bytes) = found else {
                return None;
            };
            let (region, element) = names.region(allocation)?;
            let start =
                |buffer: &Memory<'_>| bytes.as_ptr().addr().wrapping_sub(buffer.as_ptr().addr());
            let buffer = launch
                .addressed()
                .iter()
                .position(|buffer| start(buffer) < buffer.len())?;
            let start = start(&launch.addressed()[buffer]) as u64;
            let layout = names.layout(region)?;
            let is_written = program.regions()[region as usize].written;
            (element.is_some() || launch.descriptors(region).1 == 0).then_some(View {
                allocation,
                buffer,
                start,
                bytes,
                layout,
                texel: names
                    .image(Space::Buffer, allocation)
                    .and_then(|image| image.texel()),
                is_written,
            })
        };
        let mut views = Vec::from_iter(launch.allocations().iter().zip(0..).filter_map(view));
        views.sort_by_key(|view| !view.is_written);
        Self {
            names,
            magnitude: views.iter().map(View::median_magnitude).fold(0.0, f64::max),
            views,
        }
    }

    /// Whether two floats differ by no more than another order of the same operations could explain.
    fn are_close(&self, width: Width, bits: [u64; 2]) -> bool {
        let [a, b] = bits.map(|bits| width.to_f64(bits));
        let epsilon = width.to_f64(width.round(1.0) + 1) - 1.0;
        let tolerance =
            (epsilon.sqrt() * a.abs().min(b.abs())).max(epsilon.powf(0.75) * self.magnitude);
        (a.is_nan() && b.is_nan()) || a == b || (a - b).abs() <= tolerance
    }

    /// The two texels that start at a byte, if they differ by more than rounding.
    fn texel_difference(
        &self,
        texel: &Texel,
        images: [Memory<'_>; 2],
        start: u64,
    ) -> Option<[String; 2]> {
        let bytes = images.map(|it| {
            Vec::from_iter(
                (start..start + u64::from(texel.bytes))
                    .map(|at| it.load(at, Width::W8).unwrap_or(0) as u8),
            )
        });
        let differs = texel.channels.iter().flatten().any(|channel| {
            let bits = bytes.each_ref().map(|bytes| channel.get(bytes));
            match Width::from_bits(channel.bits)
                .filter(|_| channel.numeric == spirula_image::Numeric::Sfloat)
            {
                Some(width) => !self.are_close(width, bits),
                None => {
                    // With its sign flipped, a signed number is in the order of its bits.
                    let [a, b] = bits.map(|bits| bits ^ channel.mask() ^ channel.greatest());
                    a.abs_diff(b) > u64::from(!channel.numeric.is_integer())
                }
            }
        });
        differs
            .then(|| bytes.map(|bytes| format!("{:?}", texel.decode(&bytes).map(|it| it as f32))))
    }

    /// A finding of `kind` at the first element in which `others` differ by more than rounding. `flags` are what they
    /// were run with.
    pub fn difference(
        &self,
        others: &[&[u8]],
        kind: FindingKind,
        flags: &str,
    ) -> Option<Diagnostic> {
        let mut first = None;
        let mut count = 0u64;
        for (buffer, (&ours, theirs)) in
            self.names.launch.addressed().iter().zip(others).enumerate()
        {
            let theirs = Memory::read_only(theirs);
            let mut next = 0;
            while let Some(at) = first_difference(ours, theirs, next) {
                let holds = |view: &&View<'_>| {
                    view.buffer == buffer && at.wrapping_sub(view.start) < view.bytes.len() as u64
                };
                if let Some((view, texel)) = self
                    .views
                    .iter()
                    .filter(holds)
                    .find_map(|it| Some((it, it.texel?)))
                {
                    let start = at - (at - view.start) % u64::from(texel.bytes);
                    next = start + u64::from(texel.bytes);
                    if let Some(shown) = self.texel_difference(texel, [ours, theirs], start) {
                        count += 1;
                        first.get_or_insert((
                            Space::Buffer,
                            view.allocation,
                            start - view.start,
                            shown,
                        ));
                    }
                    continue;
                }
                let typed = self
                    .views
                    .iter()
                    .filter(holds)
                    .find_map(|view| Some((view, view.scalar(at - view.start)?)));
                let (start, scalar) =
                    typed.map_or_else(|| self.untyped(at), |(view, it)| (view.start + it.0, it.1));
                next = (start + u64::from(scalar.width.bytes())).max(at + 1);
                let bits = [ours, theirs].map(|bytes| bytes.load(start, scalar.width).unwrap_or(0));
                if scalar.kind == ScalarKind::Float && self.are_close(scalar.width, bits) {
                    continue;
                }
                count += 1;
                let shown = || bits.map(|bits| spirula_data::Scalar::from(scalar).show(bits));
                first.get_or_insert_with(|| match typed {
                    Some((view, (offset, _))) => (Space::Buffer, view.allocation, offset, shown()),
                    None => (Space::Device, buffer as u32 + 1, start, shown()),
                });
            }
        }
        let (space, allocation, offset, [ours, theirs]) = first?;
        let part = self.names.part(space, allocation, offset, Depth::Scalar);
        let (cause, help) = match kind {
            FindingKind::SubgroupSizeDependent => (
                "the subgroup size",
                "use the subgroup size that the shader is given, or require one from the API",
            ),
            _ => (
                "the order in which invocations run",
                "look for atomics whose order matters, and for a barrier that is missing between them",
            ),
        };
        let mut diagnostic = kind.diagnostic(format!("{part} depends on {cause}"));
        if let Some(inst) = self.writer(space, allocation) {
            diagnostic = diagnostic.at(self
                .names
                .module
                .inst(inst)
                .location()
                .label("its buffer is written here"));
        }
        diagnostic = diagnostic.note(format!("it is {ours}, but {theirs} with `{flags}`"));
        if count > 1 {
            diagnostic = diagnostic.note(format!("it is the first of {count} scalars that differ"));
        }
        Some(diagnostic.help(help))
    }

    /// The scalar at a byte that no descriptor gives a type. If the shader stores through addresses only floats of one
    /// width, it is one of those.
    fn untyped(&self, at: u64) -> (u64, Scalar) {
        let Names {
            module, program, ..
        } = self.names;
        let stores = program.code().iter().filter(|stmt| stmt.args.len() > 3);
        let stores = stores.filter(|stmt| {
            stmt.kind
                .access()
                .is_some_and(|access| access.space == Space::Device)
        });
        let mut scalars = stores.map(|stmt| {
            let pointer = spirula_binary::Id::new(
                *module
                    .inst(self.names.inst(stmt.site))
                    .arguments()
                    .first()?,
            )?;
            module.scalar(
                module
                    .components(module.pointee(module.type_of(pointer)?)?)
                    .0,
            )
        });
        let only = scalars
            .next()
            .flatten()
            .filter(|&first| scalars.all(|other| other == Some(first)));
        let scalar = only.unwrap_or(Scalar {
            kind: ScalarKind::Unsigned,
            width: Width::W8,
        });
        (at - at % u64::from(scalar.width.bytes()), scalar)
    }

    /// The last instruction that may write to an allocation.
    fn writer(&self, space: Space, allocation: u32) -> Option<spirula_ir::InstId> {
        let program = self.names.program;
        let mut writes = program.code().iter().rev().filter(|stmt| match stmt.kind {
            StmtKind::Store(access) | StmtKind::Atomic(access, ..) => {
                access.space == space && stmt.args.len() > 3
            }
            _ => false,
        });
        let stmt = writes.find(|stmt| {
            program
                .fixed_region(stmt)
                .is_none_or(|region| region == allocation as usize)
        })?;
        Some(self.names.inst(stmt.site))
    }
}

/// The first byte from `start` in which two buffers differ.
fn first_difference(a: Memory<'_>, b: Memory<'_>, start: u64) -> Option<u64> {
    let len = a.len() as u64;
    let same = |at, width| a.load(at, width) == b.load(at, width);
    let word = (start..len)
        .step_by(8)
        .find(|&at| at + 8 > len || !same(at, Width::W64))?;
    (word..len).find(|&at| !same(at, Width::W8))
}
