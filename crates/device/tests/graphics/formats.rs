//! Shaders read and write every format as the host does.

use spirula_device::{Binding, Buffer, Dispatch, Engine};
use spirula_image::{Aspect, Channel, Choice, Format, Image, Numeric, View};
use spirula_spec::ExecutionModel;

use crate::{engines, pipeline};

const TEXELS: usize = 256;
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

/// The type in which a shader holds a channel's numbers.
fn holder(channel: Channel) -> Channel {
    let numeric = if channel.numeric.is_integer() {
        channel.numeric
    } else {
        Numeric::Sfloat
    };
    Channel {
        offset: 0,
        bits: channel.bits.max(32),
        numeric,
    }
}

fn shader(holder: Channel) -> String {
    let scalar = match (holder.numeric, holder.bits) {
        (Numeric::Sfloat, bits) => format!("%scalar = OpTypeFloat {bits}"),
        (numeric, bits) => format!(
            "%scalar = OpTypeInt {bits} {}",
            u32::from(numeric == Numeric::Sint)
        ),
    };
    include_str!("copy.spvasm").replace("SCALAR", &scalar)
}

#[test]
fn every_format_is_read_and_written_as_on_the_host() {
    let mut rng = fastrand::Rng::with_seed(1);
    let engines = engines();
    let views = Format::all().flat_map(|format| {
        let whole = Image::new(format, [TEXELS as u32, 1, 1]).view();
        Aspect::ALL
            .iter()
            .filter(move |&&it| format.aspect(it).is_some())
            .map(move |&aspect| View { aspect, ..whole })
    });
    for (view, &engine) in views.flat_map(|view| [view; 2]).zip(engines.iter().cycle()) {
        let texel = view.texel();
        let case = format!("{} {:?} on {engine:?}", view.image.format, view.aspect);
        let holder = holder(texel.first());
        let size = texel.bytes as usize;
        let bytes = holder.bits as usize / 8;
        let stored = Vec::from_iter(
            (0..TEXELS * size).map(|at| if at < 256 { at as u8 } else { rng.u8(..) }),
        );
        let number = |n: usize| {
            EDGES
                .get(n / 4)
                .copied()
                .unwrap_or_else(|| (rng.f64() * 2.5 - 1.0) * [1.0, 1.0, 300.0][n % 3])
        };
        let given = Vec::from_iter((0..4 * TEXELS).map(number).map(|it| holder.encode(it)));
        let values = Vec::from_iter(
            given
                .iter()
                .flat_map(|bits| bits.to_le_bytes().into_iter().take(bytes)),
        );
        let mut buffers =
            [&stored, &vec![0; stored.len()], &values].map(|it| Buffer::from_bytes(it).unwrap());
        let mut dispatch = Dispatch::new([TEXELS as u32 / 64, 1, 1]);
        dispatch.bindings = Vec::from_iter((0..3).map(|n| Binding::new(0, n, n as usize)));
        dispatch
            .bindings
            .iter_mut()
            .for_each(|binding| binding.view = Some(view));
        let found = pipeline(&shader(holder), ExecutionModel::GLCompute, engine)
            .dispatch(&mut buffers, &dispatch)
            .unwrap();
        assert!(
            found.is_empty() || engine.0 != Engine::Check,
            "{case}: {found:?}"
        );

        let tolerance = if texel.numeric() == Numeric::Srgb {
            5e-5
        } else {
            0.0
        };
        let expected = stored.chunks(size).flat_map(|it| texel.decode(it));
        for (expected, read) in expected.zip(buffers[2].bytes().chunks(bytes)) {
            let [expected, read] =
                [holder.encode(expected), holder.get(read)].map(|bits| holder.decode(bits));
            let is_close = (read - expected).abs() <= tolerance * expected;
            assert!(
                read == expected || is_close || (read.is_nan() && expected.is_nan()),
                "{case}: {read}, not {expected}"
            );
        }
        for (given, written) in given.chunks(4).zip(buffers[1].bytes().chunks(size)) {
            let color = std::array::from_fn(|n| holder.decode(given[n]));
            let mut expected = vec![0; size];
            texel.encode(color, &mut expected);
            assert_eq!(written, expected, "{case}: {color:?}");
        }
    }
}
