//! Each file in `cases` is translated to LLVM IR and back twice, and its comments say what LLVM's
//! text must show each time:
//!
//! - `kept: TEXT`: the text has that.
//! - `at: TEXT => PLACE`: the instruction with that text has this line, these scopes and these
//!   calls.
//! - `spirv: TEXT`: the disassembly of the first module has that.
//! - `since: VERSION`: an older libLLVM must say that it is too old.

use std::fs;
use std::path::Path;

use crate::Folder;

/// The text of a field of a node, which is given by its number or in full.
fn field<'t>(ir: &'t str, node: &'t str, field: &str) -> Option<&'t str> {
    let node = ir
        .lines()
        .find_map(|line| line.strip_prefix(node)?.strip_prefix(" = "))
        .unwrap_or(node);
    let (_, fields) = node.trim_end_matches(')').split_once('(')?;
    fields
        .split(", ")
        .find_map(|pair| pair.strip_prefix(field)?.strip_prefix(": "))
        .map(|value| value.trim_matches('"'))
}

/// A `DILocation` in words: its file, line and column, its scopes, and where it was inlined.
fn place(ir: &str, location: &str) -> String {
    let scope = field(ir, location, "scope").unwrap();
    let file = field(ir, scope, "file").unwrap();
    let folder = field(ir, file, "directory").unwrap();
    let path = Path::new(folder).join(field(ir, file, "filename").unwrap());
    let line = field(ir, location, "line").unwrap_or("0");
    let column = field(ir, location, "column").unwrap_or("0");
    let mut words = format!("{}:{line}:{column}", path.display()).replace("\\22", "\"");
    for scope in std::iter::successors(Some(scope), |scope| field(ir, scope, "scope")) {
        if let Some(name) = field(ir, scope, "name") {
            words += &format!(" in {name}");
        } else if let Some(line) = field(ir, scope, "line") {
            words += &format!(" in block {line}");
        }
    }
    words = words.replace('\\', "/");
    if let Some(call) = field(ir, location, "inlinedAt") {
        words += &format!(", inlined at {}", place(ir, call));
    }
    words
}

fn check(name: &str) {
    let Some(folder) = Folder::with_llvm() else {
        return;
    };
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/translate/cases");
    let source = fs::read_to_string(cases.join(name)).unwrap();
    let wanted = |kind: &'static str| {
        source
            .lines()
            .filter_map(move |line| line.strip_prefix("; ")?.strip_prefix(kind))
    };
    folder.write(name, &source);
    let command = if name.ends_with(".ll") {
        "from-llvm"
    } else {
        "as"
    };
    let first = format!("{command} {name} -o module.spv");
    let version = spirula_llvm::version().unwrap();
    if let Some(needed) = wanted("since: ").find(|needed| version < needed.parse().unwrap()) {
        let (status, errors) = folder.attempt(&first);
        let advice = format!("set SPIRULA_LLVM to a libLLVM of version {needed} or later");
        return assert!(status == Some(2) && errors.contains(&advice), "{errors}");
    }
    folder.run(&first);
    let assembly = folder.run("dis module.spv");
    for text in wanted("spirv: ") {
        assert!(assembly.contains(text), "no `{text}` in\n{assembly}");
    }
    let declared = source.lines().filter_map(|line| {
        line.strip_prefix("declare spir_func")?
            .split(['@', '('])
            .find(|word| word.starts_with('_'))
    });
    for form in ["ll", "bc"] {
        let ir = folder.run("to-llvm module.spv");
        for text in wanted("kept: ").chain(declared.clone()) {
            assert!(ir.contains(text), "no `{text}` in\n{ir}");
        }
        for (text, expected) in wanted("at: ").map(|line| line.split_once(" => ").unwrap()) {
            let line = ir
                .lines()
                .find(|line| line.contains(text))
                .unwrap_or_else(|| panic!("no `{text}` in\n{ir}"));
            let found = line
                .split_once(", !dbg ")
                .map_or("nothing".into(), |(_, location)| place(&ir, location));
            assert_eq!(found, expected, "at `{text}` in\n{ir}");
        }
        // Writing bitcode has LLVM verify the debug information too.
        folder.run("to-llvm module.spv -o back.bc");
        folder.write("back.ll", ir);
        folder.run(&format!("from-llvm back.{form} -o module.spv"));
    }
}

macro_rules! cases {
    ($($test:ident: $file:literal,)*) => {$(
        #[test]
        fn $test() {
            check($file);
        }
    )*};
}

cases! {
    attributes_flags_and_hints: "attributes.ll",
    built_in_functions: "built-ins.ll",
    scopes_variables_and_types: "scopes.ll",
    op_line: "lines.spvasm",
    debug_info: "debug-info.spvasm",
    opencl_debug_info: "opencl-debug-info.spvasm",
    shader_debug_info: "shader-debug-info.spvasm",
}
