//! Where each scalar of an input or an output lies among the locations, and how it is interpolated.

use spirula_binary::{Id, Result};
use spirula_ir::scalar::Width;
use spirula_ir::{Layout, Scalar, Sequence, Shape};
use spirula_lanes::{Varying, limits};
use spirula_spec::{BuiltIn, Decoration};

use crate::Lowering;

const WORDS_IN_LOCATION: u32 = 4;

/// What the decorations on the way from a variable to one of its scalars say.
#[derive(Clone, Copy, Default)]
pub(super) struct Decorations {
    pub built_in: Option<BuiltIn>,
    /// The location at which the scalar's vector starts.
    pub location: Option<u32>,
    component: u32,
    /// 1 for the second source of blending.
    pub index: u32,
    pub flat: bool,
    pub no_perspective: bool,
    pub centroid: bool,
    pub sample: bool,
}

/// One scalar of an input or an output.
#[derive(Clone, Copy)]
pub(super) struct InterfaceScalar {
    pub ty: Scalar,
    pub decorations: Decorations,
    /// Its first word from the start of its location; or its index among a built-in's scalars.
    pub word: u32,
}

impl InterfaceScalar {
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
            None => {
                let start = self.decorations.location? * WORDS_IN_LOCATION;
                Some(Varying::Located(start + self.word + word))
            }
            Some(BuiltIn::ClipDistance) => Some(Varying::Clip(self.word)),
            Some(BuiltIn::CullDistance) => Some(Varying::Cull(self.word)),
            Some(_) => None,
        }
    }
}

impl Lowering<'_> {
    /// A variable's scalars, in the order of its leaves.
    pub(super) fn interface_scalars(
        &mut self,
        variable: Id,
        layout: &Layout,
    ) -> Result<Vec<InterfaceScalar>> {
        // This refuses a type that has too many scalars to list.
        self.value_layout(layout.ty)?;
        let decorations = self.decorated(variable, None, Decorations::default());
        let mut scalars = Vec::new();
        self.add_scalars(layout, decorations, &mut scalars)?;
        Ok(scalars)
    }

    /// Adds the decorations of an id, or of a member of it, to those that it inherits.
    fn decorated(&self, id: Id, member: Option<u32>, inherited: Decorations) -> Decorations {
        let mut all = inherited;
        for own in self
            .module
            .decorations(id)
            .filter(|own| own.member == member)
        {
            let value = own.parameters.first().copied();
            match own.decoration {
                Decoration::BuiltIn => all.built_in = value.map(BuiltIn),
                Decoration::Location => all.location = value,
                Decoration::Component => all.component = value.unwrap_or(0) % WORDS_IN_LOCATION,
                Decoration::Index => all.index = value.unwrap_or(0),
                Decoration::Flat => all.flat = true,
                Decoration::NoPerspective => all.no_perspective = true,
                Decoration::Centroid => all.centroid = true,
                Decoration::Sample => all.sample = true,
                _ => {}
            }
        }
        all
    }

    /// Lists the scalars of a part of a variable, and returns the location that follows the part.
    fn add_scalars(
        &self,
        layout: &Layout,
        decorations: Decorations,
        scalars: &mut Vec<InterfaceScalar>,
    ) -> Result<Option<u32>> {
        let mut next = decorations;
        match &layout.shape {
            _ if layout.leaves == 0 => {}
            _ if decorations.built_in.is_some() => {
                return self.add_vector(layout, decorations, scalars);
            }
            Shape::Struct { members, .. } => {
                for (member, index) in members.iter().zip(0..) {
                    let own = self.decorated(layout.ty.id(), Some(index), next);
                    next.location = self.add_scalars(&member.layout, own, scalars)?;
                }
            }
            Shape::Sequence {
                kind: Sequence::Matrix | Sequence::Array,
                element,
                count,
                ..
            } => {
                for _ in 0..count.unwrap_or(0) {
                    next.location = self.add_scalars(element, next, scalars)?;
                }
            }
            _ => return self.add_vector(layout, decorations, scalars),
        }
        Ok(next.location)
    }

    /// The same for a scalar, a vector or a whole built-in, whose scalars follow one another.
    fn add_vector(
        &self,
        layout: &Layout,
        decorations: Decorations,
        scalars: &mut Vec<InterfaceScalar>,
    ) -> Result<Option<u32>> {
        let is_built_in = decorations.built_in.is_some();
        let mut word = if is_built_in {
            0
        } else {
            decorations.component
        };
        let mut has_pointer = false;
        layout.each_leaf(0, &mut |_, leaf| match leaf.shape {
            Shape::Scalar(ty) => {
                let scalar = InterfaceScalar {
                    ty,
                    decorations,
                    word,
                };
                word += if is_built_in { 1 } else { scalar.words() };
                scalars.push(scalar);
            }
            _ => has_pointer = true,
        });
        if has_pointer {
            return Err(self.unsupported("a pointer in an input or an output"));
        }
        if is_built_in {
            return Ok(None);
        }
        let limit = limits::LOCATIONS;
        match decorations.location {
            Some(location) if location < limit => {
                Ok(Some(location + word.div_ceil(WORDS_IN_LOCATION)))
            }
            Some(location) => Err(self.over_limit(format!(
                "the location {location} is not below the limit of {limit}"
            ))),
            None => {
                let message = "an input or an output has no Location decoration";
                Err(self.current().error("no-location", message))
            }
        }
    }
}
