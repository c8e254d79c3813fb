//! Reading and writing keeps every word, and damage to a module gives an error or a module that can
//! be asked anything.

use spirula_binary::{Binary, HEADER_WORDS, Id};
use spirula_ir::{Constants, Layouts, Module, SpecValues, reflect};

use crate::{Sample, constants, decorations, layouts, positions};

const GENERATOR_WORD: usize = 2;
const BOUND_WORD: usize = 3;

fn samples() -> Vec<Sample> {
    let others = [constants::SPECIALISED, decorations::GROUPS, layouts::TYPES].map(Sample::new);
    positions::dialects()
        .map(|(_, sample)| sample)
        .chain(others)
        .collect()
}

#[test]
fn a_module_comes_back_word_for_word_from_either_byte_order() {
    for Sample { mut words, .. } in samples() {
        // Another tool's number and a loose bound must be kept too.
        words[GENERATOR_WORD] = 0x0008_000b;
        words[BOUND_WORD] += 7;
        let big_endian: Vec<u8> = words.iter().flat_map(|word| word.to_be_bytes()).collect();
        let little_endian = Module::from_words(&words).unwrap().to_bytes();
        for bytes in [big_endian, little_endian] {
            assert_eq!(Module::from_bytes(&bytes).unwrap().to_words(), words);
        }
    }
}

#[test]
fn the_tree_is_written_with_every_instruction_and_marker() {
    for Sample {
        words, mut module, ..
    } in samples()
    {
        // Any edit makes the module write its tree. The markers that end a line or a scope then get
        // new ids.
        module.set_version(module.version());
        let without_marker_ids = |words: &[u32]| {
            let module = Module::from_words(words).unwrap();
            let mut instructions = Vec::new();
            for (id, inst) in module.all_with_words() {
                let result = inst.result().filter(|_| !module.is_marker(id));
                instructions.push((
                    inst.op(),
                    inst.result_type(),
                    result,
                    inst.arguments().to_vec(),
                ));
            }
            instructions
        };
        assert_eq!(
            without_marker_ids(&module.to_words()),
            without_marker_ids(&words)
        );
    }
}

#[test]
fn renumbering_there_and_back_changes_nothing() {
    for Sample {
        words, mut module, ..
    } in samples()
    {
        let mirror = |id: Id| Id::new(words[BOUND_WORD] - id.get()).unwrap();
        module.renumber(mirror).unwrap();
        assert_ne!(module.to_words(), words);
        module.renumber(mirror).unwrap();
        assert_eq!(module.to_words(), words);
    }
}

/// Asks every question that has no precondition.
fn query_everything(module: &Module) {
    let constants = Constants::specialised(module, &SpecValues::new());
    let mut layouts = Layouts::new(module, &constants);
    for inst in module.insts() {
        module.frames(inst);
        let Some(id) = module.result(inst) else {
            continue;
        };
        _ = layouts.of(id.as_type());
        module.source_text(id);
        module.decorations(id).count();
        for used in module.uses(id) {
            assert_eq!(module.inst(used.inst).words()[used.word], id.get());
        }
    }
    for function in module.functions() {
        module.cfg(function);
    }
    reflect::spec_constants(module);
    for entry in reflect::entry_points(module) {
        entry.workgroup_size(module, &constants);
        _ = entry.resources(module, &constants);
    }
}

#[test]
fn a_damaged_module_is_refused_or_kept_as_it_is() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut read = 0;
    for sample in samples() {
        for _ in 0..300 {
            let mut words = sample.words.clone();
            for _ in 0..rng.usize(1..3) {
                let at = rng.usize(HEADER_WORDS..words.len());
                let another_id = rng.u32(..words[BOUND_WORD]);
                let one_bit_flipped = words[at] ^ 1 << rng.u32(..32);
                words[at] = rng.choice([another_id, one_bit_flipped, u32::MAX]).unwrap();
            }
            match Module::read(&Binary::from_words(&words).unwrap()) {
                Ok(module) => {
                    query_everything(&module);
                    assert_eq!(module.to_words(), words);
                    read += 1;
                }
                Err(error) => assert!(error.locations[0].word.is_some(), "{error:?}"),
            }
        }
    }
    assert!(read > 400, "only {read} could be read");
}
