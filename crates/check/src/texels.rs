//! The wording of what goes wrong with images and in the stages of a draw.

use spirula_binary::Diagnostic;
use spirula_ir::scalar::Width;
use spirula_lanes::{Backing, Descriptor, Fixture, Region, Space, Varying};
use spirula_runtime::{Allocation, Step};

use crate::FindingKind;
use crate::names::{Invocation, Names, counted};

/// The operands of [`Event::TexelOutOfBounds`](spirula_lanes::Event::TexelOutOfBounds).
const ALLOCATION: usize = 1;
const COORDINATES: usize = 2;
const COUNTS: usize = 7;

fn tuple<T: ToString>(numbers: &[T]) -> String {
    let inside = Vec::from_iter(numbers.iter().map(T::to_string)).join(", ");
    if numbers.len() == 1 {
        inside
    } else {
        format!("({inside})")
    }
}

impl Names<'_> {
    /// The record of an allocation that is an image.
    pub fn image(self, space: Space, allocation: u32) -> Option<Descriptor> {
        let is_table = |region: &Region| region.backing == Backing::Fixture(Fixture::Descriptors);
        let table = self
            .program
            .regions()
            .iter()
            .position(is_table)
            .filter(|_| space != Space::Device)?;
        let Allocation::Host(table) = self.launch.allocation(Space::Constant, table as u32) else {
            return None;
        };
        let mut record = Descriptor::default();
        let start = u64::from(allocation) * size_of::<Descriptor>() as u64;
        for (byte, at) in bytemuck::bytes_of_mut(&mut record).iter_mut().zip(start..) {
            *byte = table.load(at, Width::W8)? as u8;
        }
        record.texel().map(|_| record)
    }

    /// The texel at a byte of an image, within the first level of its view: `texel (1, 2)`.
    pub fn texel(image: &Descriptor, offset: u64) -> Option<String> {
        let [width, height, depth] = image.extent.map(u64::from);
        let samples = u64::from(image.samples);
        let index =
            (offset / u64::from(image.texel()?.bytes)).checked_sub(image.starts[0].into())?;
        let row = index.checked_div(width)?;
        let planes = depth.max(image.layers.into());
        let at = [index % width, row % height, row / height / samples];
        let sample = if samples > 1 {
            format!("sample {} of ", row / height % samples)
        } else {
            String::new()
        };
        Some(format!(
            "{sample}texel {}",
            tuple(
                &at[..if planes > 1 {
                    3
                } else {
                    1 + usize::from(height > 1)
                }]
            )
        ))
    }

    pub fn texel_out_of_bounds(self, step: &Step<'_>, axes: usize, layered: bool) -> Diagnostic {
        let who = Invocation::first_of(step);
        let [at, counts] = [COORDINATES, COUNTS]
            .map(|first| [0, 1, 2, 3, 4].map(|n| step.operand(first + n, who.local) as u32));
        if counts[3] == 0 && step.operand(ALLOCATION, who.local) != 0 {
            return self.unbound_image(step);
        }
        let image = self.memory(Space::Buffer, step.operand(ALLOCATION, who.local) as u32);
        let signed = at.map(|it| it as i32);
        let parts = [(3, "level"), (4, "sample"), (2, "layer")]
            .into_iter()
            .take(2 + usize::from(layered));
        let (what, has) = match parts.into_iter().find(|&(n, _)| at[n] >= counts[n]) {
            Some((n, part)) => (format!("{part} {}", signed[n]), counted(counts[n], part)),
            None => {
                let size = Vec::from_iter(counts[..axes].iter().map(u32::to_string)).join(" x ");
                let level = if at[3] > 0 {
                    format!(" at level {}", at[3])
                } else {
                    String::new()
                };
                (
                    format!("texel {}", tuple(&signed[..axes])),
                    format!("{size} texels{level}"),
                )
            }
        };
        let message = match step.operand(ALLOCATION, who.local) {
            0 => "the image's descriptor is not bound".into(),
            _ => format!("{what} is out of bounds for {image}, which has {has}"),
        };
        self.out_of_bounds(step, who, message, &what)
            .help("test the coordinates against the image's size before the access")
    }

    pub fn unbound_image(self, step: &Step<'_>) -> Diagnostic {
        let who = Invocation::first_of(step);
        let descriptor = self.memory(Space::Buffer, step.operand(ALLOCATION, who.local) as u32);
        let message =
            format!("no image of the kind that the shader declares is bound for {descriptor}");
        self.about(FindingKind::OutOfBounds, message, step, who, "used it here")
    }

    pub fn attribute_out_of_bounds(self, step: &Step<'_>, location: u32) -> Diagnostic {
        let who = Invocation::first_of(step);
        let [index, count] = [1, 2].map(|n| step.operand(n, who.local));
        let message = format!(
            "element {index} is out of bounds for the attribute at location {location}, which has {}",
            counted(count, "element")
        );
        self.about(
            FindingKind::OutOfBounds,
            message,
            step,
            who,
            "read this input",
        )
        .help("bind a larger vertex buffer, or look for a wrong index, offset or stride")
    }

    pub fn missing_output(self, step: &Step<'_>, varying: Option<Varying>) -> Diagnostic {
        let (what, reader) = match varying {
            None => ("its position".into(), "rasteriser"),
            Some(Varying::Located(word)) => (
                format!("component {} at location {}", word % 4, word / 4),
                "fragment shader",
            ),
            Some(Varying::Clip(n)) => (format!("clip distance {n}"), "fragment shader"),
            Some(Varying::Cull(n)) => (format!("cull distance {n}"), "fragment shader"),
        };
        let message = format!("the vertex shader never writes {what}, which the {reader} reads");
        self.about(
            FindingKind::Uninitialized,
            message,
            step,
            Invocation::first_of(step),
            "ran this entry point",
        )
    }

    pub fn divergent_derivative(self, step: &Step<'_>) -> Diagnostic {
        let who = Invocation::first_of(step);
        let op = self.module.op(self.inst(step.stmt().site));
        let neighbour = self.invocation(Invocation {
            local: who.local ^ 1 << step.operand(1, who.local),
            ..who
        });
        let (message, help) = match op.name().starts_with("OpImage") {
            true => (
                "a level of detail is worked out in divergent control flow",
                "sample before the branch, or give the level or the gradients yourself",
            ),
            false => (
                "a derivative is taken in divergent control flow",
                "take the derivative before the branch",
            ),
        };
        self.about(
            FindingKind::DivergentDerivative,
            message.into(),
            step,
            who,
            &format!("got here without {neighbour}"),
        )
        .note(format!(
            "`{op}` needs the other pixels of its 2x2 quad, so its result is undefined"
        ))
        .help(help)
        .help("if the neighbour was discarded, demote it to a helper invocation instead")
    }
}
