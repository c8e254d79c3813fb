//! The format table, against numbers and bytes worked out from Vulkan's descriptions; and layouts.

use spirula_image::*;

fn named(name: &str) -> Format {
    Format::from_name(name).unwrap()
}

/// Asserts that a format has a number, and that it holds a colour in some bytes.
fn assert_holds(name: &str, number: u32, color: Color, bytes: &[u8]) {
    let format = named(name);
    assert_eq!(Format::from_number(number), Some(format));
    assert_eq!(format.texel().decode(bytes), color, "{name}");
    let mut encoded = vec![0; format.bytes() as usize];
    format.texel().encode(color, &mut encoded);
    assert_eq!(encoded, bytes, "{name}");
}

#[test]
#[rustfmt::skip]
fn formats_have_their_numbers_and_bytes() {
    assert_holds("R4G4_UNORM_PACK8", 1, [1.0, 0.2, 0.0, 1.0], &[0xf3]);
    assert_holds("A1R5G5B5_UNORM_PACK16", 8, [1.0, 0.0, 0.0, 1.0], &[0x00, 0xfc]);
    assert_holds("B8G8R8_SNORM", 31, [1.0, 0.0, -1.0, 1.0], &[0x81, 0x00, 0x7f]);
    assert_holds("A8B8G8R8_SRGB_PACK32", 57, [1.0, 0.0, 0.0, 0.2], &[0xff, 0x00, 0x00, 0x33]);
    assert_holds("A2B10G10R10_SINT_PACK32", 69, [-1.0, 2.0, 0.0, -2.0], &[0xff, 0x0b, 0x00, 0x80]);
    assert_holds("R16G16_SFLOAT", 83, [1.0, -2.0, 0.0, 1.0], &[0x00, 0x3c, 0x00, 0xc0]);
    assert_holds("R64_SFLOAT", 112, [2.0, 0.0, 0.0, 1.0], &[0, 0, 0, 0, 0, 0, 0, 0x40]);
    assert_holds("B10G11R11_UFLOAT_PACK32", 122, [1.0, 0.0, 2.0, 1.0], &[0xc0, 0x03, 0x00, 0x80]);
    assert_holds("E5B9G9R9_UFLOAT_PACK32", 123, [1.0, 0.5, 0.0, 1.0], &[0x00, 0x01, 0x01, 0x80]);
    assert_holds("X8_D24_UNORM_PACK32", 125, [1.0, 0.0, 0.0, 1.0], &[0xff, 0xff, 0xff, 0x00]);
    assert_holds("D32_SFLOAT_S8_UINT", 130, [1.0, 0.0, 0.0, 1.0], &[0, 0, 0x80, 0x3f, 0, 0, 0, 0]);
    assert_holds("A8_UNORM", 1_000_470_001, [0.0, 0.0, 0.0, 0.2], &[0x33]);
}

#[test]
fn the_core_formats_are_all_there_and_the_constants_name_the_right_ones() {
    assert!(Format::all().map(Format::number).take(130).eq(1..=130));
    assert_eq!(Format::R8G8B8A8_UNORM.name(), "R8G8B8A8_UNORM");
    assert_eq!(Format::R8G8B8A8_SRGB.name(), "R8G8B8A8_SRGB");
    assert_eq!(Format::B8G8R8A8_UNORM.name(), "B8G8R8A8_UNORM");
    assert_eq!(Format::R32G32B32A32_SFLOAT.name(), "R32G32B32A32_SFLOAT");
    assert_eq!(Format::D32_SFLOAT.name(), "D32_SFLOAT");
}

#[test]
fn small_channels_keep_their_bits_through_numbers() {
    let texels = Format::all()
        .map(Format::texel)
        .filter(|texel| !texel.shares_exponent);
    let channels = texels.flat_map(|texel| texel.channels).flatten();
    for channel in channels.filter(|channel| channel.bits <= 11) {
        for bits in (0..=channel.mask()).filter(|&bits| !channel.decode(bits).is_nan()) {
            // A signed normalised channel has two ways to write -1, and encodes it as the greater.
            let is_least = channel.numeric == Numeric::Snorm && bits == channel.greatest() + 1;
            let expected = bits + u64::from(is_least);
            assert_eq!(
                channel.encode(channel.decode(bits)),
                expected,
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
    assert_eq!(image.offset(1, 0), 60);
    assert_eq!(image.offset(2, 1), 74);
    assert_eq!(image.bytes(), 78);

    let assert_refused = |view: View, why: &str| {
        let error = view.check().unwrap_err();
        assert!(error.message.ends_with(why), "{error}");
    };
    assert_refused(
        View {
            base_layer: 2,
            ..image.view()
        },
        "a view has the layers 2..5, but its image has 3",
    );
    assert_refused(
        Image { levels: 4, ..image }.view(),
        "5 x 2 x 1 of R8G8_UNORM in 3 layers cannot have 4 levels",
    );
    assert_refused(
        Image::new(image.format, [16384; 3]).view(),
        "takes 8796093022208 bytes, over the limit of 2 GiB",
    );
    assert_refused(
        Image::new(image.format, [u32::MAX; 3]).view(),
        "is over the limit of 16384 on a side",
    );
}
