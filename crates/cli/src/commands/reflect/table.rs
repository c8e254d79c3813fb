//! A reflection as tables for people. A table with no rows is left out, and so is a column with no
//! entries.

use std::fmt::Display;

use spirula_binary::Id;
use spirula_ir::reflect::{
    Count, Image, Reflection, Resource, ResourceKind, Slot, SpecConstant, Stage,
};
use spirula_ir::{Layout, Sequence, Shape};
use spirula_spec::{ImageFormat, StorageClass};

use super::{access, default_value, host_layouts, structs, users};

pub fn render(reflection: &Reflection) -> String {
    let mut tables = vec![
        table(
            "Entry points",
            ["name", "stage", "workgroup", "workgroup memory"],
            reflection.stages.iter().map(stage_row),
        ),
        table(
            "Resources",
            ["slot", "name", "kind", "access", "type", "used by"],
            reflection
                .resources
                .iter()
                .map(|resource| resource_row(reflection, resource)),
        ),
        table(
            "Specialisation constants",
            ["id", "name", "type", "default"],
            reflection.spec_constants.iter().map(constant_row),
        ),
        variable_table(reflection, "Inputs", StorageClass::Input),
        variable_table(reflection, "Outputs", StorageClass::Output),
        variable_table(reflection, "Workgroup memory", StorageClass::Workgroup),
    ];
    tables.extend(
        structs(host_layouts(reflection))
            .into_iter()
            .map(struct_table),
    );
    let tables: Vec<String> = tables.into_iter().flatten().collect();
    tables.join("\n")
}

/// The entry points that use a variable. Where the module has only one, it goes without saying.
fn used_by(reflection: &Reflection, variable: Id) -> String {
    let users = users(reflection, variable);
    if users.is_empty() {
        "(none)".to_owned()
    } else if reflection.stages.len() == 1 {
        String::new()
    } else {
        users.join(", ")
    }
}

fn stage_row(stage: &Stage) -> [String; 4] {
    let sizes = stage.workgroup_size.into_iter().flatten();
    let axes: Vec<String> = sizes
        .zip(stage.workgroup_size_ids)
        .map(|(size, spec_id)| match spec_id {
            Some(spec_id) => format!("{size} (id {spec_id})"),
            None => size.to_string(),
        })
        .collect();
    let memory = stage
        .workgroup_memory
        .filter(|&bytes| bytes > 0)
        .map(|bytes| format!("{bytes} bytes"));
    [
        stage.entry.name.clone(),
        stage.entry.model.to_string(),
        axes.join(" x "),
        optional(memory),
    ]
}

fn resource_row(reflection: &Reflection, resource: &Resource) -> [String; 6] {
    let slot = resource
        .binding
        .map(|binding| format!("{}:{binding}", resource.set));
    let access = (resource.kind != ResourceKind::PushConstants).then(|| access(resource));
    [
        optional(slot),
        resource_name(resource),
        resource.kind_name().into(),
        optional(access),
        resource_type(resource),
        used_by(reflection, resource.variable),
    ]
}

fn constant_row(constant: &SpecConstant) -> [String; 4] {
    [
        constant.spec_id.to_string(),
        optional(constant.name.as_ref()),
        constant.ty.to_string(),
        default_value(constant),
    ]
}

/// The variables of one storage class. The members of a block have rows of their own under it.
fn variable_table(reflection: &Reflection, title: &str, class: StorageClass) -> Option<String> {
    let mut rows = Vec::new();
    for variable in reflection
        .variables
        .iter()
        .filter(|variable| variable.class == class)
    {
        let layout = variable.layout.as_deref();
        let bytes = layout
            .filter(|_| class == StorageClass::Workgroup)
            .map(|layout| layout.size);
        rows.push([
            slot(variable.slot),
            name(&variable.name, variable.id),
            optional(layout.map(ty)),
            optional(bytes),
            used_by(reflection, variable.id),
        ]);
        for (name, member) in &variable.members {
            let name = optional(name.as_ref().map(|name| format!("  .{name}")));
            rows.push([
                slot(*member),
                name,
                String::new(),
                String::new(),
                String::new(),
            ]);
        }
    }
    table(
        title,
        ["location", "name", "type", "bytes", "used by"],
        rows.into_iter(),
    )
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

fn struct_table(layout: &Layout) -> Option<String> {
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

/// A type's name. A struct without one goes by its only member, or else by its id, so that its
/// table can be found.
fn ty(layout: &Layout) -> String {
    let (_, inner) = arrays(layout);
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

/// A title over aligned columns; `None` if there are no rows.
fn table<const N: usize>(
    title: &str,
    headings: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> Option<String> {
    let rows: Vec<[String; N]> = rows.collect();
    if rows.is_empty() {
        return None;
    }
    let headings = headings.map(String::from);
    let all_rows = || std::iter::once(&headings).chain(&rows);

    let mut lines = vec![String::new(); rows.len() + 1];
    for column in 0..N {
        if rows.iter().all(|row| row[column].is_empty()) {
            continue;
        }
        let width = all_rows().map(|row| row[column].chars().count()).max()?;
        for (line, row) in lines.iter_mut().zip(all_rows()) {
            // The formatter's own padding stops at 65,535, which a name may pass.
            let padding = " ".repeat(width - row[column].chars().count());
            *line += &format!("  {}{padding}", printable(&row[column]));
        }
    }
    let mut text = printable(title) + "\n";
    for line in lines {
        text += line.trim_end();
        text.push('\n');
    }
    Some(text)
}

/// `text` without control characters, by which a name could break a table or command a terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}
