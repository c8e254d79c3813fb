//! What reports call invocations, instructions and memory.

use std::fmt::{self, Display, Formatter};

use crate::finding::{
    AccessPath, Instruction, Invocation, MemoryObject, MemoryPart, PathStep, TexelPosition,
};

/// Displays numbers as `(1, 2, 3)`, and a single one bare.
pub(super) struct Tuple<'a, T>(pub &'a [T]);

impl<T: Display> Display for Tuple<'_, T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0 {
            [only] => only.fmt(f),
            several => write!(f, "({})", joined(several, ", ")),
        }
    }
}

pub(super) fn joined(items: impl IntoIterator<Item: Display>, separator: &str) -> String {
    let texts: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    texts.join(separator)
}

/// `1 byte`, `2 bytes`.
pub(super) fn counted(count: impl Into<u64>, noun: &str) -> String {
    match count.into() {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

impl Display for Invocation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.shades {
            Some(vertex_or_pixel) => vertex_or_pixel.fmt(f),
            None => write!(f, "invocation {}", Tuple(&self.global_id)),
        }
    }
}

impl Display for Instruction {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(result) = self.result {
            write!(f, "{result} = ")?;
        }
        f.write_str(self.op.name())?;
        self.operands.iter().try_for_each(|id| write!(f, " {id}"))
    }
}

impl Display for MemoryObject {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::AddressedBuffer(address) => write!(f, "the buffer at the address {address:#x}"),
            Self::Descriptor {
                name,
                is_image,
                set,
                binding,
                element,
            } => {
                let noun = if *is_image { "image" } else { "buffer" };
                write!(f, "the {noun} `{name}` at {set}:{binding}")?;
                element.map_or(Ok(()), |element| write!(f, "[{element}]"))
            }
            Self::PushConstants => f.write_str("the push constants"),
            Self::KernelArgument { index, name } => match name {
                Some(name) => write!(f, "argument {index} (`{name}`)"),
                None => write!(f, "argument {index}"),
            },
            Self::KernelGlobal(name) => write!(f, "the global variable `{name}`"),
            Self::WorkgroupVariable(name) => write!(f, "the workgroup variable `{name}`"),
            Self::PrivateVariable(name) => write!(f, "the variable `{name}`"),
        }
    }
}

impl Display for MemoryPart {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(path) => write!(f, "`{path}`"),
            Self::Texel { image, position } => match position {
                Some(position) => write!(f, "{position} of `{image}`"),
                None => write!(f, "a texel of `{image}`"),
            },
            Self::Address(address) => write!(f, "the address {address:#x}"),
            Self::Unknown => f.write_str("memory behind a pointer"),
        }
    }
}

impl Display for AccessPath {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.root)?;
        for (depth, step) in self.steps.iter().enumerate() {
            let is_start = depth == 0 && self.root.is_empty();
            let dot = if is_start { "" } else { "." };
            match *step {
                PathStep::Component(index @ 0..4) => {
                    write!(f, ".{}", ['x', 'y', 'z', 'w'][index as usize])?;
                }
                PathStep::Element(index) | PathStep::Component(index) => write!(f, "[{index}]")?,
                PathStep::Member { index, ref name } => match name {
                    Some(name) => write!(f, "{dot}{name}")?,
                    None => write!(f, "{dot}{index}")?,
                },
            }
        }
        Ok(())
    }
}

impl Display for TexelPosition {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(sample) = self.sample {
            write!(f, "sample {sample} of ")?;
        }
        write!(f, "texel {}", Tuple(&self.coordinates))
    }
}
