//! Validates each file in `tests/modules`. Its first line is a comment that names the environment.
//! A line that must get errors ends in a comment with their rules, and perhaps a part of a VUID; no
//! other line may get any.

use std::fs;
use std::path::Path;

use spirula_binary::{Diagnostic, HEADER_WORDS};
use spirula_ir::{Module, Place, Section};
use spirula_spec::{Op, TargetEnv};
use spirula_text::{AssembleOptions, SourceMap, assemble, assemble_mapped};
use spirula_val::{MAX_ERRORS, Options, validate};

struct Case {
    name: String,
    text: String,
    options: Options,
    words: Vec<u32>,
    map: SourceMap,
}

fn cases() -> Vec<Case> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/modules");
    let mut paths = Vec::from_iter(
        fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().path()),
    );
    paths.sort();
    let case = |path: &Path| {
        let text = fs::read_to_string(path).unwrap();
        let env: TargetEnv = text
            .lines()
            .next()
            .unwrap()
            .trim_start_matches("; ")
            .parse()
            .unwrap();
        let mut settings = AssembleOptions::default();
        settings.target_env = Some(env);
        let (words, map) =
            assemble_mapped(&text, &settings).unwrap_or_else(|error| panic!("{path:?}: {error}"));
        Case {
            name: path.display().to_string(),
            text,
            options: Options::new(env),
            words,
            map,
        }
    };
    paths.iter().map(|path| case(path)).collect()
}

fn errors_in(text: &str, options: &Options) -> Vec<Diagnostic> {
    validate(
        &Module::from_words(&assemble(text, &AssembleOptions::default()).unwrap()).unwrap(),
        options,
    )
}

const LIBRARY: &str = "OpCapability Shader OpCapability Linkage OpMemoryModel Logical GLSL450 %uint = OpTypeInt 32 0\n";

#[test]
fn each_marked_line_gets_its_errors_and_no_other_line_gets_any() {
    let mut faults = Vec::new();
    for Case {
        name,
        text,
        options,
        words,
        map,
    } in cases()
    {
        let errors = validate(&Module::from_words(&words).unwrap(), &options);
        let line_of = |error: &Diagnostic| {
            map.locate(text.as_bytes(), error.locations.first()?.word?)?
                .line
        };
        for (line, number) in text.lines().zip(1..) {
            let marks = line
                .split_once(" ; ")
                .map_or("", |(_, rest)| rest)
                .split_whitespace();
            let (vuids, rules): (Vec<&str>, Vec<&str>) =
                marks.partition(|mark| mark.ends_with(char::is_numeric));
            let found = Vec::from_iter(
                errors
                    .iter()
                    .filter(|error| line_of(error).unwrap_or(1) == number),
            );
            let is_named = |vuid: &&str| {
                found
                    .iter()
                    .flat_map(|error| &error.notes)
                    .any(|note| note.text.ends_with(vuid))
            };
            if !found.iter().map(|error| &*error.code).eq(rules) || !vuids.iter().all(is_named) {
                faults.push(format!(
                    "{name}:{number}: {line}\n  got {:?}",
                    Vec::from_iter(found.iter().map(|error| (&error.code, &error.message)))
                ));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn changed_modules_get_answers_with_places() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut validated = 0;
    for case in cases() {
        for _ in 0..300 {
            let mut words = case.words.clone();
            for _ in 0..rng.u32(1..4) {
                let at = rng.usize(HEADER_WORDS..words.len());
                words[at] = if words[at] >> 16 == 0 {
                    rng.u32(..words[3])
                } else {
                    words[at] ^ rng.u32(..4)
                };
            }
            let Ok(module) = Module::from_words(&words) else {
                continue;
            };
            let errors = validate(&module, &Options::new(*rng.choice(TargetEnv::ALL).unwrap()));
            let mut places = errors.iter().flat_map(|error| &error.locations);
            assert!(
                places.all(|place| place.word.and_then(|word| module.inst_at(word)).is_some()),
                "{errors:?}"
            );
            validated += 1;
        }
    }
    assert!(validated > 1000, "only {validated} modules could be read");
}

#[test]
fn a_limit_allows_its_own_number_and_no_more() {
    let nested = |depth: u32| {
        let structs =
            (1..=depth).map(|level| format!("%s{level} = OpTypeStruct %s{}\n", level - 1));
        format!(
            "{LIBRARY} %s0 = OpTypeFloat 32\n{}",
            String::from_iter(structs)
        )
    };
    let mut options = Options::default();
    assert!(errors_in(&nested(255), &options).is_empty());
    assert_eq!(
        Vec::from_iter(
            errors_in(&nested(300), &options)
                .iter()
                .map(|error| &*error.code)
        ),
        ["limit"]
    );
    options.limits.struct_depth = 300;
    assert!(errors_in(&nested(300), &options).is_empty());
}

#[test]
fn errors_stop_at_the_most_and_say_so() {
    let text = LIBRARY.to_owned()
        + &String::from_iter((0..500).map(|n| format!("%c{n} = OpConstantTrue %uint\n")));
    let errors = errors_in(&text, &Options::default());
    assert_eq!(errors.len(), MAX_ERRORS);
    assert!(errors[MAX_ERRORS - 1].notes[0].text.contains("stopped"));
}

#[test]
fn groups_cannot_multiply_decorations_without_end() {
    let decorations = "OpDecorate %group RelaxedPrecision\n".repeat(1100);
    let applied = format!(
        "{decorations} %group = OpDecorationGroup OpGroupDecorate %group {}",
        "%uint ".repeat(1000)
    );
    let errors = errors_in(
        &LIBRARY.replace("%uint =", &format!("{applied}\n%uint =")),
        &Options::default(),
    );
    assert_eq!(errors[0].code, "limit");
}

#[test]
fn an_edited_module_is_validated_as_it_would_be_written() {
    let mut module =
        Module::from_words(&assemble(LIBRARY, &AssembleOptions::default()).unwrap()).unwrap();
    module
        .insert(
            Place::Section(Section::Capabilities),
            Op::Capability,
            &spirula_spec::Capability::Int64,
        )
        .unwrap();
    assert_eq!(validate(&module, &Options::default()), []);
}
