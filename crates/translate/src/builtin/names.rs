//! Built-in functions whose names are made of parts: groups, conversions, images and `OpenCL.std`.

use spirula_spec::{ExtSet, FPRoundingMode, OpenClOp};

use super::{Class, FUNCTIONS, Row};
use crate::tables::{Table, table};

/// What stands for `*` in a name, with its scope, and for `#`, with its group operation.
pub(crate) const GROUPS: Table<u32> = table! { "work_group" => 2, "sub_group" => 3 };
pub(crate) const SCANS: Table<u32> =
    table! { "reduce" => 0, "scan_inclusive" => 1, "scan_exclusive" => 2 };

pub(crate) const ROUNDINGS: Table<FPRoundingMode> = table! {
    "_rte" => FPRoundingMode::RTE, "_rtz" => FPRoundingMode::RTZ, "_rtp" => FPRoundingMode::RTP,
    "_rtn" => FPRoundingMode::RTN,
};

/// What follows `read_image` and `write_image`: the class and the width of a texel's components.
pub(crate) const TEXELS: Table<(Class, u32)> = table! {
    "f" => (Class::Float, 32), "h" => (Class::Float, 16), "i" => (Class::Signed, 32), "ui" => (Class::Unsigned, 32),
};

/// The queries of an image's extent along each axis.
pub(crate) const EXTENTS: [&str; 3] = ["get_image_width", "get_image_height", "get_image_depth"];
pub(crate) const LAYERS: &str = "get_image_array_size";

/// Makes a sampler from OpenCL C's bits: 1 for normalised coordinates, the addressing mode times 2,
/// and 16 or 32 for the filter.
pub(crate) const SAMPLER: &str = "__translate_sampler_initializer";

/// The functions on floats whose instructions have other names.
const RENAMED: Table<OpenClOp> = table! {
    "clamp" => OpenClOp::fclamp, "max" => OpenClOp::fmax_common, "min" => OpenClOp::fmin_common,
};

/// A function of [`FUNCTIONS`], with what its name has in place of `*` and `#`.
#[derive(Clone, Copy)]
pub(crate) struct ListedFunction {
    pub row: Row,
    pub scope: u32,
    pub group_operation: u32,
}

/// Looks a function up in [`FUNCTIONS`]. For example, `work_group_reduce_add` matches `*_#_add`.
pub(crate) fn function(name: &str) -> Option<ListedFunction> {
    let name = name
        .strip_prefix("atom_")
        .map_or(name.to_owned(), |rest| format!("atomic_{rest}"));
    let part_in = |table: Table<u32>| table.iter().find(|(part, _)| name.contains(part));
    let group = part_in(GROUPS);
    let scan = part_in(SCANS);
    let any_scan = scan.map_or(name.clone(), |(part, _)| name.replace(part, "#"));
    let any_group = group.map_or(any_scan.clone(), |(part, _)| any_scan.replace(part, "*"));
    let patterns = [format!("{name}_explicit"), any_group, any_scan, name];
    let (_, row) = FUNCTIONS
        .iter()
        .find(|(listed, _)| patterns.iter().any(|pattern| pattern == listed))?;
    Some(ListedFunction {
        row,
        scope: group.map_or(0, |(_, scope)| scope),
        group_operation: scan.map_or(0, |(_, operation)| operation),
    })
}

/// The parts of a name such as `convert_int_sat_rte`.
pub(crate) struct Modifiers<'n> {
    /// The name without its suffixes.
    pub base: &'n str,
    pub is_saturated: bool,
    pub rounding: Option<FPRoundingMode>,
}

/// Splits `_sat` and a rounding mode off the end of a name.
pub(crate) fn modifiers(name: &str) -> Modifiers<'_> {
    let rounded = ROUNDINGS
        .iter()
        .find_map(|(suffix, mode)| Some((name.strip_suffix(suffix)?, Some(mode))));
    let (name, rounding) = rounded.unwrap_or((name, None));
    let unsaturated = name.strip_suffix("_sat");
    Modifiers {
        base: unsaturated.unwrap_or(name),
        is_saturated: unsaturated.is_some(),
        rounding,
    }
}

/// The instruction of `OpenCL.std` for a function whose first argument is of `class`, and its
/// literal if it has one.
pub(crate) fn extended(name: &str, class: Class) -> Option<(OpenClOp, Option<u32>)> {
    let named = |name: &str| {
        ExtSet::OpenCl
            .instruction_named(name)
            .map(|info| OpenClOp(info.opcode))
    };
    if name.starts_with("vload") || name.starts_with("vstore") {
        let Modifiers {
            base: name,
            rounding,
            ..
        } = modifiers(name);
        let base = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let count = name[base.len()..].parse().ok();
        let rounds = if rounding.is_some() { "_r" } else { "" };
        // A single half is aligned either way.
        let base = if count.is_some() {
            format!("{base}n")
        } else {
            base.replace("a_half", "_half")
        };
        let literal = if name.starts_with("vload") {
            count
        } else {
            rounding.map(|mode| mode.0)
        };
        return Some((named(&format!("{base}{rounds}"))?, literal));
    }
    let op = match class {
        Class::Float => RENAMED.get(name),
        Class::Signed => named(&format!("s_{name}")),
        Class::Unsigned => named(&format!("u_{name}")),
    };
    Some((op.or_else(|| named(name))?, None))
}

/// The function for an instruction of `OpenCL.std`, and the class of its integers. `count` is the
/// number of components that it loads or stores.
pub(crate) fn spelling(
    op: OpenClOp,
    count: u32,
    rounding: Option<FPRoundingMode>,
) -> Option<(String, Class)> {
    let name = RENAMED
        .name(op)
        .or_else(|| Some(ExtSet::OpenCl.instruction(op.0)?.name))?;
    if name.starts_with("vload") || name.starts_with("vstore") {
        let name = name.trim_end_matches("_r");
        let suffix = rounding.and_then(|mode| ROUNDINGS.name(mode));
        let name = name
            .strip_suffix('n')
            .map_or(name.to_owned(), |base| format!("{base}{count}"));
        return Some((name + suffix.unwrap_or(""), Class::Signed));
    }
    Some(match name.strip_prefix("u_") {
        Some(name) => (name.into(), Class::Unsigned),
        None => (
            name.strip_prefix("s_").unwrap_or(name).into(),
            Class::Signed,
        ),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_extended_instruction_is_found_by_its_spelling() {
        for info in ExtSet::OpenCl.instructions() {
            let op = OpenClOp(info.opcode);
            let rounding = info
                .name
                .ends_with("_r")
                .then_some(FPRoundingMode::RTZ)
                .filter(|_| op != OpenClOp::lgamma_r);
            let (name, class) = spelling(op, 4, rounding).unwrap();
            let class = if RENAMED.name(op).is_some() {
                Class::Float
            } else {
                class
            };
            assert_eq!(
                extended(&name, class).map(|(found, _)| found),
                Some(op),
                "{name}"
            );
        }
    }
}
