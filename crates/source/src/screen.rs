//! The vertex shader that lets a fragment shader run by itself, over a whole picture.
//!
//! It makes one triangle that is twice as wide and as high as the picture, so that the picture lies
//! inside it. In GLSL it would be:
//!
//! ```glsl
//! vec2 uv = vec2(gl_VertexIndex & 2, (gl_VertexIndex * 2) & 2);
//! gl_Position = vec4(uv * 2 - 1, 0, 1);
//! ```
//!
//! The corners are at (0, 0), (0, 2) and (2, 0) in that order, which makes it face the front.

use spirula_binary::{Id, Result, TypeId};
use spirula_build::{Builder, Vector};
use spirula_data::ScalarKind;
use spirula_ir::Module;
use spirula_spec::{BuiltIn, Capability, Decoration, ExecutionModel, StorageClass, TargetEnv};

use crate::Port;

/// A vertex shader whose three vertices cover the picture, and whose outputs are `inputs`.
///
/// Each float input gets as much of (u, v, 0, 1) as it holds, where (u, v) is (0, 0) at the upper
/// left corner and (1, 1) at the lower right. Each integer input gets zeros.
pub fn screen_vertex_shader(inputs: &[Port]) -> Result<Module> {
    let builder = Builder::new(TargetEnv::default())?;
    let float = builder.ty::<f32>()?;
    let vec4 = builder.ty::<Vector<f32, 4>>()?;
    let vertex_index = builder.built_in(BuiltIn::VertexIndex, builder.ty::<u32>()?)?;
    let position = builder.global(StorageClass::Output, vec4)?;
    builder.decorate(position, (Decoration::BuiltIn, BuiltIn::Position))?;

    builder.define_entry_point(ExecutionModel::Vertex, "main", || {
        let index = builder.load(vertex_index)?;
        let doubled_index = builder.add(index, index)?;
        let u = builder.convert(float, builder.and(index, 2_u32)?)?;
        let v = builder.convert(float, builder.and(doubled_index, 2_u32)?)?;
        let zero = builder.literal(0.0_f32)?;
        let one = builder.literal(1.0_f32)?;

        let x = builder.sub(builder.add(u, u)?, one)?;
        let y = builder.sub(builder.add(v, v)?, one)?;
        let corner = builder.composite_construct(vec4, [x, y, zero, one])?;
        builder.store(position, corner)?;
        inputs
            .iter()
            .try_for_each(|port| feed(&builder, port, [u, v, zero, one]))
    })?;
    Module::from_words(&builder.finish()?)
}

/// Declares the output that matches `port`, and stores the first of `coordinates` or zeros in it.
fn feed(builder: &Builder, port: &Port, coordinates: [Id; 4]) -> Result<()> {
    let component_type = component_type(builder, port)?;
    let ty = match port.length {
        1 => component_type,
        length => builder.type_vector(component_type, length)?,
    };
    let output = builder.output(port.location, ty)?;
    builder.decorate(output, (Decoration::Component, port.component))?;
    if port.scalar.kind() != ScalarKind::Float {
        return builder.store(output, builder.constant_null(ty)?);
    }

    let components: Vec<Id> = coordinates[..port.length as usize]
        .iter()
        .map(|&coordinate| builder.convert(component_type, coordinate))
        .collect::<Result<_>>()?;
    let value = match components[..] {
        [only] => only,
        _ => builder.composite_construct(ty, components)?,
    };
    builder.store(output, value)
}

fn component_type(builder: &Builder, port: &Port) -> Result<TypeId> {
    let bits = port.scalar.bits();
    // The builder might otherwise settle for a capability that only lets 16-bit values be stored.
    if bits == 16 {
        builder.capability(Capability::Float16)?;
        builder.capability(Capability::Int16)?;
    }
    match port.scalar.kind() {
        ScalarKind::Float => builder.type_float(bits),
        kind => builder.type_int(bits, u32::from(kind == ScalarKind::Signed)),
    }
}

#[cfg(test)]
mod tests {
    use spirula_data::Scalar;
    use spirula_ir::reflect::Reflection;

    use super::*;

    /// The builder validates, so this also shows that no type of input is refused.
    #[test]
    fn it_has_an_output_for_an_input_of_any_type() {
        let types = "u8 u16 u32 u64 i8 i16 i32 i64 f16 f32 f64".split(' ');
        for scalar in types.map(|name| Scalar::named(name).unwrap()) {
            let inputs = [1, 2, 3, 4].map(|length| Port {
                name: None,
                variable: Id::new(1).unwrap(),
                location: 2 * length,
                component: if length == 1 { 2 } else { 0 },
                scalar,
                length,
            });
            let module = screen_vertex_shader(&inputs).unwrap();

            let reflection = Reflection::new(&module, &Default::default());
            let entry = &reflection.stages[0].entry;
            let outputs = crate::ports(&reflection, entry, StorageClass::Output);
            let shape = |port: &Port| (port.location, port.component, port.scalar, port.length);
            let outputs: Vec<_> = outputs.iter().map(shape).collect();
            assert_eq!(outputs, inputs.each_ref().map(shape));
        }
    }
}
