//! The general sampler, which an array of many formats gets, against the code that is specialised
//! to each format and sampler.

use fastrand::Rng;
use spirula_device::{Descriptor, Dispatch, Engine, HostMemory, Pipeline, VectorLevel};
use spirula_image::{Image, Numeric, Sampler, SamplerModes, View};
use spirula_lanes::BoundKinds;
use spirula_spec::ExecutionModel;

use crate::{Target, any, every_view, pipeline, targets};

/// The cases for each descriptor, which are one workgroup.
const CASES: usize = 16;
/// The scalars in the shader's result for a case.
const RESULT_WORDS: usize = 16;
const SIDE: u32 = 4;

/// The instructions that a shader runs beside a sample and a gather.
const FETCH_AND_GATHER: &str = "%third = OpImageFetch %SCALAR4 %image %texel
    %fourth = OpImageGather %SCALAR4 %sampled %place %three";
const FETCH_AND_COMPARE: &str = "%third = OpImageFetch %SCALAR4 %image %texel
    %passes = OpImageSampleDrefExplicitLod %float %sampled %place %reference Lod %lod
    %fourth = OpCompositeConstruct %float4 %passes %passes %passes %passes";
const GATHERS: &str = "%third = OpImageGather %SCALAR4 %sampled %place %zero
    %fourth = OpImageGather %SCALAR4 %sampled %place %three";

/// The images that one shader can take.
#[derive(Clone, Copy, Debug)]
struct Family {
    /// The shader's name for the type of a component.
    scalar: &'static str,
    is_cube: bool,
}

impl Family {
    fn pipeline(self, target: Target) -> Pipeline {
        let (dim, others) = match (self.is_cube, self.scalar) {
            (true, _) => ("Cube", GATHERS),
            (false, "float") => ("2D", FETCH_AND_COMPARE),
            (false, _) => ("2D", FETCH_AND_GATHER),
        };
        let text = include_str!("sample.spvasm").replace("OTHERS", others);
        let text = text.replace("SCALAR", self.scalar).replace("DIM", dim);
        pipeline(&text, ExecutionModel::GLCompute, target)
    }

    /// An image of random texels for each of its formats, with a random sampler. A null descriptor
    /// comes last.
    fn descriptors(self, rng: &mut Rng) -> Vec<Descriptor> {
        let is_member = |view: &View| {
            let scalar = match view.texel().numeric() {
                Numeric::Uint => "uint",
                Numeric::Sint => "int",
                _ => "float",
            };
            scalar == self.scalar && view.texel().first().bits <= 32
        };
        let mut descriptors = Vec::new();
        for plain in every_view([SIDE, SIDE, 1]).into_iter().filter(is_member) {
            let image = Image {
                levels: rng.u32(1..=3),
                layers: if self.is_cube { 6 } else { 1 },
                ..plain.image
            };
            let mut view = View {
                aspect: plain.aspect,
                ..image.view()
            };
            if rng.u32(..4) == 0 {
                view.swizzle = std::array::from_fn(|_| any(rng));
            }
            let texels: Vec<u8> = (0..image.bytes()).map(|_| rng.u8(..)).collect();
            descriptors.push(Descriptor::image(
                HostMemory::from_bytes(&texels).unwrap(),
                view,
            ));
        }
        descriptors.push(Descriptor::null_image());
        for descriptor in &mut descriptors {
            descriptor.sampler = Some(any_sampler(rng));
        }
        descriptors
    }
}

fn any_sampler(rng: &mut Rng) -> Sampler {
    Sampler {
        modes: SamplerModes {
            mag_filter: any(rng),
            min_filter: any(rng),
            mip_filter: any(rng),
            address: std::array::from_fn(|_| any(rng)),
            compare: any(rng),
            unnormalized: rng.u32(..8) == 0,
        },
        border: std::array::from_fn(|_| rng.f32() * 2.0),
        ..Sampler::default()
    }
}

/// A place and a level of detail, a texel, and the element of the array to use.
type Case = [u32; 8];

fn any_case(rng: &mut Rng, element: usize) -> Case {
    let [x, y, z] = std::array::from_fn(|_| (rng.f32() * 3.0 - 1.3).to_bits());
    let lod = (rng.f32() * 3.0 - 0.7).to_bits();
    [
        x,
        y,
        z,
        lod,
        rng.u32(..SIDE),
        rng.u32(..SIDE),
        element as u32,
        0,
    ]
}

/// Runs some cases with `descriptors` bound from the element `first` on, and gives the results.
fn run(pipeline: &Pipeline, first: usize, descriptors: &[Descriptor], cases: &[Case]) -> Vec<u32> {
    let mut results = vec![0; cases.len() * RESULT_WORDS];
    let input = HostMemory::from_bytes(bytemuck::cast_slice(cases)).unwrap();
    let output = HostMemory::new(size_of_val(&results[..]) as u64).unwrap();
    let mut dispatch = Dispatch::new([(cases.len() / CASES) as u32, 1, 1]);
    let bindings = &mut dispatch.bindings;
    for (descriptor, element) in descriptors.iter().zip(first as u32..) {
        bindings.bind(0, 0, element, descriptor.clone()).unwrap();
    }
    bindings.bind(0, 1, 0, Descriptor::buffer(input)).unwrap();
    bindings
        .bind(0, 2, 0, Descriptor::buffer(output.clone()))
        .unwrap();
    pipeline.dispatch(&dispatch).unwrap();
    output
        .read(0, bytemuck::cast_slice_mut(&mut results))
        .unwrap();
    results
}

fn assert_general_is_specialised(family: Family, seed: u64, general_targets: &[Target]) {
    let rng = &mut Rng::with_seed(seed);
    let descriptors = family.descriptors(rng);
    let count = descriptors.len();
    let cases: Vec<Case> = (0..count * CASES)
        .map(|n| any_case(rng, n / CASES))
        .collect();

    let specialised = family.pipeline((Engine::Vm, VectorLevel::host()));
    let mut expected = Vec::new();
    for (element, own_cases) in cases.chunks(CASES).enumerate() {
        expected.extend(run(
            &specialised,
            element,
            &descriptors[element..=element],
            own_cases,
        ));
    }
    assert_eq!(specialised.variant_count(), count);
    assert!(expected.iter().filter(|&&word| word != 0).count() > expected.len() / 3);

    // Neighbouring lanes agree on a format in the first half, and differ in the second.
    let mut order: Vec<usize> = (0..cases.len()).collect();
    rng.shuffle(&mut order);
    order.splice(..0, 0..cases.len());
    let reordered: Vec<Case> = order.iter().map(|&case| cases[case]).collect();
    for &target in general_targets {
        let results = run(&family.pipeline(target), 0, &descriptors, &reordered);
        for (actual, &case) in results.chunks(RESULT_WORDS).zip(&order) {
            let expected = &expected[case * RESULT_WORDS..][..RESULT_WORDS];
            // No engine promises the payload of a NaN.
            let is_nan = |bits: u32| family.scalar == "float" && f32::from_bits(bits).is_nan();
            let agree = |(&a, &b): (&u32, &u32)| a == b || (is_nan(a) && is_nan(b));
            assert!(
                actual.iter().zip(expected).all(agree),
                "{actual:x?}, not {expected:x?}, on {target:?} for {:?}",
                descriptors[case / CASES]
            );
        }
    }
}

/// Each engine once, with the widest vectors.
fn each_engine() -> Vec<Target> {
    let widest = |&(_, level): &Target| level == VectorLevel::host();
    targets().into_iter().filter(widest).collect()
}

#[test]
fn the_general_sampler_gives_the_specialised_bits_for_every_format() {
    for (scalar, seed) in ["float", "uint", "int"].into_iter().zip(0..) {
        let flat = Family {
            scalar,
            is_cube: false,
        };
        assert_general_is_specialised(flat, seed, &each_engine());
    }
}

#[test]
fn it_does_for_cubes_too() {
    for (scalar, seed) in ["float", "int"].into_iter().zip(0..) {
        let cubes = Family {
            scalar,
            is_cube: true,
        };
        assert_general_is_specialised(cubes, seed, &[(Engine::Vm, VectorLevel::host())]);
    }
}

#[test]
fn an_array_that_gains_formats_and_samplers_soon_stops_needing_variants() {
    let family = Family {
        scalar: "float",
        is_cube: false,
    };
    let rng = &mut Rng::with_seed(0);
    let descriptors = family.descriptors(rng);
    let pipeline = family.pipeline((Engine::Vm, VectorLevel::host()));
    for count in 1..=descriptors.len() {
        run(
            &pipeline,
            0,
            &descriptors[..count],
            &[any_case(rng, 0); CASES],
        );
    }
    assert_eq!(pipeline.variant_count(), BoundKinds::MOST_SPECIALISED + 1);
}
