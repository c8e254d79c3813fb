//! The vertex shader that lets a fragment shader run by itself, over a whole picture.

use std::fmt::Write;

use spirula_binary::{Binary, Id, Result};
use spirula_ir::reflect::{EntryPoint, Reflection};
use spirula_ir::{Layout, Module, Sequence, Shape};
use spirula_spec::StorageClass;

use spirula_data::{Scalar, ScalarKind};

/// More than any device has.
const MAX_LOCATIONS: u32 = 128;

/// A scalar or a vector that passes from one stage to the next.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Port {
    /// The name of its variable, if it is that variable's first.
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
    let mut ports = Vec::new();
    for variable in reflection
        .variables
        .iter()
        .filter(|it| it.class == class && entry.interface.contains(&it.id))
    {
        let first = ports.len();
        let Some(layout) = &variable.layout else {
            continue;
        };
        match (&layout.shape, variable.slot.location) {
            (Shape::Struct { members, .. }, _) if members.len() == variable.members.len() => {
                let mut next = variable.slot.location;
                for (member, (_, slot)) in members.iter().zip(&variable.members) {
                    let component = slot.component.unwrap_or(0);
                    next = slot.location.or(next).map(|location| {
                        split(variable.id, &member.layout, location, component, &mut ports)
                    });
                }
            }
            (_, Some(location)) => {
                _ = split(
                    variable.id,
                    layout,
                    location,
                    variable.slot.component.unwrap_or(0),
                    &mut ports,
                )
            }
            _ => {}
        }
        ports
            .get_mut(first)
            .into_iter()
            .for_each(|port| port.name.clone_from(&variable.name));
    }
    ports.sort_by_key(|port| (port.location, port.component));
    ports
}

/// Adds the ports of a type, and returns the location after them.
fn split(
    variable: Id,
    layout: &Layout,
    location: u32,
    component: u32,
    ports: &mut Vec<Port>,
) -> u32 {
    let (leaf, length) = match &layout.shape {
        _ if location >= MAX_LOCATIONS => return location,
        Shape::Sequence {
            kind: Sequence::Vector,
            element,
            count,
            ..
        } => (&element.shape, count.unwrap_or(1)),
        Shape::Sequence { element, count, .. } => {
            return (0..count.unwrap_or(0).min(MAX_LOCATIONS)).fold(location, |at, _| {
                split(variable, element, at, component, ports)
            });
        }
        Shape::Struct { members, .. } => {
            return members
                .iter()
                .fold(location, |at, it| split(variable, &it.layout, at, 0, ports));
        }
        leaf => (leaf, 1),
    };
    let scalar = if let &Shape::Scalar(scalar) = leaf {
        scalar.into()
    } else {
        Scalar::U64
    };
    ports.push(Port {
        name: None,
        variable,
        location,
        component,
        scalar,
        length: length.min(4),
    });
    location + (scalar.bits() * length).div_ceil(128)
}

const TYPES: &str = "%void = OpTypeVoid
%signature = OpTypeFunction %void
%u32 = OpTypeInt 32 0
%f32 = OpTypeFloat 32
%f32x4 = OpTypeVector %f32 4
%to_index = OpTypePointer Input %u32
%to_position = OpTypePointer Output %f32x4
%index = OpVariable %to_index Input
%position = OpVariable %to_position Output
%bit = OpConstant %u32 2
%c2 = OpConstant %f32 0
%c3 = OpConstant %f32 1
";

/// `%c0` and `%c1` are (0, 0), (0, 2) and (2, 0) in turn, so that the triangle faces the front.
const CODE: &str = "%main = OpFunction %void None %signature
%start = OpLabel
%i = OpLoad %u32 %index
%twice = OpIAdd %u32 %i %i
%column = OpBitwiseAnd %u32 %i %bit
%row = OpBitwiseAnd %u32 %twice %bit
%c0 = OpConvertUToF %f32 %column
%c1 = OpConvertUToF %f32 %row
%width = OpFAdd %f32 %c0 %c0
%height = OpFAdd %f32 %c1 %c1
%x = OpFSub %f32 %width %c3
%y = OpFSub %f32 %height %c3
%corner = OpCompositeConstruct %f32x4 %x %y %c2 %c3
OpStore %position %corner
";

/// A vertex shader whose three vertices cover the picture. It gives each float of `inputs` as much of (u, v, 0, 1) as
/// that holds, with (0, 0) at the upper left corner and (1, 1) at the lower right, and each integer zeros.
pub fn screen_vertex_shader(inputs: &[Port]) -> Result<Module> {
    let mut interface = String::new();
    let mut decorations = String::new();
    let mut types = String::from(TYPES);
    let mut code = String::from(CODE);
    for (
        n,
        &Port {
            location,
            component,
            scalar,
            length,
            ..
        },
    ) in inputs.iter().enumerate()
    {
        let ty = if length == 1 {
            format!("%{scalar}")
        } else {
            format!("%{scalar}x{length}")
        };
        let own = match scalar.kind() {
            ScalarKind::Float => format!("%{scalar} = OpTypeFloat {}\n", scalar.bits()),
            kind => format!(
                "%{scalar} = OpTypeInt {} {}\n",
                scalar.bits(),
                u8::from(kind == ScalarKind::Signed)
            ),
        };
        for line in [own]
            .into_iter()
            .chain((length > 1).then(|| format!("{ty} = OpTypeVector %{scalar} {length}\n")))
        {
            types += if types.contains(&line) { "" } else { &line };
        }
        _ = write!(interface, " %out{n}");
        _ = writeln!(
            decorations,
            "OpDecorate %out{n} Location {location}\nOpDecorate %out{n} Component {component}"
        );
        _ = writeln!(
            types,
            "%to{n} = OpTypePointer Output {ty}\n%out{n} = OpVariable %to{n} Output"
        );
        if scalar.kind() == ScalarKind::Float {
            let convert = if scalar == Scalar::F32 {
                "OpCopyObject"
            } else {
                "OpFConvert"
            };
            (0..length).for_each(|c| _ = writeln!(code, "%v{n}c{c} = {convert} %{scalar} %c{c}"));
            let gather = if length == 1 {
                "OpCopyObject"
            } else {
                "OpCompositeConstruct"
            };
            _ = writeln!(
                code,
                "%v{n} = {gather} {ty}{}",
                String::from_iter((0..length).map(|c| format!(" %v{n}c{c}")))
            );
        } else {
            _ = writeln!(types, "%v{n} = OpConstantNull {ty}");
        }
        _ = writeln!(code, "OpStore %out{n} %v{n}");
    }
    let capabilities = ["Shader", "Float16", "Float64", "Int8", "Int16", "Int64"]
        .map(|it| format!("OpCapability {it}\n"));
    let text = format!(
        "{}OpMemoryModel Logical GLSL450\nOpEntryPoint Vertex %main \"main\" %index %position{interface}\n\
         OpDecorate %index BuiltIn VertexIndex\nOpDecorate %position BuiltIn Position\n\
         {decorations}{types}{code}OpReturn\nOpFunctionEnd\n",
        capabilities.concat()
    );
    Module::read(&Binary::from_words(
        spirula_text::assemble_mapped(&text, &Default::default())?.0,
    )?)
}
