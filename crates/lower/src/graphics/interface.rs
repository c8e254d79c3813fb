//! Where each scalar of an input or an output lies among the locations, and how it is interpolated.

use spirula_binary::{Id, Result};
use spirula_ir::scalar::Width;
use spirula_ir::{Layout, Scalar, Sequence, Shape};
use spirula_spec::{BuiltIn, Decoration};

use crate::{Lowering, limits};
use spirula_lanes::Varying;

/// What the decorations on the way to a scalar say.
#[derive(Clone, Copy, Default)]
pub(super) struct Decorations {
    pub built_in: Option<BuiltIn>,
    pub location: Option<u32>,
    component: u32,
    /// 1 for the second source of blending.
    pub index: u32,
    pub flat: bool,
    pub linear: bool,
    pub centroid: bool,
    pub sample: bool,
}

/// One scalar of an input or an output.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub ty: Scalar,
    /// The location is the one at which its vector starts.
    pub decorations: Decorations,
    /// Its first word from the start of that location; or its index among a built-in's scalars.
    pub word: u32,
}

impl Slot {
    /// How many words it takes.
    pub fn words(self) -> u32 {
        if self.ty.width == Width::W64 { 2 } else { 1 }
    }

    /// Whether it is the first of its vector.
    pub fn is_first(self) -> bool {
        self.word == self.decorations.component
    }

    /// Which component of an attribute or an attachment it is.
    pub fn component(self) -> usize {
        (self.word / self.words()) as usize
    }

    /// What one of its words is called between the stages, if it goes from one to the other.
    pub fn varying(self, word: u32) -> Option<Varying> {
        match self.decorations.built_in {
            None => Some(Varying::Located(
                self.decorations.location? * 4 + self.word + word,
            )),
            Some(BuiltIn::ClipDistance) => Some(Varying::Clip(self.word)),
            Some(BuiltIn::CullDistance) => Some(Varying::Cull(self.word)),
            Some(_) => None,
        }
    }
}

impl Lowering<'_> {
    /// The slots of a variable's scalars, in the order of their indices.
    pub(super) fn slots(&mut self, variable: Id, layout: &Layout) -> Result<Vec<Slot>> {
        self.value_layout(layout.ty)?;
        let decorations = self.decorated(variable, None, Decorations::default());
        let mut slots = Vec::new();
        self.add_slots(layout, decorations, &mut slots)?;
        Ok(slots)
    }

    fn decorated(&self, id: Id, member: Option<u32>, mut outer: Decorations) -> Decorations {
        for one in self
            .module
            .decorations(id)
            .filter(|one| one.member == member)
        {
            let value = one.parameters.first().copied();
            match one.decoration {
                Decoration::BuiltIn => outer.built_in = value.map(BuiltIn),
                Decoration::Location => outer.location = value,
                Decoration::Component => outer.component = value.unwrap_or(0) % 4,
                Decoration::Index => outer.index = value.unwrap_or(0),
                Decoration::Flat => outer.flat = true,
                Decoration::NoPerspective => outer.linear = true,
                Decoration::Centroid => outer.centroid = true,
                Decoration::Sample => outer.sample = true,
                _ => {}
            }
        }
        outer
    }

    /// Returns the location after the last that it takes.
    fn add_slots(
        &self,
        layout: &Layout,
        decorations: Decorations,
        slots: &mut Vec<Slot>,
    ) -> Result<Option<u32>> {
        let from = |location: Option<u32>| Decorations {
            location,
            ..decorations
        };
        match (&layout.shape, decorations.built_in) {
            _ if layout.leaves == 0 => return Ok(decorations.location),
            (Shape::Struct { members, .. }, None) => {
                return members.iter().zip(0..).try_fold(
                    decorations.location,
                    |next, (member, n)| {
                        self.add_slots(
                            &member.layout,
                            self.decorated(layout.ty.id(), Some(n), from(next)),
                            slots,
                        )
                    },
                );
            }
            (
                Shape::Sequence {
                    kind: Sequence::Matrix | Sequence::Array,
                    element,
                    count,
                    ..
                },
                None,
            ) => {
                return (0..count.unwrap_or(0)).try_fold(decorations.location, |next, _| {
                    self.add_slots(element, from(next), slots)
                });
            }
            _ => {}
        }
        let mut word = if decorations.built_in.is_some() {
            0
        } else {
            decorations.component
        };
        let mut is_numbers = true;
        layout.each_leaf(0, &mut |_, leaf| match leaf.shape {
            Shape::Scalar(ty) => {
                slots.push(Slot {
                    ty,
                    decorations,
                    word,
                });
                word += if ty.width == Width::W64 && decorations.built_in.is_none() {
                    2
                } else {
                    1
                };
            }
            _ => is_numbers = false,
        });
        match (decorations.built_in, decorations.location) {
            _ if !is_numbers => Err(self.unsupported("a pointer in an input or an output")),
            (Some(_), _) => Ok(None),
            (None, Some(location @ ..limits::LOCATIONS)) => Ok(Some(location + word.div_ceil(4))),
            (None, Some(location)) => Err(self.over_limit(format!(
                "the location {location} is not below the limit of {}",
                limits::LOCATIONS
            ))),
            (None, None) => Err(self.current().error(
                "no-location",
                "an input or an output has no Location decoration",
            )),
        }
    }
}
