//! Fills `corpus/` with the project's own modules: the assembly among its tests, and generated
//! programs.

use std::path::{Path, PathBuf};
use std::{fs, io};

use spirula_binary::to_bytes;
use spirula_spec::TargetEnv;
use spirula_text::{AssembleOptions, assemble};

fn find_assembly(folder: &Path, found: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            find_assembly(&path, found)?;
        } else if path
            .extension()
            .is_some_and(|extension| extension == "spvasm")
        {
            found.push(path);
        }
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut count = 0;
    let mut add = |target: &str, bytes: &[u8]| {
        count += 1;
        let folder = root.join("corpus").join(target);
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(format!("seed-{count}")), bytes)
    };
    let mut files = Vec::new();
    let mut modules = Vec::new();
    find_assembly(&root.join("../crates"), &mut files)?;
    for file in files {
        let text = fs::read(file)?;
        add("assemble", &text)?;
        modules.extend(assemble(text, &AssembleOptions::default()));
    }
    for seed in 0..60 {
        let mut options = spirula_generate::Options::mixed(seed);
        options.statements = 3;
        modules.push(spirula_generate::generate(seed, &options).words);
    }
    for mut words in modules {
        add("read", &to_bytes(&words))?;
        add("run", &to_bytes(&words))?;
        for name in ["spv1.6", "vulkan1.4"] {
            let environment = TargetEnv::ALL.iter().position(|env| env.name == name);
            // This is the generator word, which `spirula_fuzz::options` reads.
            words[2] = environment.expect("the environment exists") as u32;
            add("validate", &to_bytes(&words))?;
        }
    }
    Ok(())
}
