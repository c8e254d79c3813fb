//! From the reflection that the engines use, which changes with them, to the one that is promised.

use std::collections::HashMap;
use std::sync::Arc;

use spirula_ir as ir;
use spirula_ir::reflect::{self, Count, Resource, ResourceKind};

use super::{
    Descriptor, DescriptorKind, EntryPoint, Image, Layout, Member, Reflection, Scalar, Shape, Slot,
    SpecConstant, Variable,
};
use crate::spirv::StorageClass;

pub(crate) fn describe(inner: reflect::Reflection) -> Reflection {
    let mut reflection = Reflection {
        entry_points: inner.stages.into_iter().map(entry_point).collect(),
        spec_constants: inner
            .spec_constants
            .into_iter()
            .map(spec_constant)
            .collect(),
        warnings: inner.warnings,
        ..Reflection::default()
    };
    let mut layouts = Layouts::default();
    for resource in &inner.resources {
        let layout = resource
            .layout
            .as_ref()
            .map(|layout| layouts.convert(layout));
        if resource.kind == ResourceKind::PushConstants {
            reflection
                .push_constants
                .push(push_constants(resource, layout));
        } else {
            reflection.descriptors.push(descriptor(resource, layout));
        }
    }
    for variable in &inner.variables {
        let list = match variable.class {
            StorageClass::Input => &mut reflection.inputs,
            StorageClass::Output => &mut reflection.outputs,
            _ => &mut reflection.workgroup,
        };
        list.push(Variable {
            id: variable.id,
            name: variable.name.clone(),
            layout: variable
                .layout
                .as_ref()
                .map(|layout| layouts.convert(layout)),
            slot: variable.slot,
            members: variable.members.clone(),
        });
    }
    for (pointer, pointee) in &inner.pointees {
        reflection
            .pointees
            .push((*pointer, layouts.convert(pointee)));
    }
    reflection
}

fn entry_point(stage: reflect::Stage) -> EntryPoint {
    EntryPoint {
        name: stage.entry.name,
        stage: stage.entry.model,
        workgroup_size: stage.workgroup_size,
        workgroup_size_ids: stage.workgroup_size_ids,
        workgroup_memory: stage.workgroup_memory,
        modes: stage.entry.modes,
        uses: stage.uses,
    }
}

fn spec_constant(constant: reflect::SpecConstant) -> SpecConstant {
    SpecConstant {
        spec_id: constant.spec_id,
        name: constant.name,
        scalar: scalar(constant.ty),
        default: constant.default,
    }
}

fn push_constants(resource: &Resource, layout: Option<Arc<Layout>>) -> Variable {
    Variable {
        id: resource.variable,
        name: resource.name.clone(),
        layout,
        slot: Slot::default(),
        members: Vec::new(),
    }
}

fn descriptor(resource: &Resource, layout: Option<Arc<Layout>>) -> Descriptor {
    Descriptor {
        id: resource.variable,
        name: resource.name.clone(),
        set: resource.set,
        binding: resource.binding,
        kind: descriptor_kind(resource),
        count: match resource.count {
            Count::Single => Some(1),
            Count::Fixed(count) => Some(count),
            Count::Runtime => None,
        },
        readable: resource.readable,
        writable: resource.writable,
        layout,
        image: resource.image.map(image),
    }
}

/// The kind with the name that `spirula reflect` shows, so that the two cannot disagree.
fn descriptor_kind(resource: &Resource) -> Option<DescriptorKind> {
    Some(match resource.kind_name() {
        "sampler" => DescriptorKind::Sampler,
        "combined image sampler" => DescriptorKind::CombinedImageSampler,
        "sampled image" => DescriptorKind::SampledImage,
        "storage image" => DescriptorKind::StorageImage,
        "uniform texel buffer" => DescriptorKind::UniformTexelBuffer,
        "storage texel buffer" => DescriptorKind::StorageTexelBuffer,
        "uniform buffer" => DescriptorKind::UniformBuffer,
        "storage buffer" => DescriptorKind::StorageBuffer,
        "input attachment" => DescriptorKind::InputAttachment,
        "acceleration structure" => DescriptorKind::AccelerationStructure,
        "tensor" => DescriptorKind::Tensor,
        _ => return None,
    })
}

fn image(inner: reflect::Image) -> Image {
    Image {
        dim: inner.dim,
        arrayed: inner.arrayed,
        multisampled: inner.multisampled,
        format: inner.format,
        scalar: inner.scalar.map(scalar),
    }
}

fn scalar(inner: ir::Scalar) -> Scalar {
    use ir::ScalarKind::{Bool, Float, Signed, Unsigned};

    match (inner.kind, inner.width.bits()) {
        (Bool, _) => Scalar::Bool,
        (Unsigned, 8) => Scalar::U8,
        (Unsigned, 16) => Scalar::U16,
        (Unsigned, 32) => Scalar::U32,
        (Unsigned, _) => Scalar::U64,
        (Signed, 8) => Scalar::I8,
        (Signed, 16) => Scalar::I16,
        (Signed, 32) => Scalar::I32,
        (Signed, _) => Scalar::I64,
        (Float, ..=16) => Scalar::F16,
        (Float, 32) => Scalar::F32,
        (Float, _) => Scalar::F64,
    }
}

/// The layouts that have been converted, by the address of the original. A layout that is shared
/// stays so, since a tree of its copies could be exponentially large.
#[derive(Default)]
struct Layouts {
    converted: HashMap<*const ir::Layout, Arc<Layout>>,
}

impl Layouts {
    /// It recurses no deeper than types may nest.
    fn convert(&mut self, inner: &Arc<ir::Layout>) -> Arc<Layout> {
        if let Some(known) = self.converted.get(&Arc::as_ptr(inner)) {
            return known.clone();
        }
        let layout = Arc::new(Layout {
            id: inner.ty,
            name: inner.to_string(),
            size: inner.size,
            shape: self.matrix(inner).unwrap_or_else(|| self.shape(inner)),
        });
        self.converted.insert(Arc::as_ptr(inner), layout.clone());
        layout
    }

    /// To the engines a matrix is a sequence of columns. Here it has a shape of its own.
    fn matrix(&mut self, inner: &ir::Layout) -> Option<Shape> {
        let (stride, row_major) = inner.matrix_stride()?;
        let (column, columns) = fixed_sequence(inner)?;
        let (component, rows) = fixed_sequence(column)?;
        Some(Shape::Matrix {
            component: self.convert(component),
            columns,
            rows,
            stride,
            row_major,
        })
    }

    fn shape(&mut self, inner: &ir::Layout) -> Shape {
        match &inner.shape {
            &ir::Shape::Scalar(ty) => Shape::Scalar(scalar(ty)),
            &ir::Shape::Pointer(class) => Shape::Pointer(class),
            ir::Shape::Sequence {
                kind: ir::Sequence::Vector,
                element,
                count: Some(count),
                ..
            } => Shape::Vector {
                component: self.convert(element),
                count: *count,
            },
            ir::Shape::Sequence {
                element,
                count,
                stride,
                ..
            } => Shape::Array {
                element: self.convert(element),
                count: *count,
                stride: *stride,
            },
            ir::Shape::Struct { members, .. } => {
                let members = members.iter().map(|member| Member {
                    name: member.name.clone(),
                    offset: member.offset,
                    layout: self.convert(&member.layout),
                });
                Shape::Struct(members.collect())
            }
        }
    }
}

/// The element and the length of a sequence whose length is known.
fn fixed_sequence(layout: &ir::Layout) -> Option<(&Arc<ir::Layout>, u32)> {
    match &layout.shape {
        ir::Shape::Sequence { element, count, .. } => Some((element, (*count)?)),
        _ => None,
    }
}
