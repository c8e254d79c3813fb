//! Times whole runs of `from-llvm` and `to-llvm` beside llvm-spirv's. That and clang must be on `PATH`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::tools::{Costs, measure, print};

/// One row of the table, with each program's arguments.
struct Direction {
    name: &'static str,
    ours: &'static str,
    theirs: &'static str,
}

/// Both programs translate llvm-spirv's module back.
const DIRECTIONS: [Direction; 3] = [
    Direction {
        name: "from-llvm",
        ours: "from-llvm in.bc -o ours.spv",
        theirs: "--spirv-ext=+SPV_INTEL_subgroups in.bc -o theirs.spv",
    },
    Direction {
        name: "to-llvm, bitcode",
        ours: "to-llvm theirs.spv -o out.bc",
        theirs: "-r theirs.spv -o out.bc",
    },
    Direction {
        name: "to-llvm, text",
        ours: "to-llvm theirs.spv -o out.ll",
        theirs: "-r theirs.spv -o out.bc",
    },
];

/// How many kernels the large module has.
const COPIES: usize = 1000;

const KERNEL: &str = "
kernel void kN(global const float4 *in, global float4 *out, local int *counts, int size) {
    size_t i = get_global_id(0);
    float4 sum = N;
    for (int k = 0; k < size; k++) {
        float4 v = in[i * size + k];
        switch (convert_int_sat(v.w) & 3) {
        case 0: sum += fma(v, v.wzyx, sum); break;
        case 1: sum = fmax(sum, sqrt(fabs(v))); break;
        default: atomic_add(counts + (k & 15), k * N);
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = sum / (float)counts[i & 15];
}";

/// A program on `PATH`, under its plain name or with LLVM's version after it.
fn find(name: &str) -> Result<String> {
    let mut names = [name.to_owned()]
        .into_iter()
        .chain((15..30).rev().map(|version| format!("{name}-{version}")));
    names
        .find(|name| Command::new(name).arg("--version").output().is_ok())
        .with_context(|| format!("no {name} on PATH"))
}

/// Prints a Markdown table for the OpenCL C `sources` at `-O2`, and one for each of two builds of a large module.
pub fn compare(spirula: &Path, sources: &[PathBuf], runs: u32) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let spirula = spirula.canonicalize()?;
    let clang = find("clang")?;
    let peer = find("llvm-spirv")?;
    let large = [folder.path().join("large.cl")];
    std::fs::write(
        &large[0],
        String::from_iter((0..COPIES).map(|copy| {
            KERNEL
                .replace("kN", &format!("k{copy}"))
                .replace(" N", &format!(" {copy}"))
        })),
    )?;
    let given = format!("{} modules", sources.len());
    let many = format!("One module of {COPIES} kernels");
    for (title, sources, flags) in [
        (&given, sources, "-O2"),
        (&many, &large, "-O2"),
        (&many, &large, "-O0 -g"),
    ] {
        let mut all_costs = vec![Costs::default(); DIRECTIONS.len()];
        for source in sources {
            let mut compile = Command::new(&clang);
            compile
                .args(spirula_source::clang_flags(&std::fs::read_to_string(
                    source,
                )?))
                .args(flags.split(' '))
                .arg(source);
            ensure!(
                compile
                    .arg("-o")
                    .arg(folder.path().join("in.bc"))
                    .status()?
                    .success(),
                "{compile:?} failed"
            );
            let cost = |program, line: &str| {
                let arguments: Vec<&OsStr> = line.split(' ').map(OsStr::new).collect();
                measure(program, &arguments, folder.path(), runs)
            };
            for (direction, costs) in DIRECTIONS.iter().zip(&mut all_costs) {
                costs.ours.push(cost(spirula.as_os_str(), direction.ours)?);
                costs.theirs.push(cost(peer.as_ref(), direction.theirs)?);
            }
        }
        if !sources.is_empty() {
            println!("\n{title}, at `{flags}`:\n");
            print(
                "llvm-spirv",
                DIRECTIONS.iter().map(|direction| direction.name),
                &all_costs,
            );
        }
    }
    Ok(())
}
