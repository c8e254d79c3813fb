//! Shaders read and write every format as the host does.

use spirula_device::{Bindings, Descriptor, Dispatch, Engine, HostMemory};
use spirula_image::{Channel, Numeric, Texel, View};
use spirula_spec::ExecutionModel;

use crate::{Target, every_view, pipeline, targets};

const TEXELS: usize = 256;
const WORKGROUP: usize = 64;
const EDGES: [f64; 12] = [
    0.0,
    1.0,
    -1.0,
    0.5,
    2.0,
    1e-7,
    65504.0,
    1e9,
    -1e9,
    f64::INFINITY,
    f64::NEG_INFINITY,
    f64::NAN,
];

/// The type in which a shader holds a texel's components, described as a channel.
fn component_type(texel: &Texel) -> Channel {
    let channel = texel.first();
    let is_integer = channel.numeric.is_integer();
    Channel {
        offset: 0,
        bits: channel.bits.max(32),
        numeric: if is_integer {
            channel.numeric
        } else {
            Numeric::Sfloat
        },
    }
}

fn shader(component: Channel) -> String {
    let bits = component.bits;
    let scalar = match component.numeric {
        Numeric::Sfloat => format!("%scalar = OpTypeFloat {bits}"),
        Numeric::Sint => format!("%scalar = OpTypeInt {bits} 1"),
        _ => format!("%scalar = OpTypeInt {bits} 0"),
    };
    include_str!("copy.spvasm").replace("SCALAR", &scalar)
}

/// What one run of the shader did.
struct Copied {
    /// The components that it read from the stored texels.
    read: Vec<u8>,
    /// The texels that it wrote for the given components.
    written: Vec<u8>,
}

fn copy(view: View, target: Target, stored: &[u8], given: &[u8]) -> Copied {
    let source = HostMemory::from_bytes(stored).unwrap();
    let destination = HostMemory::new(source.len()).unwrap();
    let components = HostMemory::from_bytes(given).unwrap();
    let descriptors = [
        Descriptor::image(source, view),
        Descriptor::image(destination.clone(), view),
        Descriptor::buffer(components.clone()),
    ];
    let mut bindings = Bindings::default();
    for (descriptor, binding) in descriptors.into_iter().zip(0..) {
        bindings.bind(0, binding, 0, descriptor).unwrap();
    }
    let mut dispatch = Dispatch::new([(TEXELS / WORKGROUP) as u32, 1, 1]);
    dispatch.bindings = bindings;
    let text = shader(component_type(view.texel()));
    let outcome = pipeline(&text, ExecutionModel::GLCompute, target)
        .dispatch(&dispatch)
        .unwrap();
    assert!(
        outcome.is_empty() || target.0 != Engine::Check,
        "{view:?}: {outcome:?}"
    );
    Copied {
        read: components.to_vec(),
        written: destination.to_vec(),
    }
}

fn assert_read_as_on_host(texel: &Texel, stored: &[u8], read: &[u8], case: &str) {
    let component = component_type(texel);
    let tolerance = if texel.numeric() == Numeric::Srgb {
        5e-5
    } else {
        0.0
    };
    let expected = stored
        .chunks(texel.bytes as usize)
        .flat_map(|bytes| texel.decode(bytes));
    for (expected, read) in expected.zip(read.chunks(component.bits as usize / 8)) {
        let expected = component.decode(component.encode(expected));
        let read = component.decode(component.get(read));
        let is_close = (read - expected).abs() <= tolerance * expected;
        assert!(
            read == expected || is_close || (read.is_nan() && expected.is_nan()),
            "{case}: {read}, not {expected}"
        );
    }
}

fn assert_written_as_on_host(texel: &Texel, given: &[u8], written: &[u8], case: &str) {
    let component = component_type(texel);
    let numbers = given.chunks(component.bits as usize / 8);
    let numbers: Vec<f64> = numbers
        .map(|bytes| component.decode(component.get(bytes)))
        .collect();
    for (&color, written) in numbers
        .as_chunks()
        .0
        .iter()
        .zip(written.chunks(texel.bytes as usize))
    {
        let mut expected = vec![0; written.len()];
        texel.encode(color, &mut expected);
        assert_eq!(written, expected, "{case}: {color:?}");
    }
}

#[test]
fn every_format_is_read_and_written_as_on_the_host() {
    let mut rng = fastrand::Rng::with_seed(1);
    // Each view gets two engines, in turn.
    let views = every_view([TEXELS as u32, 1, 1])
        .into_iter()
        .flat_map(|view| [view; 2]);
    for (view, target) in views.zip(targets().into_iter().cycle()) {
        let texel = view.texel();
        let component = component_type(texel);
        // Every byte comes once, and then random ones.
        let byte = |at: usize| u8::try_from(at).unwrap_or_else(|_| rng.u8(..));
        let stored: Vec<u8> = (0..TEXELS * texel.bytes as usize).map(byte).collect();
        let mut given = Vec::new();
        for n in 0..4 * TEXELS {
            let random = || (rng.f64() * 2.5 - 1.0) * [1.0, 1.0, 300.0][n % 3];
            let number = EDGES.get(n / 4).copied().unwrap_or_else(random);
            given.extend(&component.encode(number).to_le_bytes()[..component.bits as usize / 8]);
        }

        let Copied { read, written } = copy(view, target, &stored, &given);
        let case = format!("{} {:?} on {target:?}", view.image.format, view.aspect);
        assert_read_as_on_host(texel, &stored, &read, &case);
        assert_written_as_on_host(texel, &given, &written, &case);
    }
}
