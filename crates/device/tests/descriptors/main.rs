//! Descriptor arrays and device addresses, which the engines read from the host's tables in place.

mod counting;
#[path = "../support/mod.rs"]
mod support;

use std::sync::Arc;

use spirula_device::{
    Bindings, Descriptor, DescriptorSet, Dispatch, DynamicOffset, Engine, FindingKind, HostMemory,
    Options, Pipeline, VectorLevel,
};
use spirula_image::{Format, Image};
use spirula_ir::Module;

const LANES: usize = 8;
const CHOICES: u32 = 0;
const BUFFERS: u32 = 1;
const OTHER_BUFFERS: u32 = 2;
const IMAGES: u32 = 3;
const OTHER_IMAGES: u32 = 4;

/// Each body replaces an invocation's choice with a word that it found, unless it writes.
const READ_BUFFER: &str = "%word = OpAccessChain %to_word %buffers %index %zero %zero
    %value = OpLoad %uint %word
    OpStore %own %value";
const WRITE_BUFFER: &str = "%word = OpAccessChain %to_word %buffers %index %zero %zero
    OpStore %word %lane";
const WRITE_ADDRESS: &str = "%high = OpIAdd %uint %index %one
    %halves = OpCompositeConstruct %uint2 %zero %high
    %address = OpBitcast %ulong %halves
    %word = OpConvertUToPtr %to_far_word %address
    OpStore %word %lane Aligned 4";
const READ_IMAGE: &str = "%pointer = OpAccessChain %to_image %images %index
    %image = OpLoad %Image %pointer
    %texel = OpImageFetch %uint4 %image %origin
    %value = OpCompositeExtract %uint %texel 0
    OpStore %own %value";
/// In these two the first half of the lanes use one array and the rest another, so that the
/// lowering cannot know which array a pointer or an image is from.
const READ_EITHER_BUFFER: &str = "%first = OpAccessChain %to_word %buffers %index %zero %zero
    %second = OpAccessChain %to_word %other_buffers %index %zero %zero
    %word = OpSelect %to_word %is_early %first %second
    %value = OpLoad %uint %word
    OpStore %own %value";
const READ_EITHER_IMAGE: &str = "%first_pointer = OpAccessChain %to_image %images %index
    %second_pointer = OpAccessChain %to_image %other_images %index
    %first = OpLoad %Image %first_pointer
    %second = OpLoad %Image %second_pointer
    %image = OpSelect %Image %is_early %first %second
    %texel = OpImageFetch %uint4 %image %origin
    %value = OpCompositeExtract %uint %texel 0
    OpStore %own %value";

fn module(text: &str) -> Arc<Module> {
    let words = spirula_text::assemble(text, &Default::default()).unwrap();
    Arc::new(Module::from_words(&words).unwrap())
}

fn pipeline(body: &str, engine: Engine) -> Pipeline {
    let text = include_str!("shader.spvasm").replace("BODY", body);
    let mut options = Options::default();
    options.engine = engine;
    Pipeline::new(module(&text), &options).unwrap()
}

fn engines() -> Vec<Engine> {
    let widest = support::unchecked_engines().filter(|&(_, level)| level == VectorLevel::host());
    widest
        .map(|(engine, _)| engine)
        .chain([Engine::Check])
        .collect()
}

fn memory(words: &[u32]) -> HostMemory {
    HostMemory::from_bytes(bytemuck::cast_slice(words)).unwrap()
}

fn words(memory: &HostMemory) -> Vec<u32> {
    bytemuck::pod_collect_to_vec(&memory.to_vec())
}

fn buffer(word: u32) -> Descriptor {
    Descriptor::buffer(memory(&[word]))
}

/// An image of one texel.
fn image(word: u32, format: &str) -> Descriptor {
    let image = Image::new(Format::from_name(format).unwrap(), [1; 3]);
    Descriptor::image(memory(&[word]), image.view())
}

/// One workgroup, with a set that is bound before anything else is written to it.
struct Setup {
    set: DescriptorSet,
    choices: HostMemory,
    dispatch: Dispatch<'static>,
}

impl Setup {
    fn new() -> Self {
        let set = DescriptorSet::default();
        let mut dispatch = Dispatch::new([1; 3]);
        dispatch.bindings.bind_set(0, set.clone(), Vec::new());
        let choices = memory(&[0; LANES]);
        set.write(CHOICES, 0, Descriptor::buffer(choices.clone()))
            .unwrap();
        Self {
            set,
            choices,
            dispatch,
        }
    }

    fn write(&self, binding: u32, element: u32, descriptor: Descriptor) {
        self.set.write(binding, element, descriptor).unwrap();
    }

    /// Gives each lane its index, dispatches, and returns the kinds of the findings.
    fn run(&self, pipeline: &Pipeline, indices: [u32; LANES]) -> Vec<FindingKind> {
        self.choices.write(0, bytemuck::bytes_of(&indices)).unwrap();
        let outcome = pipeline.dispatch(&self.dispatch).unwrap();
        outcome
            .findings
            .iter()
            .map(|reported| reported.kind())
            .collect()
    }

    /// The same, but returns the word that each lane found.
    fn read(&self, pipeline: &Pipeline, indices: [u32; LANES]) -> Vec<u32> {
        self.run(pipeline, indices);
        words(&self.choices)
    }
}

#[test]
fn a_dispatch_allocates_no_more_among_many_descriptors_than_among_few() {
    let setup_of = |count: u32| {
        let mut setup = Setup::new();
        let buffers: Vec<HostMemory> = (0..count).map(|word| memory(&[word])).collect();
        for (memory, element) in buffers.iter().zip(0..) {
            setup.write(BUFFERS, element, Descriptor::buffer(memory.clone()));
            setup.write(IMAGES, element, image(element, "R32_UINT"));
        }
        setup.dispatch.bindings.set_addressable(&buffers);
        setup
    };
    let few = setup_of(LANES as u32);
    let many = setup_of(50_000);
    for engine in engines() {
        for body in [READ_BUFFER, WRITE_BUFFER, WRITE_ADDRESS, READ_IMAGE] {
            let pipeline = pipeline(body, engine);
            let cost = |setup: &Setup, first: u32| {
                let indices = std::array::from_fn(|lane| first + lane as u32);
                counting::bytes_allocated_by(|| assert_eq!(setup.run(&pipeline, indices), []))
            };
            // The first dispatch lowers a variant.
            cost(&few, 0);
            assert_eq!(cost(&many, 49_000), cost(&few, 0), "{engine:?}: {body}");
        }
    }
}

#[test]
fn seeded_updates_after_binding_are_seen_and_the_rest_reads_as_zero() {
    const LENGTH: u32 = 100;
    for engine in engines() {
        let from_buffers = pipeline(READ_EITHER_BUFFER, engine);
        let from_images = pipeline(READ_EITHER_IMAGE, engine);
        let rng = &mut fastrand::Rng::with_seed(3);
        let setup = Setup::new();
        // What each element of the first arrays, and of the other arrays, should hold.
        let mut model = [[0; LENGTH as usize]; 2];
        for round in 0..60 {
            for (array, [buffers, images]) in [[BUFFERS, IMAGES], [OTHER_BUFFERS, OTHER_IMAGES]]
                .into_iter()
                .enumerate()
            {
                let element = rng.u32(..LENGTH.min(2 + 2 * round));
                let word = rng.u32(1..256);
                let format = ["R8_UINT", "R16_UINT", "R32_UINT"][rng.usize(..3)];
                model[array][element as usize] = word;
                setup.write(buffers, element, buffer(word));
                setup.write(images, element, image(word, format));
            }
            let indices: [u32; LANES] = std::array::from_fn(|_| match rng.u32(..8) {
                0 => rng.u32(..),
                _ => rng.u32(..4 + 2 * round),
            });
            let word_for = |lane: usize| model[lane / 4].get(indices[lane] as usize).copied();
            let expected: Vec<u32> = (0..LANES).map(|lane| word_for(lane).unwrap_or(0)).collect();
            assert_eq!(
                setup.read(&from_buffers, indices),
                expected,
                "{engine:?} {round}"
            );
            assert_eq!(
                setup.read(&from_images, indices),
                expected,
                "{engine:?} {round}"
            );
        }
    }
}

#[test]
fn a_dynamic_offset_moves_only_its_own_element_and_only_while_it_is_bound() {
    for engine in engines() {
        let pipeline = pipeline(READ_BUFFER, engine);
        let mut setup = Setup::new();
        let mut descriptor = Descriptor::buffer(memory(&[10, 11, 12]));
        descriptor.size = Some(4);
        setup.write(BUFFERS, 0, descriptor.clone());
        setup.write(BUFFERS, 1, descriptor);
        let mut rebind = |bytes: u32| {
            let offset = DynamicOffset {
                binding: BUFFERS,
                element: 1,
                bytes,
            };
            setup
                .dispatch
                .bindings
                .bind_set(0, setup.set.clone(), vec![offset]);
            let indices = [0, 1, 0, 0, 0, 0, 0, 0u32];
            setup
                .choices
                .write(0, bytemuck::bytes_of(&indices))
                .unwrap();
            let outcome = pipeline.dispatch(&setup.dispatch);
            outcome
                .map(|_| words(&setup.choices)[..2].to_vec())
                .map_err(|error| error.message.clone())
        };
        assert_eq!(rebind(8), Ok(vec![10, 12]));
        assert_eq!(rebind(0), Ok(vec![10, 10]));
        assert_eq!(
            rebind(12),
            Err("0:1 is bound to bytes 12..16 of a buffer of 12".into())
        );
    }
}

#[test]
fn the_checker_sees_through_elements_and_addresses_to_the_bytes() {
    let whole = memory(&[0; 2 * LANES]);
    let word_at = |word: u64| whole.part(4 * word..4 * word + 4).unwrap();
    // The last entry is the same word as the third.
    let parts: Vec<HostMemory> = (0..LANES as u64).chain([2]).map(word_at).collect();
    let mut setup = Setup::new();
    for (part, element) in parts.iter().zip(0..) {
        setup.write(BUFFERS, element, Descriptor::buffer(part.clone()));
    }
    setup.dispatch.bindings.set_addressable(&parts);
    for body in [WRITE_BUFFER, WRITE_ADDRESS] {
        let pipeline = pipeline(body, Engine::Check);
        assert_eq!(setup.run(&pipeline, [0, 1, 2, 3, 4, 5, 6, 7]), []);
        assert_eq!(
            setup.run(&pipeline, [0, 1, 2, 3, 4, 5, 6, 8]),
            [FindingKind::DataRace]
        );
    }

    // The first lane writes, through the array, the choice that the second reads and never writes.
    setup.write(
        BUFFERS,
        0,
        Descriptor::buffer(setup.choices.part(4..8).unwrap()),
    );
    let findings = setup.run(
        &pipeline(WRITE_BUFFER, Engine::Check),
        [0, 1, 2, 3, 4, 5, 6, 7],
    );
    assert_eq!(findings, [FindingKind::DataRace]);
}

#[test]
fn a_clone_of_the_bindings_does_not_see_a_later_bind() {
    let choices = memory(&[0; LANES]);
    let mut bindings = Bindings::of_buffers(&[choices.clone(), memory(&[5])]).unwrap();
    let earlier = bindings.clone();
    bindings.bind(0, BUFFERS, 0, buffer(6)).unwrap();
    let pipeline = pipeline(READ_BUFFER, Engine::Vm);
    for (bindings, expected) in [(earlier, 5), (bindings, 6)] {
        choices.fill(&[0]);
        let mut dispatch = Dispatch::new([1; 3]);
        dispatch.bindings = bindings;
        pipeline.dispatch(&dispatch).unwrap();
        assert_eq!(words(&choices), [expected; LANES]);
    }
}

#[test]
fn too_many_arrays_are_refused_by_name() {
    let mut decorations = String::new();
    let mut variables = String::new();
    let mut loads = String::new();
    for n in 0..4001 {
        decorations += &format!("OpDecorate %array{n} Binding {n}\n");
        variables += &format!("%array{n} = OpVariable %to_blocks StorageBuffer\n");
        loads += &format!("%word{n} = OpAccessChain %to_word %array{n} %zero %zero %zero\n");
    }
    let text = include_str!("shader.spvasm")
        .replace("%void = ", &(decorations + "%void = "))
        .replace("%main = ", &(variables + "%main = "))
        .replace("BODY", &loads);
    let error = Pipeline::new(module(&text), &Options::default()).unwrap_err();
    assert_eq!(
        error.message,
        "4001 descriptor arrays are over the limit of 4000"
    );
}
