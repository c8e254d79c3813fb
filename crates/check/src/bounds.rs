//! Accesses that leave their allocations, and indices that leave their arrays.

use spirula_binary::Diagnostic;
use spirula_ir::Shape;
use spirula_ir::reflect::ResourceKind;
use spirula_lanes::{Access, AtomicOp, Backing, Event, Space, StmtKind};
use spirula_runtime::{Chunk, Step};
use spirula_spec::{Dim, Op};

use crate::names::{Depth, Invocation, Names, counted};
use crate::{FindingKind, Robustness};

/// How many indices of an access keep it inside an allocation of `size` bytes.
#[inline]
pub(crate) fn index_count(access: Access, bytes: u32, size: u32) -> u32 {
    let room = size.checked_sub(access.offset.saturating_add(bytes));
    room.map_or(0, |room| (room / access.scale.max(1)).saturating_add(1))
}

/// The lanes of a chunk whose index is not below `count`.
#[inline]
pub(crate) fn outside(indices: &[u32; 32], count: u32, chunk: Chunk) -> u32 {
    // This much is vector code, and nearly always enough.
    if indices
        .iter()
        .fold(true, |inside, &index| inside & (index < count))
    {
        return 0;
    }
    chunk.lanes().fold(0, |mask, lane| {
        mask | u32::from(indices[lane] >= count) << lane
    })
}

/// An index of the given bits, with its sign if it has one.
fn signed(index: u64, bits: u32, signed: bool) -> i128 {
    if signed {
        ((index << (64 - bits)) as i64 >> (64 - bits)).into()
    } else {
        index.into()
    }
}

impl Names<'_> {
    /// The features that would define an access beyond an allocation; none, if nothing would.
    pub fn defining_features(
        self,
        step: &Step<'_>,
        space: Space,
        allocation: u32,
        enabled: &[Robustness],
    ) -> &'static [Robustness] {
        let region = self.region(allocation).filter(|_| space != Space::Device);
        let resource =
            region.and_then(
                |(region, _)| match self.program.regions()[region as usize].backing {
                    Backing::Resource(index) => Some(&self.program.resources()[index]),
                    _ => None,
                },
            );
        let Some(resource) = resource.filter(|it| it.kind != ResourceKind::PushConstants) else {
            return &[];
        };
        let is_null = self.launch.allocation(space, allocation).size() == 0;
        match self.module.op(self.inst(step.stmt().site)) {
            _ if is_null && enabled.contains(&Robustness::NullDescriptors) => {
                &[Robustness::NullDescriptors]
            }
            _ if resource.image.is_some_and(|image| image.dim != Dim::Buffer) => {
                &[Robustness::Images]
            }
            Op::CooperativeMatrixLoadKHR | Op::CooperativeMatrixStoreKHR => {
                &[Robustness::Buffers, Robustness::Matrices]
            }
            _ => &[Robustness::Buffers],
        }
    }

    pub fn out_of_bounds(
        self,
        step: &Step<'_>,
        who: Invocation,
        message: String,
        what: &str,
    ) -> Diagnostic {
        let verb = match (
            step.stmt().kind,
            self.module.op(self.inst(step.stmt().site)),
        ) {
            (StmtKind::Load(_) | StmtKind::Atomic(_, AtomicOp::Load, _), _)
            | (_, Op::Load | Op::AtomicLoad | Op::ImageRead | Op::ImageFetch) => "read",
            (StmtKind::Store(_), _) | (_, Op::Store | Op::AtomicStore | Op::ImageWrite) => "wrote",
            _ => "accessed",
        };
        let label = format!("{} {verb} {what} here", self.invocation(who));
        let diagnostic = self.at(
            FindingKind::OutOfBounds.diagnostic(message),
            step.stmt().site,
            label,
            "the access",
        );
        self.introduce(diagnostic, who)
    }

    fn bad_index(
        self,
        step: &Step<'_>,
        who: Invocation,
        index: i128,
        array: &str,
        length: u64,
    ) -> Diagnostic {
        let message = format!(
            "index {index} is out of bounds for {array}, which has {}",
            counted(length, "element")
        );
        let diagnostic = self.out_of_bounds(step, who, message, &format!("element {index}"));
        match index {
            0x8000_0000..=0xffff_ffff => {
                diagnostic.note(format!("as a signed number the index is {}", index as i32))
            }
            _ => diagnostic,
        }
    }

    /// An [`Event::IndexOutOfBounds`] or an [`Event::DescriptorOutOfBounds`].
    pub fn index_out_of_bounds(self, step: &Step<'_>, event: Event) -> Diagnostic {
        let who = Invocation::first_of(step);
        let bits = self.program.width(step.stmt().args[1]).bits();
        let length = step.operand(2, who.local);
        let index = |has_sign| signed(step.operand(1, who.local), bits, has_sign);
        let (array, index) = match event {
            Event::DescriptorOutOfBounds { region, signed } => (
                format!("the descriptor array {}", self.whole(region)),
                index(signed),
            ),
            Event::IndexOutOfBounds {
                allocation: allocation @ 1..,
                signed,
                array: Some(ty),
                scale,
                offset,
            } => {
                let start = step.operand(3, who.local) * u64::from(scale) + u64::from(offset);
                (
                    self.part(Space::Private, allocation, start, Depth::Part(ty)),
                    index(signed),
                )
            }
            Event::IndexOutOfBounds {
                signed,
                array: Some(_),
                ..
            } => ("an array behind a pointer".into(), index(signed)),
            _ => {
                let message = match self
                    .program
                    .kernel()
                    .map(|_| step.operand(3, who.local) as u32)
                {
                    Some(0) => "a pointer is null, or is made from a null one".into(),
                    Some(allocation) if self.region(allocation).is_some() => {
                        let memory = self.memory(Space::Buffer, allocation);
                        let side = ["after", "before"];
                        let bytes = counted(index(true).unsigned_abs() as u64, "byte");
                        format!(
                            "a pointer is {bytes} {} the start of {memory}",
                            side[usize::from(index(true) < 0)]
                        )
                    }
                    _ => format!(
                        "a pointer is {} bytes from the start of its allocation",
                        index(true)
                    ),
                };
                return self.out_of_bounds(step, who, message, "through it");
            }
        };
        let diagnostic = match length {
            0 => {
                let message =
                    format!("index {index} is out of bounds for {array}, however long that is");
                self.out_of_bounds(step, who, message, &format!("element {index}"))
            }
            _ => self.bad_index(step, who, index, &array, length),
        };
        diagnostic.help("test the index against the length before the access")
    }

    /// An access whose bytes are not all in its allocation.
    pub fn access_out_of_bounds(self, step: &Step<'_>, access: Access, local: u32) -> Diagnostic {
        let who = Invocation {
            workgroup: step.workgroup().index,
            local,
        };
        let target = step.target(access, local);
        let space = access.space;
        let allocation = target.allocation;
        let start = target.offset;
        let end = start + u64::from(self.program.access_width(step.stmt()).bytes());
        let size = self.launch.allocation(space, allocation).size();
        let region = self.region(allocation).filter(|_| space != Space::Device);
        let memory = self.memory(space, allocation);
        let Some(layout) = region.and_then(|it| self.layout(it.0)) else {
            let address = self.part(Space::Device, allocation, start, Depth::Scalar);
            let message = match (space, size) {
                (Space::Device, 1..) => format!(
                    "{address} is outside {memory}, which has {}",
                    counted(size, "byte")
                ),
                (Space::Device, 0) if allocation == 0 => {
                    format!("{address} is null, or is made from a null one")
                }
                (Space::Device, 0) => format!("{address} is in no buffer"),
                _ if self.program.kernel().is_some() => {
                    "the pointer is not to anything in its address space".into()
                }
                _ => "the pointer is null, or its descriptor is not bound".into(),
            };
            return self.out_of_bounds(step, who, message, "through it");
        };
        let bytes = format!(
            "the access is to bytes {start}..{end} of {memory}, which has {}",
            counted(size, "byte")
        );
        let array = layout
            .runtime_array()
            .filter(|&(offset, _)| u64::from(offset) <= start);
        let Some((offset, stride)) =
            array.map(|(offset, stride)| (u64::from(offset), u64::from(stride.max(1))))
        else {
            let part = self.part(space, allocation, start, Depth::Scalar);
            let diagnostic = match (space, &layout.shape) {
                _ if self.program.kernel().is_some() => self.out_of_bounds(
                    step,
                    who,
                    format!("an access is outside {memory}"),
                    "outside it",
                ),
                (Space::Private | Space::Workgroup, _) | (_, Shape::Scalar(_)) => self
                    .out_of_bounds(
                        step,
                        who,
                        format!("an access is outside {memory}"),
                        "outside it",
                    ),
                _ => self
                    .out_of_bounds(
                        step,
                        who,
                        format!("{part} lies beyond the end of {memory}"),
                        "it",
                    )
                    .help(format!(
                        "give it at least the {} that its type has",
                        counted(layout.size, "byte")
                    )),
            };
            return diagnostic.note(bytes);
        };
        let array = self.part(space, allocation, start, Depth::RuntimeArray);
        let room = u64::from(size).saturating_sub(offset);
        let diagnostic = self.bad_index(
            step,
            who,
            ((start - offset) / stride).into(),
            &array,
            room / stride,
        );
        diagnostic.note(bytes).help(format!(
            "test the index against the length, or {} elements are {} apart",
            if self.program.kernel().is_some() {
                "give more; the kernel's"
            } else {
                "bind a larger buffer; the shader's"
            },
            counted(stride, "byte")
        ))
    }
}
