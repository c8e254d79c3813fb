//! Scripts that are saved another way mean the same, and damaged ones end in a diagnostic that has a place.

use spirula_binary::Diagnostic;
use spirula_script::{Options, Script};

const VKSCRIPT: &str = "[test]\nssbo 0 subdata vec3 16 1 2 3\nssbo 0 4\nuniform ubo 1:1 mat2x3 0 1 2 3 4 5 6\n\
    tolerance 1% 0.5\nprobe ssbo vec3 0 16 ~= 1 2.4 \\\n 3\nprobe ssbo int8_t 1:1 0 != 5";
const TALVOS: &str = "BUFFER a 7 SERIES INT16 -1 2 # 七\nBUFFER b 8 DATA FLOAT 1\n2\nLOOP 2 DUMP INT16v3 a ENDLOOP\n\
    DESCRIPTOR_SET 0 0 0 b\nDUMP RAW b";
const STRUCTS: &str = "#!amber\nSTRUCT inner STRIDE 48\n float x OFFSET 4\n mat2x2<float> m MATRIX_STRIDE 16\nEND\n\
    STRUCT outer\n inner first\n int16[3] rest ARRAY_STRIDE 4\nEND\nBUFFER b DATA_TYPE outer SIZE 2 SERIES_FROM 1 INC_BY 1\n\
    EXPECT b IDX 0 EQ 1 2 3 4 5 6 7 8 9\nBUFFER c DATA_TYPE R8G8_UNORM WIDTH 2 HEIGHT 2 FILL 9\n\
    EXPECT c EQ_HISTOGRAM_EMD_BUFFER c TOLERANCE 0";
const PROBES: &str = "[require]\nfbsize 4 2\ndepthstencil D16_UNORM\n[vertex shader passthrough]\n[vertex data]\n\
    0/short/vec2 1/R5G6B5_UNORM_PACK16\n1 2 3\n4 5 6\n[indices]\n0 1 1\n[test]\nclear color 1 0 0 1\nclear\nlineWidth 2\n\
    colorWriteMask 0\nfront.reference 3\ndraw arrays indexed instanced GL_LINES 0 3 2\ndraw rect ortho 0 0 1 1\n\
    relative probe rect rgb (0, 0, 1, 0.5) (1, 0, 0)";
const SAMPLES: [(&str, &str); 6] = [
    ("a.amber", include_str!("scripts/commands.amber")),
    ("b.amber", STRUCTS),
    ("c.vkscript", VKSCRIPT),
    ("d.tcf", TALVOS),
    ("e.amber", include_str!("scripts/draws.amber")),
    ("f.vkscript", PROBES),
];

fn run(name: &str, bytes: &[u8]) -> Vec<Diagnostic> {
    let mut options = Options::default();
    let mut reported = Vec::new();
    options.dispatch.print = Some(&|_| {});
    match Script::parse(bytes, name.as_ref()) {
        Ok(script) => script.run(&options, &mut reported),
        Err(error) => reported.push(error),
    }
    reported
}

#[test]
fn editors_change_nothing() {
    for (name, text) in SAMPLES {
        let windows = format!(
            "\u{feff}{}",
            text.trim_end()
                .replace('\r', "")
                .replace('\n', " \r\n")
                .replace("  ", "\t")
        );
        let utf16 = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
        for bytes in [text.as_bytes(), windows.as_bytes(), &utf16] {
            assert_eq!(run(name, bytes), [], "{name}");
        }
    }
}

#[test]
fn no_script_passes_by_being_unread() {
    let failures = run(
        "a.amber",
        b"#!amber\rBUFFER b DATA_TYPE int8 DATA 1 END\rEXPECT b IDX 0 EQ 2\r",
    );
    assert_eq!(failures[0].locations[0].line, Some(3));
    assert_eq!(run("a.amber", b"")[0].message, "the script is empty");
}

#[test]
fn damage_is_reported_with_its_place() {
    const ODD: [&str; 12] = [
        "",
        "\n",
        "\\",
        "\"",
        "#",
        "é",
        "0",
        "-1",
        "nan",
        "1e99",
        "0x10000000000000000",
        "END",
    ];
    let mut rng = fastrand::Rng::with_seed(1);
    let mut failures = 0;
    for (name, text) in SAMPLES.into_iter().cycle().take(1200) {
        let mut words = Vec::from_iter(text.split_inclusive([' ', '\n']).map(String::from));
        let [at, other] = [0; 2].map(|_| rng.usize(..words.len()));
        match rng.u8(..4) {
            0 => words.truncate(at),
            1 => words[at] = words[other].clone(),
            _ => words[at] = format!("{} ", ODD[rng.usize(..ODD.len())]),
        }
        for error in run(name, words.concat().as_bytes()) {
            assert!(!error.locations.is_empty(), "{error}\n{}", words.concat());
            failures += 1;
        }
    }
    assert!(failures > 600, "only {failures} failures");
}
