//! Each OpenCL C kernel in `kernels`, compiled by clang at `-O0` and `-O2`, gives the same bits however it is
//! translated, and the results that PoCL gives. spirv-val accepts each translation, and llvm-spirv reads it.
//!
//! A kernel's first line has its sizes and its arguments: `f32[N]` and `u32[N]` are buffers of seeded numbers,
//! `image:WxH` is such an image of `float4`, `local:BYTES` is local memory, and `i32:3` and `f32:2.5` are scalars.
//!
//! A comparison whose tool is missing is skipped under that tool's name, or fails if `SPIRULA_REQUIRE_TOOLS` is set.

mod pocl;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::{env, fs};

use libtest_mimic::{Arguments, Trial};

const SPIRULA: &str = env!("CARGO_BIN_EXE_spirula");

/// How far a float may be from PoCL's, which fuses and rounds in its own way: relative, or below 1 absolute.
const TOLERANCE: f32 = 2e-5;

enum Argument {
    Memory {
        bytes: Vec<u8>,
        is_float: bool,
        extent: Option<[usize; 2]>,
    },
    Local(usize),
    Scalar(String, [u8; 4]),
}

struct Case {
    path: PathBuf,
    name: String,
    source: String,
    global: Vec<usize>,
    local: Vec<usize>,
    arguments: Vec<Argument>,
}

impl Argument {
    fn new(text: &str, random: &mut fastrand::Rng) -> Self {
        let mut memory = |count: usize, is_float, extent| {
            let word = |_| {
                if is_float {
                    (random.f32() * 4.0 - 2.0).to_le_bytes()
                } else {
                    random.u32(..).to_le_bytes()
                }
            };
            Self::Memory {
                bytes: (0..count).flat_map(word).collect(),
                is_float,
                extent,
            }
        };
        match text.trim_end_matches(']').split_once([':', '[']).unwrap() {
            (kind, count) if text.ends_with(']') => {
                memory(count.parse().unwrap(), kind == "f32", None)
            }
            ("image", size) => {
                let [width, height] = <[&str; 2]>::from(size.split_once('x').unwrap())
                    .map(|side| side.parse().unwrap());
                memory(4 * width * height, true, Some([width, height]))
            }
            ("local", bytes) => Self::Local(bytes.parse().unwrap()),
            ("f32", value) => {
                Self::Scalar(text.into(), value.parse::<f32>().unwrap().to_le_bytes())
            }
            (_, value) => Self::Scalar(text.into(), value.parse::<i32>().unwrap().to_le_bytes()),
        }
    }
}

impl Case {
    fn read(path: PathBuf) -> Self {
        let source = fs::read_to_string(&path).unwrap();
        let mut random = fastrand::Rng::with_seed(9);
        let fields = Vec::from_iter(
            source
                .lines()
                .next()
                .unwrap()
                .split("; ")
                .map(|field| field.split_once(": ").unwrap().1),
        );
        let [global, local] = [0, 1].map(|at| {
            fields[at]
                .split(',')
                .map(|size| size.parse().unwrap())
                .collect()
        });
        let arguments = fields[2]
            .split(' ')
            .map(|text| Argument::new(text, &mut random))
            .collect();
        Self {
            name: path.file_stem().unwrap().to_string_lossy().into(),
            path,
            source,
            global,
            local,
            arguments,
        }
    }
}

/// A folder in which one kernel is compiled, translated and run.
struct Bench<'c> {
    case: &'c Case,
    folder: tempfile::TempDir,
    engine: &'static str,
}

impl<'c> Bench<'c> {
    fn new(case: &'c Case) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::copy(&case.path, folder.path().join("kernel.cl")).unwrap();
        Self {
            case,
            folder,
            engine: "check",
        }
    }

    fn command(&self, program: &str, line: &str) {
        let output = Command::new(program)
            .args(line.split(' '))
            .current_dir(&self.folder)
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{program} {line}\n{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }

    /// Compiles the kernel to `kernel.bc`.
    fn compile(&self, clang: &str, flags: &str) {
        let opencl = spirula_source::clang_flags(&self.case.source).join(" ");
        self.command(clang, &format!("{opencl} {flags} kernel.cl -o kernel.bc"));
    }

    /// What each buffer and image holds after a run, in which the checker must find nothing.
    fn run(&self, file: &str) -> Vec<Vec<u8>> {
        let sizes = |sizes: &[usize]| Vec::from_iter(sizes.iter().map(usize::to_string)).join(",");
        let mut line = format!(
            "run {file} --global {} --local {}",
            sizes(&self.case.global),
            sizes(&self.case.local)
        );
        line += &format!(" --engine {}", self.engine);
        let mut saved = Vec::new();
        for (index, argument) in self.case.arguments.iter().enumerate() {
            line += &match argument {
                Argument::Local(bytes) => format!(" --arg local:{bytes}"),
                Argument::Scalar(text, _) => format!(" --arg {text}"),
                Argument::Memory { bytes, extent, .. } => {
                    fs::write(self.folder.path().join(format!("{index}.in")), bytes).unwrap();
                    saved.push(self.folder.path().join(format!("{index}.out")));
                    let kind = extent.map_or(String::new(), |[width, height]| {
                        format!("image:r32g32b32a32_sfloat:{width}x{height}=")
                    });
                    format!(" --arg {kind}@{index}.in --save {index}={index}.out")
                }
            };
        }
        self.command(SPIRULA, &line);
        saved.iter().map(|path| fs::read(path).unwrap()).collect()
    }

    /// The results after `module` has gone to LLVM IR and back.
    fn round_trip(&self, module: &str) -> Vec<Vec<u8>> {
        self.command(SPIRULA, &format!("to-llvm {module} -o back.ll"));
        self.run("back.ll")
    }

    fn compare(&self, what: &str, got: &[Vec<u8>], wanted: &[Vec<u8>], tolerance: Option<f32>) {
        let kinds = self
            .case
            .arguments
            .iter()
            .filter_map(|argument| match argument {
                Argument::Memory { is_float, .. } => Some(*is_float),
                _ => None,
            });
        for (buffer, is_float) in kinds.enumerate() {
            assert_eq!(got[buffer].len(), wanted[buffer].len());
            for (at, (&got, &wanted)) in got[buffer]
                .as_chunks()
                .0
                .iter()
                .zip(wanted[buffer].as_chunks().0)
                .enumerate()
            {
                let [x, y] = [got, wanted].map(f32::from_le_bytes);
                let is_close = is_float
                    && tolerance.is_some_and(|most| (x - y).abs() <= most * y.abs().max(1.0));
                let [got, wanted] = [got, wanted].map(u32::from_le_bytes);
                assert!(
                    got == wanted || is_close,
                    "{what}: word {at} of buffer {buffer} is {got:#x} ({x}), not {wanted:#x} ({y})"
                );
            }
        }
    }
}

fn round_trips(case: &Case, clang: &str) {
    let bench = Bench::new(case);
    let from_source = bench.run("kernel.cl");
    let inputs = case.arguments.iter().filter_map(|argument| {
        if let Argument::Memory { bytes, .. } = argument {
            Some(bytes)
        } else {
            None
        }
    });
    assert!(!inputs.eq(&from_source), "the kernel changes nothing");
    for flags in ["-O0", "-O2 -g"] {
        bench.compile(clang, flags);
        bench.command(SPIRULA, "from-llvm kernel.bc -o ours.spv");
        let ours = bench.run("ours.spv");
        bench.compare(flags, &ours, &from_source, Some(TOLERANCE));
        bench.compare(
            &format!("{flags}, after a round trip"),
            &bench.round_trip("ours.spv"),
            &ours,
            None,
        );
    }
}

fn beside_llvm_spirv(case: &Case, clang: &str, llvm_spirv: &str) {
    // llvm-spirv's funnel shifts may shift by the width, which the checker reports.
    let bench = Bench {
        engine: "vm",
        ..Bench::new(case)
    };
    let translate = |files: &str| {
        bench.command(
            llvm_spirv,
            &format!("--spirv-ext=+SPV_INTEL_subgroups {files}"),
        )
    };
    for flags in ["-O0 -g", "-O2"] {
        bench.compile(clang, flags);
        bench.command(SPIRULA, "from-llvm kernel.bc -o ours.spv");
        translate("kernel.bc -o theirs.spv");
        bench.command(llvm_spirv, "-r ours.spv -o read.bc");
        let ours = bench.run("ours.spv");
        let compare = |what: &str, got: Vec<Vec<u8>>| {
            bench.compare(&format!("{flags}, {what}"), &got, &ours, None)
        };
        compare("by llvm-spirv", bench.run("theirs.spv"));
        compare(
            "by llvm-spirv and then a round trip",
            bench.round_trip("theirs.spv"),
        );
        bench.command(SPIRULA, "to-llvm ours.spv -o back.ll");
        bench.command(
            clang,
            "-target spir64-unknown-unknown -emit-llvm -c back.ll -o back.bc",
        );
        translate("back.bc -o mixed.spv");
        compare("by to-llvm and then llvm-spirv", bench.run("mixed.spv"));
    }
}

fn beside_spirv_val(case: &Case, clang: &str, spirv_val: &str) {
    let bench = Bench::new(case);
    for flags in ["-O0 -g", "-O2 -g"] {
        bench.compile(clang, flags);
        bench.command(SPIRULA, "from-llvm kernel.bc -o ours.spv");
        bench.command(spirv_val, "ours.spv");
    }
}

fn beside_pocl(case: &Case, clang: &str, pocl: &Mutex<pocl::Pocl>) {
    let bench = Bench::new(case);
    let wanted = pocl
        .lock()
        .unwrap_or_else(|error| error.into_inner())
        .run(case);
    for flags in ["-O0", "-O2"] {
        bench.compile(clang, flags);
        bench.compare(flags, &bench.run("kernel.bc"), &wanted, Some(TOLERANCE));
    }
}

/// A program on `PATH`, under its plain name or with LLVM's version after it.
fn find(name: &str) -> Option<String> {
    let mut names = [name.to_owned()]
        .into_iter()
        .chain((15..30).rev().map(|version| format!("{name}-{version}")));
    names.find(|name| Command::new(name).arg("--version").output().is_ok())
}

/// A test that needs `tools`, or else the name of one that is missing.
fn trial<T: Send + 'static>(
    name: String,
    tools: Result<T, &str>,
    test: impl FnOnce(T) + Send + 'static,
) -> Trial {
    match tools.map_err(|tool| format!("{tool} is missing")) {
        Ok(tools) => Trial::test(name, move || {
            test(tools);
            Ok(())
        }),
        Err(why) => {
            let may_skip = env::var_os("SPIRULA_REQUIRE_TOOLS").is_none();
            Trial::test(name, || Err("a tool is required".into()))
                .with_kind(why)
                .with_ignored_flag(may_skip)
        }
    }
}

fn main() {
    let clang = spirula_llvm::find()
        .map_err(|_| "libLLVM")
        .and_then(|_| find("clang").ok_or("clang"));
    let with_llvm_spirv = clang
        .clone()
        .and_then(|clang| Ok((clang, find("llvm-spirv").ok_or("llvm-spirv")?)));
    let with_val = clang
        .clone()
        .and_then(|clang| Ok((clang, find("spirv-val").ok_or("spirv-val")?)));
    let with_pocl = clang.clone().and_then(|clang| {
        Ok((
            clang,
            Arc::new(Mutex::new(pocl::Pocl::find().ok_or("PoCL")?)),
        ))
    });
    let files =
        fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/opencl/kernels")).unwrap();
    let mut trials = Vec::new();
    for case in files.map(|file| Arc::new(Case::read(file.unwrap().path()))) {
        let name = |kind: &str| format!("{}/{kind}", case.name);
        let [a, b, c, d] = [(); 4].map(|()| case.clone());
        trials.push(trial(name("round-trip"), clang.clone(), move |clang| {
            round_trips(&a, &clang)
        }));
        trials.push(trial(
            name("llvm-spirv"),
            with_llvm_spirv.clone(),
            move |(clang, llvm_spirv)| beside_llvm_spirv(&b, &clang, &llvm_spirv),
        ));
        trials.push(trial(
            name("pocl"),
            with_pocl.clone(),
            move |(clang, pocl)| beside_pocl(&c, &clang, &pocl),
        ));
        trials.push(trial(
            name("spirv-val"),
            with_val.clone(),
            move |(clang, spirv_val)| beside_spirv_val(&d, &clang, &spirv_val),
        ));
    }
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
