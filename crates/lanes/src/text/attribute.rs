//! How each type of attribute is written and read. No attribute holds a space or a comma.

use std::fmt::Debug;

use spirula_binary::{Id, TypeId};
use spirula_ir::scalar::Operation;
use spirula_spec::{ExecutionModel, MemorySemantics};

use crate::{AtomicOp, Backing, Label, Scope, Sink, Space, Span, Varying};

/// A value that can stand between the brackets after a mnemonic.
pub(super) trait Attribute: Sized + PartialEq {
    fn show(&self) -> String;
    fn read(text: &str) -> Option<Self>;
}

/// The argument in `Name(argument)`.
pub(super) fn argument_of<T: Attribute>(name: &str, text: &str) -> Option<T> {
    T::read(
        text.strip_prefix(name)?
            .strip_prefix('(')?
            .strip_suffix(')')?,
    )
}

/// The one of `all` that is shown as `text`.
fn one_of<T: Attribute + Clone>(all: &[T], text: &str) -> Option<T> {
    all.iter().find(|one| one.show() == text).cloned()
}

impl Attribute for u64 {
    fn show(&self) -> String {
        if *self < 1024 {
            self.to_string()
        } else {
            format!("{self:#x}")
        }
    }

    fn read(text: &str) -> Option<Self> {
        match text.strip_prefix("0x") {
            Some(digits) => Self::from_str_radix(digits, 16).ok(),
            None => text.parse().ok(),
        }
    }
}

macro_rules! small_numbers {
    ($($number:ty),*) => {$(
        impl Attribute for $number {
            fn show(&self) -> String {
                self.to_string()
            }

            fn read(text: &str) -> Option<Self> {
                u64::read(text)?.try_into().ok()
            }
        }
    )*};
}
small_numbers!(u8, u32, usize);

/// Enums that are written by their variants' names.
macro_rules! names {
    ($($name:ty: $all:expr;)*) => {$(
        impl Attribute for $name {
            fn show(&self) -> String {
                debug_form(self)
            }

            fn read(text: &str) -> Option<Self> {
                one_of($all, text)
            }
        }
    )*};
}
names! {
    bool: &[false, true];
    Operation: Self::ALL;
    Space: &[Self::Private, Self::Workgroup, Self::Buffer, Self::Constant, Self::Device];
    Scope: &[Self::Invocation, Self::Subgroup, Self::Workgroup, Self::Device];
    Sink: &[Self::Branch, Self::Address, Self::Output, Self::Image, Self::Stage];
}

fn debug_form(value: &impl Debug) -> String {
    format!("{value:?}")
}

impl<T: Attribute> Attribute for Option<T> {
    fn show(&self) -> String {
        self.as_ref().map_or_else(|| "None".into(), T::show)
    }

    fn read(text: &str) -> Option<Self> {
        if text == "None" {
            Some(None)
        } else {
            T::read(text).map(Some)
        }
    }
}

/// A workgroup's size.
impl Attribute for [u32; 3] {
    fn show(&self) -> String {
        self.map(|axis| axis.show()).join("x")
    }

    fn read(text: &str) -> Option<Self> {
        let axes: Option<Vec<u32>> = text.split('x').map(|axis| axis.parse().ok()).collect();
        axes?.try_into().ok()
    }
}

/// A table's bytes, as two hexadecimal digits each.
impl Attribute for Vec<u8> {
    fn show(&self) -> String {
        self.iter().map(|byte| format!("{byte:02x}")).collect()
    }

    fn read(text: &str) -> Option<Self> {
        let byte_at = |start: usize| u8::from_str_radix(text.get(start..start + 2)?, 16).ok();
        (0..text.len()).step_by(2).map(byte_at).collect()
    }
}

impl Attribute for Label {
    fn show(&self) -> String {
        format!("L{}", self.0)
    }

    fn read(text: &str) -> Option<Self> {
        u32::read(text.strip_prefix('L')?).map(Self)
    }
}

impl Attribute for Id {
    fn show(&self) -> String {
        self.get().show()
    }

    fn read(text: &str) -> Option<Self> {
        Self::new(u32::read(text)?)
    }
}

impl Attribute for TypeId {
    fn show(&self) -> String {
        self.id().show()
    }

    fn read(text: &str) -> Option<Self> {
        Id::read(text).map(Id::as_type)
    }
}

impl Attribute for MemorySemantics {
    fn show(&self) -> String {
        format!("{:#x}", self.0)
    }

    fn read(text: &str) -> Option<Self> {
        u32::read(text).map(Self)
    }
}

impl Attribute for ExecutionModel {
    fn show(&self) -> String {
        self.to_string()
    }

    fn read(text: &str) -> Option<Self> {
        // The models of the core specification are numbered from `Vertex` to `Kernel`.
        let core: Vec<Self> = (Self::Vertex.0..=Self::Kernel.0).map(Self).collect();
        one_of(&core, text)
    }
}

impl Attribute for Span {
    fn show(&self) -> String {
        debug_form(self)
    }

    fn read(text: &str) -> Option<Self> {
        one_of(&[Self::Inclusive], text)
            .or_else(|| argument_of("Cluster", text).map(Self::Cluster))
            .or_else(|| argument_of("Exclusive", text).map(Self::Exclusive))
    }
}

impl Attribute for Varying {
    fn show(&self) -> String {
        debug_form(self)
    }

    fn read(text: &str) -> Option<Self> {
        argument_of("Located", text)
            .map(Self::Located)
            .or_else(|| argument_of("Clip", text).map(Self::Clip))
            .or_else(|| argument_of("Cull", text).map(Self::Cull))
    }
}

impl Attribute for AtomicOp {
    fn show(&self) -> String {
        match self {
            Self::CompareExchange(semantics) => format!("CompareExchange({})", semantics.show()),
            _ => debug_form(self),
        }
    }

    fn read(text: &str) -> Option<Self> {
        one_of(&[Self::Load, Self::Store, Self::Exchange], text)
            .or_else(|| argument_of("CompareExchange", text).map(Self::CompareExchange))
            .or_else(|| argument_of("Apply", text).map(Self::Apply))
    }
}

impl Attribute for Backing {
    fn show(&self) -> String {
        match self {
            Self::None | Self::Private(_) | Self::Workgroup(_) | Self::Resource(_) => {
                debug_form(self)
            }
            Self::Table(bytes) => format!("Table({})", bytes.show()),
            // To a pass, the rest of what the host supplies is no different from a resource.
            _ => Self::Resource(0).show(),
        }
    }

    fn read(text: &str) -> Option<Self> {
        one_of(&[Self::None], text)
            .or_else(|| argument_of("Private", text).map(Self::Private))
            .or_else(|| argument_of("Workgroup", text).map(Self::Workgroup))
            .or_else(|| argument_of("Resource", text).map(Self::Resource))
            .or_else(|| argument_of("Table", text).map(Self::Table))
    }
}
