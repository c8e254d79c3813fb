//! Times whole runs of `from-llvm` and `to-llvm` beside llvm-spirv's. That and clang must be on `PATH`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::tools::{measure, print};

/// Each row: its name, spirula's arguments and llvm-spirv's. Both translate llvm-spirv's module back.
const COMMANDS: [(&str, &str, &str); 3] = [
    (
        "from-llvm",
        "from-llvm in.bc -o ours.spv",
        "--spirv-ext=+SPV_INTEL_subgroups in.bc -o theirs.spv",
    ),
    (
        "to-llvm, bitcode",
        "to-llvm theirs.spv -o out.bc",
        "-r theirs.spv -o out.bc",
    ),
    (
        "to-llvm, text",
        "to-llvm theirs.spv -o out.ll",
        "-r theirs.spv -o out.bc",
    ),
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
        let mut figures = vec![Vec::new(); COMMANDS.len()];
        for source in sources {
            let mut compile = Command::new(&clang);
            compile
                .args("-target spir64 -cl-std=CL3.0 -include opencl-c.h -emit-llvm -c".split(' '))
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
            for ((_, ours, theirs), figures) in COMMANDS.iter().zip(&mut figures) {
                let time = |program, line: &str| {
                    measure(
                        program,
                        &Vec::from_iter(line.split(' ').map(OsStr::new)),
                        folder.path(),
                        runs,
                    )
                };
                figures.push([
                    time(spirula.as_os_str(), ours)?,
                    time(peer.as_ref(), theirs)?,
                ]);
            }
        }
        if !sources.is_empty() {
            println!("\n{title}, at `{flags}`:\n");
            print(
                "llvm-spirv",
                COMMANDS.iter().map(|command| command.0),
                &figures,
            );
        }
    }
    Ok(())
}
