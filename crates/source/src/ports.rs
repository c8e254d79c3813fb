//! The inputs and outputs of a stage, as the scalars and vectors that lie at each location.

use spirula_binary::Id;
use spirula_data::Scalar;
use spirula_ir::reflect::{EntryPoint, Reflection, Variable};
use spirula_ir::{Layout, Sequence, Shape};
use spirula_spec::StorageClass;

/// More than any device has. It bounds the work for a huge array.
const MAX_LOCATIONS: u32 = 128;
/// A location holds four 32-bit components.
const BITS_PER_LOCATION: u32 = 128;

/// A scalar or a vector that passes from one stage to the next.
#[derive(Clone, Debug)]
pub struct Port {
    /// The name of its variable, if it is that variable's first port.
    pub name: Option<String>,
    /// Its variable. A matrix, an array and a block have several ports.
    pub variable: Id,
    /// Its `Location`.
    pub location: u32,
    /// Its first `Component`.
    pub component: u32,
    /// The type of its components.
    pub scalar: Scalar,
    /// How many it has.
    pub length: u32,
}

/// An entry point's inputs or outputs that are not built in, by location.
pub fn ports(reflection: &Reflection, entry: &EntryPoint, class: StorageClass) -> Vec<Port> {
    let mut ports: Vec<Port> = reflection
        .variables
        .iter()
        .filter(|variable| variable.class == class && entry.interface.contains(&variable.id))
        .flat_map(ports_of)
        .collect();
    ports.sort_by_key(|port| (port.location, port.component));
    ports
}

fn ports_of(variable: &Variable) -> Vec<Port> {
    let Some(layout) = &variable.layout else {
        return Vec::new();
    };
    let mut splitter = Splitter {
        variable: variable.id,
        ports: Vec::new(),
    };
    if let Shape::Struct { members, .. } = &layout.shape
        && members.len() == variable.members.len()
    {
        // A member of a block with no location of its own follows the one before it.
        let mut next_location = variable.slot.location;
        for (member, (_, slot)) in members.iter().zip(&variable.members) {
            if let Some(location) = slot.location.or(next_location) {
                let component = slot.component.unwrap_or(0);
                next_location = Some(splitter.split(&member.layout, location, component));
            }
        }
    } else if let Some(location) = variable.slot.location {
        splitter.split(layout, location, variable.slot.component.unwrap_or(0));
    }

    if let Some(first) = splitter.ports.first_mut() {
        first.name.clone_from(&variable.name);
    }
    splitter.ports
}

/// Collects the ports of one variable.
struct Splitter {
    variable: Id,
    ports: Vec<Port>,
}

impl Splitter {
    /// Adds the ports of a type that starts at `location`, and returns the location after them.
    fn split(&mut self, layout: &Layout, mut location: u32, component: u32) -> u32 {
        match &layout.shape {
            _ if location >= MAX_LOCATIONS => {}
            Shape::Sequence {
                kind: Sequence::Vector,
                element,
                count,
                ..
            } => location = self.add(element, count.unwrap_or(1), location, component),
            Shape::Sequence { element, count, .. } => {
                for _ in 0..count.unwrap_or(0).min(MAX_LOCATIONS) {
                    location = self.split(element, location, component);
                }
            }
            Shape::Struct { members, .. } => {
                for member in members {
                    location = self.split(&member.layout, location, 0);
                }
            }
            _ => location = self.add(layout, 1, location, component),
        }
        location
    }

    /// Adds one port of `length` scalars or pointers, and returns the location after it.
    fn add(&mut self, element: &Layout, length: u32, location: u32, component: u32) -> u32 {
        let scalar = match element.shape {
            Shape::Scalar(scalar) => scalar.into(),
            _ => Scalar::U64,
        };
        self.ports.push(Port {
            name: None,
            variable: self.variable,
            location,
            component,
            scalar,
            length: length.min(4),
        });
        location + (scalar.bits() * length).div_ceil(BITS_PER_LOCATION)
    }
}
