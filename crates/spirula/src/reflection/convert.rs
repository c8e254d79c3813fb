//! From the reflection that the engines use, which changes with them, to the one that is promised.

use std::collections::HashMap;
use std::sync::Arc;

use spirula_ir::reflect::{self, Count, Resource, ResourceKind};
use spirula_ir::{ScalarKind, Sequence};

use super::*;

pub(crate) fn describe(inner: reflect::Reflection) -> Reflection {
    let mut all = Reflection::default();
    let mut layouts = Layouts::default();
    for reflect::Stage {
        entry,
        workgroup_size,
        workgroup_size_ids,
        workgroup_memory,
        uses,
        ..
    } in inner.stages
    {
        let name = entry.name;
        let stage = entry.model;
        let modes = entry.modes;
        all.entry_points.push(EntryPoint {
            name,
            stage,
            workgroup_size,
            workgroup_size_ids,
            workgroup_memory,
            modes,
            uses,
        });
    }
    for resource in &inner.resources {
        let id = resource.variable;
        let name = resource.name.clone();
        let layout = resource.layout.as_ref().map(|layout| layouts.of(layout));
        match resource.kind {
            ResourceKind::PushConstants => {
                all.push_constants.push(Variable {
                    id,
                    name,
                    layout,
                    slot: Slot::default(),
                    members: Vec::new(),
                });
            }
            _ => all.descriptors.push(descriptor(resource, name, layout)),
        }
    }
    for variable in &inner.variables {
        let list = match variable.class {
            StorageClass::Input => &mut all.inputs,
            StorageClass::Output => &mut all.outputs,
            _ => &mut all.workgroup,
        };
        let name = variable.name.clone();
        let members = variable.members.clone();
        let layout = variable.layout.as_ref().map(|layout| layouts.of(layout));
        list.push(Variable {
            id: variable.id,
            name,
            layout,
            slot: variable.slot,
            members,
        });
    }
    for (pointer, pointee) in &inner.pointees {
        all.pointees.push((*pointer, layouts.of(pointee)));
    }
    for reflect::SpecConstant {
        spec_id,
        name,
        ty,
        default,
        ..
    } in inner.spec_constants
    {
        all.spec_constants.push(SpecConstant {
            spec_id,
            name,
            scalar: scalar(ty),
            default,
        });
    }
    Reflection {
        warnings: inner.warnings,
        ..all
    }
}

fn descriptor(
    resource: &Resource,
    name: Option<String>,
    layout: Option<Arc<Layout>>,
) -> Descriptor {
    use DescriptorKind::*;
    const KINDS: &[(&str, DescriptorKind)] = &[
        ("sampler", Sampler),
        ("combined image sampler", CombinedImageSampler),
        ("sampled image", SampledImage),
        ("storage image", StorageImage),
        ("uniform texel buffer", UniformTexelBuffer),
        ("storage texel buffer", StorageTexelBuffer),
        ("uniform buffer", UniformBuffer),
        ("storage buffer", StorageBuffer),
        ("input attachment", InputAttachment),
        ("acceleration structure", AccelerationStructure),
        ("tensor", Tensor),
    ];
    let kind = KINDS
        .iter()
        .find(|row| row.0 == resource.kind_name())
        .map(|row| row.1);
    let count = match resource.count {
        Count::Single => Some(1),
        Count::Fixed(count) => Some(count),
        Count::Runtime => None,
    };
    let image = resource.image.map(
        |reflect::Image {
             dim,
             arrayed,
             multisampled,
             format,
             scalar: texel,
             ..
         }| Image {
            dim,
            arrayed,
            multisampled,
            format,
            scalar: texel.map(scalar),
        },
    );
    let Resource {
        variable: id,
        set,
        binding,
        readable,
        writable,
        ..
    } = *resource;
    Descriptor {
        id,
        name,
        set,
        binding,
        kind,
        count,
        readable,
        writable,
        layout,
        image,
    }
}

fn scalar(inner: spirula_ir::Scalar) -> Scalar {
    use Scalar::*;
    let by_bytes = match inner.kind {
        ScalarKind::Bool => return Bool,
        ScalarKind::Unsigned => [U8, U16, U32, U64],
        ScalarKind::Signed => [I8, I16, I32, I64],
        ScalarKind::Float => [F16, F16, F32, F64],
    };
    by_bytes[inner.width.bytes().ilog2() as usize]
}

/// A layout that is shared stays so, since a tree of its copies could be exponential.
#[derive(Default)]
struct Layouts(HashMap<*const spirula_ir::Layout, Arc<Layout>>);

impl Layouts {
    /// It recurses no deeper than types may nest.
    fn of(&mut self, inner: &Arc<spirula_ir::Layout>) -> Arc<Layout> {
        use spirula_ir::Shape as Inner;
        if let Some(known) = self.0.get(&Arc::as_ptr(inner)) {
            return known.clone();
        }
        let shape = match inner.shape {
            Inner::Scalar(inner) => Shape::Scalar(scalar(inner)),
            Inner::Pointer(class) => Shape::Pointer(class),
            Inner::Sequence {
                kind,
                ref element,
                count,
                stride,
            } => match (kind, count, &element.shape, inner.matrix_stride()) {
                (Sequence::Vector, Some(count), ..) => Shape::Vector {
                    component: self.of(element),
                    count,
                },
                (
                    _,
                    Some(columns),
                    &Inner::Sequence {
                        ref element,
                        count: Some(rows),
                        ..
                    },
                    Some((stride, row_major)),
                ) => Shape::Matrix {
                    component: self.of(element),
                    columns,
                    rows,
                    stride,
                    row_major,
                },
                _ => Shape::Array {
                    element: self.of(element),
                    count,
                    stride,
                },
            },
            Inner::Struct { ref members, .. } => {
                let member = |it: &spirula_ir::Member| Member {
                    name: it.name.clone(),
                    offset: it.offset,
                    layout: self.of(&it.layout),
                };
                Shape::Struct(members.iter().map(member).collect())
            }
        };
        let layout = Arc::new(Layout {
            id: inner.ty,
            name: inner.to_string(),
            size: inner.size,
            shape,
        });
        self.0.insert(Arc::as_ptr(inner), layout.clone());
        layout
    }
}
