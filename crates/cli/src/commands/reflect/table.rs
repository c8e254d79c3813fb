//! A reflection as tables for people. A table with no rows is left out, and so is a column with no entries.

use std::fmt::Display;

use spirula_binary::Id;
use spirula_ir::reflect::{Count, Image, Reflection, Resource, ResourceKind, Slot, Stage};
use spirula_ir::{Layout, Sequence, Shape};
use spirula_spec::{ImageFormat, StorageClass};

use super::{access, default_value, host_layouts, structs, users};

pub fn whole(all: &Reflection) -> String {
    let used_by = |id: Id| match users(all, id) {
        users if users.is_empty() => "(none)".to_owned(),
        _ if all.stages.len() == 1 => String::new(),
        users => users.join(", "),
    };
    let resources = all.resources.iter().map(|it| {
        let slot = optional(it.binding.map(|binding| format!("{}:{binding}", it.set)));
        let access = if it.kind == ResourceKind::PushConstants {
            ""
        } else {
            access(it)
        };
        [
            slot,
            resource_name(it),
            it.kind_name().into(),
            access.into(),
            resource_type(it),
            used_by(it.variable),
        ]
    });
    let constants = all.spec_constants.iter().map(|it| {
        [
            it.spec_id.to_string(),
            optional(it.name.as_ref()),
            it.ty.to_string(),
            default_value(it),
        ]
    });
    let mut tables = vec![
        table(
            "Entry points",
            ["name", "stage", "workgroup", "workgroup memory"],
            all.stages.iter().map(stage),
        ),
        table(
            "Resources",
            ["slot", "name", "kind", "access", "type", "used by"],
            resources,
        ),
        table(
            "Specialisation constants",
            ["id", "name", "type", "default"],
            constants,
        ),
    ];
    let classes = [
        ("Inputs", StorageClass::Input),
        ("Outputs", StorageClass::Output),
        ("Workgroup memory", StorageClass::Workgroup),
    ];
    for (title, class) in classes {
        let rows = all
            .variables
            .iter()
            .filter(|it| it.class == class)
            .flat_map(|it| {
                let bytes = optional(
                    it.layout
                        .as_ref()
                        .filter(|_| class == StorageClass::Workgroup)
                        .map(|it| it.size),
                );
                let own = [
                    slot(it.slot),
                    name(&it.name, it.id),
                    optional(it.layout.as_deref().map(ty)),
                    bytes,
                    used_by(it.id),
                ];
                let members = it.members.iter().map(|(name, member)| {
                    let name = optional(name.as_ref().map(|name| format!("  .{name}")));
                    [
                        slot(*member),
                        name,
                        String::new(),
                        String::new(),
                        String::new(),
                    ]
                });
                std::iter::once(own).chain(members)
            });
        tables.push(table(
            title,
            ["location", "name", "type", "bytes", "used by"],
            rows,
        ));
    }
    tables.extend(structs(host_layouts(all)).into_iter().map(structure));
    tables.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

fn stage(stage: &Stage) -> [String; 4] {
    let axis = |(size, id): (u32, Option<u32>)| {
        id.map_or(size.to_string(), |id| format!("{size} (id {id})"))
    };
    let axes = stage
        .workgroup_size
        .into_iter()
        .flatten()
        .zip(stage.workgroup_size_ids)
        .map(axis);
    let memory = stage
        .workgroup_memory
        .filter(|&bytes| bytes > 0)
        .map(|bytes| format!("{bytes} bytes"));
    [
        stage.entry.name.clone(),
        stage.entry.model.to_string(),
        Vec::from_iter(axes).join(" x "),
        optional(memory),
    ]
}

fn resource_name(resource: &Resource) -> String {
    let name = name(&resource.name, resource.variable);
    match resource.count {
        Count::Single => name,
        Count::Fixed(count) => format!("{name}[{count}]"),
        Count::Runtime => format!("{name}[]"),
    }
}

fn resource_type(resource: &Resource) -> String {
    let Some(Image {
        dim,
        arrayed,
        multisampled,
        format,
        scalar,
        ..
    }) = resource.image
    else {
        return optional(resource.layout.as_deref().map(ty));
    };
    let texel = if format == ImageFormat::Unknown {
        optional(scalar)
    } else {
        format.to_string()
    };
    let arrayed = if arrayed { " array" } else { "" };
    let multisampled = if multisampled { " multisampled" } else { "" };
    format!("{dim}{multisampled}{arrayed} of {texel}")
}

fn slot(slot: Slot) -> String {
    let component = optional(slot.component.map(|component| format!(".{component}")));
    slot.built_in.map_or_else(
        || optional(slot.location) + &component,
        |built_in| built_in.to_string(),
    )
}

fn structure(layout: &Layout) -> Option<String> {
    let Shape::Struct { members, .. } = &layout.shape else {
        return None;
    };
    let rows = members.iter().map(|member| {
        let inner = &*member.layout;
        let mut strides = Vec::new();
        let (arrays, element) = arrays(inner);
        strides.extend(arrays.iter().map(u32::to_string));
        strides.extend(element.matrix_stride().map(|(stride, by_row)| {
            format!("{stride} per {}", if by_row { "row" } else { "column" })
        }));
        let bytes = optional(inner.runtime_array().is_none().then_some(inner.size));
        [
            member.offset.to_string(),
            bytes,
            optional(member.name.as_ref()),
            ty(inner),
            strides.join(", "),
        ]
    });
    let size = match layout.runtime_array() {
        Some((0, stride)) => format!("{stride}n"),
        Some((offset, stride)) => format!("{offset} + {stride}n"),
        None => layout.size.to_string(),
    };
    table(
        &format!("{}: {size} bytes", ty(layout)),
        ["offset", "bytes", "name", "type", "stride"],
        rows,
    )
}

/// The strides of the arrays that `layout` is, the outermost first, and what they hold.
fn arrays(mut layout: &Layout) -> (Vec<u32>, &Layout) {
    let mut strides = Vec::new();
    while let Shape::Sequence {
        kind: Sequence::Array,
        element,
        stride,
        ..
    } = &layout.shape
    {
        strides.push(*stride);
        layout = element;
    }
    (strides, layout)
}

/// A type's name. A struct without one goes by its only member, or else by its id, so that its table can be found.
fn ty(layout: &Layout) -> String {
    let inner = arrays(layout).1;
    let Shape::Struct {
        name: None,
        members,
    } = &inner.shape
    else {
        return layout.to_string();
    };
    let name = if let [only] = &members[..] {
        format!("{{{}}}", ty(&only.layout))
    } else {
        inner.ty.to_string()
    };
    layout.to_string().replace("struct", &name)
}

fn name(name: &Option<String>, id: Id) -> String {
    name.clone().unwrap_or_else(|| id.to_string())
}

fn optional(value: Option<impl Display>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn table<const N: usize>(
    title: &str,
    heads: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> Option<String> {
    let tame = |text: &str| text.replace(char::is_control, "\u{fffd}");
    let rows = Vec::from_iter(std::iter::once(heads.map(String::from)).chain(rows));
    let widths = (0..N).filter(|&column| rows[1..].iter().any(|row| !row[column].is_empty()));
    let widths = Vec::from_iter(widths.map(|column| {
        (
            column,
            rows.iter().map(|row| row[column].chars().count()).max(),
        )
    }));
    let lines = rows.iter().map(|row| {
        // The formatter's own padding stops at 65,535, which a name may pass.
        let pad = |cell: &str, width: usize| " ".repeat(width - cell.chars().count());
        let cells = widths
            .iter()
            .map(|&(n, width)| format!("  {}{}", tame(&row[n]), pad(&row[n], width.unwrap_or(0))));
        String::from_iter(cells).trim_end().to_owned() + "\n"
    });
    (rows.len() > 1).then(|| format!("{}\n{}", tame(title), String::from_iter(lines)))
}
