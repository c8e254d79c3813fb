//! A reflection as JSON. Every object of one kind has the same keys, with `null` for what does not
//! apply.

use serde_json::{Value, json};
use spirula_ir::reflect::{
    Count, Reflection, Resource, ResourceKind, Slot, SpecConstant, Stage, Variable,
};
use spirula_ir::{Layout, Module, Sequence, Shape};
use spirula_spec::StorageClass;

use super::{access, default_value, host_layouts, structs, users};

pub fn render(module: &Module, all: &Reflection) -> Value {
    let (push_constants, descriptors): (Vec<_>, Vec<_>) = all
        .resources
        .iter()
        .partition(|resource| resource.kind == ResourceKind::PushConstants);
    let resources = |chosen: Vec<&Resource>| -> Value {
        chosen.into_iter().map(|each| resource(all, each)).collect()
    };
    let variables = |class: StorageClass| -> Value {
        let chosen = all
            .variables
            .iter()
            .filter(|variable| variable.class == class);
        chosen.map(|each| variable(all, each)).collect()
    };
    let variable_layouts = all
        .variables
        .iter()
        .filter_map(|variable| variable.layout.as_deref());
    let layouts = host_layouts(all).chain(variable_layouts);
    let pointees = all
        .pointees
        .iter()
        .map(|(pointer, layout)| json!({"pointer": pointer.id().get(), "type": ty(layout)}));
    json!({
        "version": module.version().to_string(),
        "capabilities": Value::from_iter(module.capabilities().map(|capability| capability.to_string())),
        "entry_points": Value::from_iter(all.stages.iter().map(stage)),
        "descriptors": resources(descriptors),
        "push_constants": resources(push_constants),
        "spec_constants": Value::from_iter(all.spec_constants.iter().map(spec_constant)),
        "inputs": variables(StorageClass::Input),
        "outputs": variables(StorageClass::Output),
        "workgroup": variables(StorageClass::Workgroup),
        "pointees": Value::from_iter(pointees),
        "structs": Value::from_iter(structs(layouts).into_iter().filter_map(structure)),
    })
}

fn stage(stage: &Stage) -> Value {
    json!({
        "name": stage.entry.name,
        "stage": stage.entry.model.to_string(),
        "workgroup_size": stage.workgroup_size,
        "workgroup_size_ids": stage.workgroup_size_ids,
        "workgroup_memory": stage.workgroup_memory,
        "modes": Value::from_iter(stage.entry.modes.iter().map(|(mode, _)| mode.to_string())),
        "uses": Value::from_iter(stage.uses.iter().map(|id| id.get())),
    })
}

fn resource(all: &Reflection, resource: &Resource) -> Value {
    let image = resource.image.map(|image| {
        json!({
            "dim": image.dim.to_string(),
            "arrayed": image.arrayed,
            "multisampled": image.multisampled,
            "format": image.format.to_string(),
            "scalar": image.scalar.map(|scalar| scalar.to_string()),
        })
    });
    json!({
        "id": resource.variable.get(),
        "name": resource.name,
        "set": (resource.kind != ResourceKind::PushConstants).then_some(resource.set),
        "binding": resource.binding,
        "kind": resource.kind_name(),
        "count": match resource.count {
            Count::Single => Some(1),
            Count::Fixed(count) => Some(count),
            Count::Runtime => None,
        },
        "access": access(resource),
        "type": resource.layout.as_deref().map(ty),
        "image": image,
        "used_by": users(all, resource.variable),
    })
}

fn spec_constant(constant: &SpecConstant) -> Value {
    let text = default_value(constant);
    // JSON has no number for an infinity or a NaN.
    let default = text.parse().unwrap_or(Value::String(text));
    json!({
        "spec_id": constant.spec_id,
        "name": constant.name,
        "type": constant.ty.to_string(),
        "default": default,
    })
}

fn slot(name: &Option<String>, slot: Slot) -> Value {
    let built_in = slot.built_in.map(|built_in| built_in.to_string());
    json!({
        "name": name,
        "location": slot.location,
        "component": slot.component,
        "built_in": built_in,
    })
}

fn variable(all: &Reflection, variable: &Variable) -> Value {
    let mut object = slot(&variable.name, variable.slot);
    object["id"] = variable.id.get().into();
    object["type"] = variable.layout.as_deref().map(ty).into();
    object["members"] = variable
        .members
        .iter()
        .map(|(name, member)| slot(name, *member))
        .collect();
    object["used_by"] = users(all, variable.id).into();
    object
}

fn ty(layout: &Layout) -> Value {
    let kind = match layout.shape {
        Shape::Scalar(_) => "scalar",
        Shape::Pointer(_) => "pointer",
        Shape::Sequence {
            kind: Sequence::Vector,
            ..
        } => "vector",
        Shape::Sequence {
            kind: Sequence::Matrix,
            ..
        } => "matrix",
        Shape::Sequence {
            kind: Sequence::Array,
            ..
        } => "array",
        Shape::Struct { .. } => "struct",
    };
    let mut object = json!({
        "id": layout.ty.id().get(),
        "kind": kind,
        "name": layout.to_string(),
        "size": layout.size,
    });
    if let Some((stride, row_major)) = layout.matrix_stride() {
        object["stride"] = stride.into();
        object["row_major"] = row_major.into();
    } else if let Shape::Sequence {
        kind: Sequence::Array,
        element,
        count,
        stride,
    } = &layout.shape
    {
        object["count"] = (*count).into();
        object["stride"] = (*stride).into();
        object["element"] = ty(element);
    }
    object
}

fn structure(layout: &Layout) -> Option<Value> {
    let Shape::Struct { name, members } = &layout.shape else {
        return None;
    };
    let members: Value = members
        .iter()
        .map(|member| json!({"name": member.name, "offset": member.offset, "type": ty(&member.layout)}))
        .collect();
    Some(json!({"id": layout.ty.id().get(), "name": name, "size": layout.size, "members": members}))
}
