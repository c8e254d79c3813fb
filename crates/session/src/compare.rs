//! Compares the results of two runs on the same inputs, and names the first value that differs.

use std::fmt;

use spirula_data::{Bytes, Scalar};
use spirula_ir::{Layout, ScalarKind, Sequence, Shape};

use crate::Bound;

/// A copy of all the memory of a [`Bound`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot(Vec<Vec<u8>>);

/// A value that is not what it was.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// What messages call the buffer or the image.
    allocation: String,
    change: Change,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Change {
    /// The value's path in the shader's type, or else its byte.
    place: String,
    before: String,
    after: String,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Change {
            place,
            before,
            after,
        } = &self.change;
        write!(
            f,
            "in {}, {place} was {before}, and is now {after}",
            self.allocation
        )
    }
}

impl Bound<'_> {
    /// Copies what every buffer and image holds now.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot(self.memory.iter().map(Bytes::to_vec).collect())
    }

    /// Whether every byte is as it was at an earlier snapshot.
    pub fn is_unchanged_from(&self, Snapshot(earlier): &Snapshot) -> bool {
        let mut pairs = earlier.iter().zip(&self.memory);
        pairs.all(|(before, memory)| *before == memory.to_vec())
    }

    /// The first value that is not as it was at an earlier snapshot. All NaNs are alike.
    pub fn difference_from(&self, Snapshot(earlier): &Snapshot) -> Option<Difference> {
        earlier.iter().enumerate().find_map(|(index, before)| {
            let allocation = &self.allocations[index];
            let after = self.memory[index].to_vec();
            let change = first_change(allocation.layout.as_deref(), before, &after)?;
            Some(Difference {
                allocation: self.describe(&allocation.role),
                change,
            })
        })
    }
}

fn first_change(layout: Option<&Layout>, before: &[u8], after: &[u8]) -> Option<Change> {
    let mut changed = (0..before.len()).filter(|&at| before[at] != after[at]);
    changed.find_map(|at| {
        let value = layout
            .and_then(|layout| value_at(layout, 0, at))
            .and_then(|value| Some((value.load(before)?, value.load(after)?, value)));
        let Some((old, new, value)) = value else {
            return Some(Change {
                place: format!("byte {at}"),
                before: format!("{:#04x}", before[at]),
                after: format!("{:#04x}", after[at]),
            });
        };
        if value.is_nan(old) && value.is_nan(new) {
            return None;
        }
        Some(Change {
            place: format!("`{}`", value.path.trim_start_matches('.')),
            before: Scalar::from(value.ty).show(old),
            after: Scalar::from(value.ty).show(new),
        })
    })
}

/// One scalar in a buffer.
struct Value {
    /// How the shader would name it inside the buffer, such as `.items[3].mass`.
    path: String,
    offset: usize,
    ty: spirula_ir::Scalar,
}

impl Value {
    fn load(&self, bytes: &[u8]) -> Option<u64> {
        Scalar::from(self.ty).load(bytes, self.offset)
    }

    fn is_nan(&self, bits: u64) -> bool {
        self.ty.kind == ScalarKind::Float && self.ty.width.to_f64(bits).is_nan()
    }
}

/// The scalar that holds byte `at`, in a value of type `layout` that begins at byte `start`.
fn value_at(layout: &Layout, start: usize, at: usize) -> Option<Value> {
    let within = at.checked_sub(start)?;
    let in_part = |index: usize| {
        let (offset, part) = layout.part(index.try_into().ok()?)?;
        value_at(part, start + offset as usize, at)
    };
    let in_element = |index: usize| {
        let mut value = in_part(index)?;
        value.path.insert_str(0, &format!("[{index}]"));
        Some(value)
    };
    match &layout.shape {
        &Shape::Scalar(ty) => (within < layout.size as usize).then(|| Value {
            path: String::new(),
            offset: start,
            ty,
        }),
        Shape::Pointer(_) => None,
        // The columns of a row-major matrix are interleaved, so each is tried.
        Shape::Sequence {
            kind: Sequence::Matrix,
            count,
            ..
        } => (0..count.unwrap_or(0) as usize).find_map(in_element),
        Shape::Sequence { stride, .. } => in_element(within.checked_div(*stride as usize)?),
        Shape::Struct { members, .. } => members.iter().enumerate().find_map(|(index, member)| {
            let mut value = in_part(index)?;
            let name = member.name.clone().unwrap_or_else(|| index.to_string());
            value.path.insert_str(0, &format!(".{name}"));
            Some(value)
        }),
    }
}
