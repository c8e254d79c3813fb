//! A generated program, cut into a library and its user, links back into one that computes the
//! same.

use fastrand::Rng;
use spirula_binary::{Binary, Diagnostic, HEADER_WORDS, Id};
use spirula_generate::{Options, Program, generate};
use spirula_ir::{InstId, Module, Place, Section};
use spirula_opt::{LinkOptions, link};
use spirula_spec::{Capability, Decoration, LinkageType, Op, Version};

#[derive(Clone, Copy, PartialEq)]
enum Half {
    /// The one with the entry point.
    User,
    Library,
}

/// A copy of the program that defines the variables and functions that `owner_of` gives to `half`,
/// and imports the others.
fn cut(program: &Program, half: Half, owner_of: impl Fn(Id) -> Half) -> Vec<u32> {
    let mut module = Module::from_words(&program.words).unwrap();
    let main = module.functions().last().unwrap();
    let mut unwanted = Vec::new();
    if half == Half::Library {
        unwanted.extend(module.section(Section::EntryPoints));
        unwanted.extend(module.section(Section::ExecutionModes));
        unwanted.push(main);
    }
    let capabilities = Place::Section(Section::Capabilities);
    module
        .insert(capabilities, Op::Capability, &Capability::Linkage)
        .unwrap();

    let variables = module
        .section(Section::Globals)
        .filter(|&inst| module.op(inst) == Op::Variable);
    let functions = module.functions().filter(|&function| function != main);
    let symbols: Vec<InstId> = variables.chain(functions).collect();
    for inst in symbols {
        let id = module.result(inst).unwrap();
        if module.has_decoration(id, Decoration::BuiltIn) {
            continue;
        }
        if owner_of(id) == half {
            add_linkage(&mut module, id, LinkageType::Export);
            continue;
        }
        add_linkage(&mut module, id, LinkageType::Import);
        if module.op(inst) == Op::Variable {
            let without_initialiser = module.inst(inst).words()[1..4].to_vec();
            module
                .replace(inst, Op::Variable, &without_initialiser)
                .unwrap();
        } else {
            unwanted.extend(module.blocks(inst));
        }
    }
    for inst in unwanted {
        module.remove(inst);
    }
    module.to_words()
}

fn add_linkage(module: &mut Module, id: Id, linkage: LinkageType) {
    let name = id.to_string();
    let operands = (id, Decoration::LinkageAttributes, name.as_str(), linkage);
    let annotations = Place::Section(Section::Annotations);
    module.insert(annotations, Op::Decorate, &operands).unwrap();
}

/// The two halves of a program. The seed decides which gets each symbol, and which comes first.
fn halves(program: &Program, seed: u64) -> [Vec<u32>; 2] {
    let owner_of = |id: Id| {
        let mut rng = Rng::with_seed((seed << 32) | u64::from(id.get()));
        if rng.bool() {
            Half::User
        } else {
            Half::Library
        }
    };
    let mut halves = [Half::User, Half::Library].map(|half| cut(program, half, owner_of));
    halves.rotate_left(seed as usize % 2);
    halves
}

fn link_halves(halves: &[Vec<u32>; 2], options: &LinkOptions) -> Result<Module, Vec<Diagnostic>> {
    let first = Binary::from_words(&halves[0]).unwrap();
    let second = Binary::from_words(&halves[1]).unwrap();
    link(&[("first", &first), ("second", &second)], options)
}

#[test]
fn a_program_survives_being_cut_in_two() {
    let rules = spirula_val::Options::new("vulkan1.3".parse().unwrap());
    for seed in 0..60 {
        let shape = Options {
            invocations: 2,
            ..Options::mixed(seed)
        };
        let program = generate(seed, &shape);
        let linked = link_halves(&halves(&program, seed), &LinkOptions::default()).unwrap();
        let words = linked.to_words();

        let module = Module::from_words(&words).unwrap();
        let original = Module::from_words(&program.words).unwrap();
        assert_eq!(spirula_val::validate(&module, &rules), [], "seed {seed}");
        assert!(
            module.insts().count() <= original.insts().count(),
            "seed {seed}"
        );
        let relinked = Program {
            words,
            ..program.clone()
        };
        assert_eq!(relinked.evaluate(4), program.evaluate(4), "seed {seed}");
    }
}

/// Changes a few operands among the declarations, and perhaps the version.
fn damage(words: &mut [u32], rng: &mut Rng) {
    const VERSION_WORD: usize = 1;
    for _ in 0..rng.usize(1..4) {
        let index = rng.usize(HEADER_WORDS..words.len().min(400));
        // A word with an opcode has its instruction's length in its high half.
        let is_operand = words[index] >> 16 == 0;
        if is_operand {
            words[index] = rng.u32(1..40);
        }
    }
    if rng.bool() {
        words[VERSION_WORD] = Version::LATEST.word();
    }
}

#[test]
fn damaged_inputs_give_errors_or_a_module_that_can_be_read() {
    let mut rng = Rng::with_seed(1);
    let mut successes = 0;
    for seed in 0..10 {
        let shape = Options {
            statements: 4,
            ..Options::mixed(seed)
        };
        let original = halves(&generate(seed, &shape), seed);
        for _ in 0..40 {
            let mut halves = original.clone();
            damage(&mut halves[rng.usize(..2)], &mut rng);
            let mut options = LinkOptions::default();
            options.allow_partial_linkage = rng.bool();
            options.create_library = rng.bool();
            options.allow_pointer_mismatch = rng.bool();
            options.use_highest_version = true;
            match link_halves(&halves, &options) {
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
