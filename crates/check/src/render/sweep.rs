//! The wording of results that differ between the runs of a sweep.

use std::fmt::{self, Display, Formatter};

use spirula_binary::{Diagnostic, Location};

use super::headline;
use crate::finding::{Difference, Element, Rerun};

pub(super) fn difference(difference: &Difference) -> Diagnostic {
    let Difference {
        part,
        first_value,
        rerun_value,
        rerun,
        count,
        writer,
    } = difference;
    let depends_on = |cause: &str| {
        let message = format!("{part} depends on {cause}");
        headline(rerun.finding_kind(), message)
    };
    let mut diagnostic = match rerun {
        Rerun::SubgroupSize(_) => depends_on("the subgroup size")
            .help("use the subgroup size that the shader is given, or require one from the API"),
        Rerun::Schedule { .. } => depends_on("the order in which invocations run").help(
            "look for atomics whose order matters, and for a barrier that is missing between them",
        ),
    };
    if let Some(writer) = writer {
        diagnostic = diagnostic.at(Location::word(writer.word).label("its buffer is written here"));
    }
    diagnostic = diagnostic.note(format!(
        "it is {first_value}, but {rerun_value} with `{rerun}`"
    ));
    if *count > 1 {
        diagnostic = diagnostic.note(format!("it is the first of {count} scalars that differ"));
    }
    diagnostic
}

impl Display for Element {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Scalar { ty, bits } => f.write_str(&ty.show(bits)),
            Self::Texel(channels) => write!(f, "{channels:?}"),
        }
    }
}

/// The flags that make `spirula run` run that way.
impl Display for Rerun {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::SubgroupSize(size) => write!(f, "--subgroup-size {size}"),
            Self::Schedule {
                subgroups,
                workgroups,
            } => {
                let subgroups = subgroups.map(|order| format!("--subgroup-order {order}"));
                let workgroups = workgroups.map(|order| format!("--workgroup-order {order}"));
                let flags: Vec<String> = subgroups.into_iter().chain(workgroups).collect();
                f.write_str(&flags.join(" "))
            }
        }
    }
}
