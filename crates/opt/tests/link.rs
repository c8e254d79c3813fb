//! A generated program, cut into a library and its user, links back into one that computes the same.

use spirula_binary::{Binary, HEADER_WORDS, Id};
use spirula_generate::{Options, Program, generate};
use spirula_ir::{InstId, Module, Place, Section};
use spirula_opt::{LinkOptions, link};
use spirula_spec::{Capability, Decoration, LinkageType, Op, Version};

/// A copy of the program that defines the variables and functions for which `owns` holds, and imports the others.
/// Only the copy that `is_user` has the entry point.
fn half(program: &Program, is_user: bool, owns: impl Fn(Id) -> bool) -> Vec<u32> {
    let mut module = Module::from_words(&program.words).unwrap();
    let main = module.functions().last().unwrap();
    let remove = |module: &mut Module, all: Vec<InstId>| {
        all.into_iter().for_each(|inst| module.remove(inst))
    };
    if !is_user {
        let own = module
            .section(Section::EntryPoints)
            .chain(module.section(Section::ExecutionModes))
            .chain([main])
            .collect();
        remove(&mut module, own);
    }
    module
        .insert(
            Place::Section(Section::Capabilities),
            Op::Capability,
            &Capability::Linkage,
        )
        .unwrap();
    let variables = module
        .section(Section::Globals)
        .filter(|&inst| module.op(inst) == Op::Variable);
    for inst in
        Vec::from_iter(variables.chain(module.functions().filter(|&function| function != main)))
    {
        let id = module.inst(inst).result().unwrap();
        let words = module.inst(inst).words().to_vec();
        if module.has_decoration(id, Decoration::BuiltIn) {
            continue;
        }
        let linkage = if owns(id) {
            LinkageType::Export
        } else {
            LinkageType::Import
        };
        let name = id.to_string();
        let operands = (id, Decoration::LinkageAttributes, name.as_str(), linkage);
        module
            .insert(
                Place::Section(Section::Annotations),
                Op::Decorate,
                &operands,
            )
            .unwrap();
        match module.op(inst) {
            _ if owns(id) => {}
            Op::Variable => module.replace(inst, Op::Variable, &&words[1..4]).unwrap(),
            _ => {
                let blocks = module.blocks(inst).collect();
                remove(&mut module, blocks);
            }
        }
    }
    module.to_words()
}

fn halves(program: &Program, seed: u64) -> [Vec<u32>; 2] {
    let is_users = |id: Id| fastrand::Rng::with_seed(seed << 32 | u64::from(id.get())).bool();
    let mut halves =
        [true, false].map(|is_user| half(program, is_user, |id| is_users(id) == is_user));
    halves.rotate_left(seed as usize % 2);
    halves
}

fn linked(
    halves: &[Vec<u32>; 2],
    options: &LinkOptions,
) -> Result<Module, Vec<spirula_binary::Diagnostic>> {
    let [a, b] = halves
        .each_ref()
        .map(|words| Binary::from_words(words).unwrap());
    link(&[("a", &a), ("b", &b)], options)
}

#[test]
fn a_program_survives_being_cut_in_two() {
    let rules = spirula_val::Options::new("vulkan1.3".parse().unwrap());
    for seed in 0..60 {
        let program = generate(
            seed,
            &Options {
                invocations: 2,
                ..Options::mixed(seed)
            },
        );
        let words = linked(&halves(&program, seed), &LinkOptions::default())
            .unwrap()
            .to_words();
        let module = Module::from_words(&words).unwrap();
        let original = Module::from_words(&program.words).unwrap();
        assert_eq!(spirula_val::validate(&module, &rules), [], "seed {seed}");
        assert!(
            module.insts().count() <= original.insts().count(),
            "seed {seed}"
        );
        assert_eq!(
            Program {
                words,
                ..program.clone()
            }
            .evaluate(4),
            program.evaluate(4),
            "seed {seed}"
        );
    }
}

#[test]
fn damaged_inputs_give_errors_or_a_module_that_can_be_read() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut options = LinkOptions::default();
    let mut successes = 0;
    for seed in 0..10 {
        let original = halves(
            &generate(
                seed,
                &Options {
                    statements: 4,
                    ..Options::mixed(seed)
                },
            ),
            seed,
        );
        for _ in 0..40 {
            let mut halves = original.clone();
            let words = &mut halves[rng.usize(..2)];
            for _ in 0..rng.usize(1..4) {
                let at = rng.usize(HEADER_WORDS..words.len().min(400));
                words[at] = if words[at] >> 16 == 0 {
                    rng.u32(1..40)
                } else {
                    words[at]
                };
            }
            words[1] = if rng.bool() {
                words[1]
            } else {
                Version::LATEST.word()
            };
            (options.allow_partial_linkage, options.create_library) = (rng.bool(), rng.bool());
            (options.allow_pointer_mismatch, options.use_highest_version) = (rng.bool(), true);
            match linked(&halves, &options) {
                Ok(module) => {
                    Module::from_words(&module.to_words()).unwrap();
                    successes += 1;
                }
                Err(errors) => assert!(!errors.is_empty()),
            }
        }
    }
    assert!(successes > 100, "only {successes} were linked");
}
