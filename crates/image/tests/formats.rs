//! The format table, against numbers and bytes worked out from Vulkan's descriptions; and layouts.

use spirula_image::*;

fn named(name: &str) -> Format {
    Format::from_name(name).unwrap()
}

#[test]
fn formats_have_their_numbers_and_bytes() {
    let rows: [(&str, u32, Color, &[u8]); 12] = [
        ("R4G4_UNORM_PACK8", 1, [1.0, 0.2, 0.0, 1.0], &[0xf3]),
        (
            "A1R5G5B5_UNORM_PACK16",
            8,
            [1.0, 0.0, 0.0, 1.0],
            &[0x00, 0xfc],
        ),
        (
            "B8G8R8_SNORM",
            31,
            [1.0, 0.0, -1.0, 1.0],
            &[0x81, 0x00, 0x7f],
        ),
        (
            "A8B8G8R8_SRGB_PACK32",
            57,
            [1.0, 0.0, 0.0, 0.2],
            &[0xff, 0x00, 0x00, 0x33],
        ),
        (
            "A2B10G10R10_SINT_PACK32",
            69,
            [-1.0, 2.0, 0.0, -2.0],
            &[0xff, 0x0b, 0x00, 0x80],
        ),
        (
            "R16G16_SFLOAT",
            83,
            [1.0, -2.0, 0.0, 1.0],
            &[0x00, 0x3c, 0x00, 0xc0],
        ),
        (
            "R64_SFLOAT",
            112,
            [2.0, 0.0, 0.0, 1.0],
            &[0, 0, 0, 0, 0, 0, 0, 0x40],
        ),
        (
            "B10G11R11_UFLOAT_PACK32",
            122,
            [1.0, 0.0, 2.0, 1.0],
            &[0xc0, 0x03, 0x00, 0x80],
        ),
        (
            "E5B9G9R9_UFLOAT_PACK32",
            123,
            [1.0, 0.5, 0.0, 1.0],
            &[0x00, 0x01, 0x01, 0x80],
        ),
        (
            "X8_D24_UNORM_PACK32",
            125,
            [1.0, 0.0, 0.0, 1.0],
            &[0xff, 0xff, 0xff, 0x00],
        ),
        (
            "D32_SFLOAT_S8_UINT",
            130,
            [1.0, 0.0, 0.0, 1.0],
            &[0, 0, 0x80, 0x3f, 0, 0, 0, 0],
        ),
        ("A8_UNORM", 1_000_470_001, [0.0, 0.0, 0.0, 0.2], &[0x33]),
    ];
    for (name, number, color, bytes) in rows {
        let format = named(name);
        let mut encoded = vec![0; named(name).bytes() as usize];
        format.texel().encode(color, &mut encoded);
        assert_eq!(
            (
                Format::from_number(number),
                &encoded[..],
                format.texel().decode(bytes)
            ),
            (Some(format), bytes, color)
        );
    }
    assert!(Format::all().map(Format::number).take(130).eq(1..=130));
    let constants = [
        Format::R8G8B8A8_UNORM,
        Format::R8G8B8A8_SRGB,
        Format::B8G8R8A8_UNORM,
        Format::R32G32B32A32_SFLOAT,
        Format::D32_SFLOAT,
    ];
    assert_eq!(constants.map(Format::number), [37, 43, 44, 109, 126]);
}

#[test]
fn small_channels_keep_their_bits_through_numbers() {
    for channel in Format::all()
        .flat_map(|it| it.texel().channels)
        .flatten()
        .filter(|it| it.bits <= 11 && it.bits != 9)
    {
        for bits in (0..=channel.mask()).filter(|&bits| !channel.decode(bits).is_nan()) {
            // A signed normalised channel spells -1 twice.
            let is_second = channel.numeric == Numeric::Snorm && bits == channel.greatest() + 1;
            assert_eq!(
                channel.encode(channel.decode(bits)),
                bits + u64::from(is_second),
                "{channel:?}"
            );
        }
    }
}

#[test]
fn levels_follow_one_another_and_bad_images_are_named() {
    let image = Image {
        layers: 3,
        levels: 3,
        ..Image::new(named("R8G8_UNORM"), [5, 2, 1])
    };
    assert_eq!(
        [image.offset(1, 0), image.offset(2, 1), image.bytes()],
        [60, 74, 78]
    );
    let bad = [
        (
            View {
                base_layer: 2,
                ..image.view()
            },
            "a view has the layers 2..5, but its image has 3",
        ),
        (
            Image { levels: 4, ..image }.view(),
            "5 x 2 x 1 of R8G8_UNORM in 3 layers cannot have 4 levels",
        ),
        (
            Image::new(image.format, [16384; 3]).view(),
            "takes 8796093022208 bytes, over the limit of 2 GiB",
        ),
        (
            Image::new(image.format, [u32::MAX; 3]).view(),
            "is over the limit of 16384 on a side",
        ),
    ];
    bad.iter()
        .for_each(|(view, why)| assert!(view.check().unwrap_err().message.ends_with(why), "{why}"));
}
