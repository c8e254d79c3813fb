//! Each file in `examples` that shows a command, as `$ spirula ...` in a comment, must print the comment lines below it.

use std::fs;
use std::path::Path;
use std::process::Command;

#[test]
fn examples_print_what_they_show() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut count = 0;
    for entry in fs::read_dir(root.join("examples")).unwrap() {
        let text = fs::read_to_string(entry.unwrap().path()).unwrap_or_default();
        let comments = text
            .lines()
            .map_while(|line| line.strip_prefix("//").or(line.strip_prefix('#')));
        let mut lines = comments
            .map(str::trim)
            .skip_while(|line| !line.starts_with("$ spirula "));
        let Some(command) = lines.next() else {
            continue;
        };
        let mut program = Command::new(env!("CARGO_BIN_EXE_spirula"));
        let output = program
            .args(&shlex::split(command).unwrap()[2..])
            .current_dir(&root)
            .output()
            .unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        let shown = Vec::from_iter(lines);
        assert!(
            !shown.is_empty() && shown.iter().all(|line| said.contains(line)),
            "{command}\n{said}"
        );
        count += 1;
    }
    assert!(count >= 3);
}
