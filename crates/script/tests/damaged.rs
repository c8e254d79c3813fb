//! Scripts that are saved another way mean the same, and damaged ones end in a diagnostic that has
//! a place.

use spirula_binary::Diagnostic;
use spirula_script::{Options, Script};

const VKSCRIPT: &str = r"[test]
ssbo 0 subdata vec3 16 1 2 3
ssbo 0 4
uniform ubo 1:1 mat2x3 0 1 2 3 4 5 6
tolerance 1% 0.5
probe ssbo vec3 0 16 ~= 1 2.4 \
 3
probe ssbo int8_t 1:1 0 != 5";

const TALVOS: &str = r"BUFFER a 7 SERIES INT16 -1 2 # 七
BUFFER b 8 DATA FLOAT 1
2
LOOP 2 DUMP INT16v3 a ENDLOOP
DESCRIPTOR_SET 0 0 0 b
DUMP RAW b";

const STRUCTS: &str = r"#!amber
STRUCT inner STRIDE 48
 float x OFFSET 4
 mat2x2<float> m MATRIX_STRIDE 16
END
STRUCT outer
 inner first
 int16[3] rest ARRAY_STRIDE 4
END
BUFFER b DATA_TYPE outer SIZE 2 SERIES_FROM 1 INC_BY 1
EXPECT b IDX 0 EQ 1 2 3 4 5 6 7 8 9
BUFFER c DATA_TYPE R8G8_UNORM WIDTH 2 HEIGHT 2 FILL 9
EXPECT c EQ_HISTOGRAM_EMD_BUFFER c TOLERANCE 0";

const PROBES: &str = r"[require]
fbsize 4 2
depthstencil D16_UNORM
[vertex shader passthrough]
[vertex data]
0/short/vec2 1/R5G6B5_UNORM_PACK16
1 2 3
4 5 6
[indices]
0 1 1
[test]
clear color 1 0 0 1
clear
lineWidth 2
colorWriteMask 0
front.reference 3
draw arrays indexed instanced GL_LINES 0 3 2
draw rect ortho 0 0 1 1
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
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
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
    const ODD_WORDS: [&str; 12] = [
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
        let mut words: Vec<_> = text
            .split_inclusive([' ', '\n'])
            .map(String::from)
            .collect();
        let at = rng.usize(..words.len());
        let other = rng.usize(..words.len());
        match rng.u8(..4) {
            0 => words.truncate(at),
            1 => words[at] = words[other].clone(),
            _ => words[at] = format!("{} ", ODD_WORDS[rng.usize(..ODD_WORDS.len())]),
        }
        for error in run(name, words.concat().as_bytes()) {
            assert!(!error.locations.is_empty(), "{error}\n{}", words.concat());
            failures += 1;
        }
    }
    assert!(failures > 600, "only {failures} failures");
}
