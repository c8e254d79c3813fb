//! A reflection as JSON. Every object of one kind has the same keys, with `null` for what does not apply.

use serde_json::{Value, json};
use spirula_ir::reflect::{
    Count, Reflection, Resource, ResourceKind, Slot, SpecConstant, Stage, Variable,
};
use spirula_ir::{Layout, Module, Sequence, Shape};
use spirula_spec::StorageClass;

use super::{access, default_value, host_layouts, structs, users};

pub fn whole(module: &Module, all: &Reflection) -> Value {
    let resources = |push: bool| {
        let chosen = all
            .resources
            .iter()
            .filter(|it| (it.kind == ResourceKind::PushConstants) == push);
        Value::from_iter(chosen.map(|it| resource(all, it)))
    };
    let variables = |class| {
        Value::from_iter(
            all.variables
                .iter()
                .filter(|it| it.class == class)
                .map(|it| variable(all, it)),
        )
    };
    let layouts =
        host_layouts(all).chain(all.variables.iter().filter_map(|it| it.layout.as_deref()));
    let pointees = all
        .pointees
        .iter()
        .map(|(pointer, layout)| json!({"pointer": pointer.id().get(), "type": ty(layout)}));
    json!({
        "version": module.version().to_string(),
        "capabilities": Value::from_iter(module.capabilities().map(|capability| capability.to_string())),
        "entry_points": Value::from_iter(all.stages.iter().map(stage)),
        "descriptors": resources(false),
        "push_constants": resources(true),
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
    json!({"spec_id": constant.spec_id, "name": constant.name, "type": constant.ty.to_string(), "default": default})
}

fn slot(name: &Option<String>, slot: Slot) -> Value {
    let built_in = slot.built_in.map(|built_in| built_in.to_string());
    json!({"name": name, "location": slot.location, "component": slot.component, "built_in": built_in})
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
    let mut object = json!({"id": layout.ty.id().get(), "kind": kind, "name": layout.to_string(), "size": layout.size});
    if let Some((stride, row_major)) = layout.matrix_stride() {
        (object["stride"], object["row_major"]) = (stride.into(), row_major.into());
    } else if let Shape::Sequence {
        kind: Sequence::Array,
        element,
        count,
        stride,
    } = &layout.shape
    {
        (object["count"], object["stride"], object["element"]) =
            ((*count).into(), (*stride).into(), ty(element));
    }
    object
}

fn structure(layout: &Layout) -> Option<Value> {
    let Shape::Struct { name, members } = &layout.shape else {
        return None;
    };
    let members = members
        .iter()
        .map(|it| json!({"name": it.name, "offset": it.offset, "type": ty(&it.layout)}));
    Some(
        json!({"id": layout.ty.id().get(), "name": name, "size": layout.size, "members": Value::from_iter(members)}),
    )
}
