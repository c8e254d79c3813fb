//! Copies, clears, blits and resolves. Seeded boxes are checked against a model that moves one
//! texel at a time.

use std::ops::Range;

use fastrand::Rng;
use spirula_device::HostMemory;
use spirula_device::command::{
    BlitRegion, BufferTexels, ClearValue, Command, ImageTexels, Transfer,
};
use spirula_image::{Aspect, Filter, Image, View};

use crate::{image_of, run, shape};

const SEEDS: Range<u64> = 0..200;

fn transfer(transfer: Transfer) {
    run(&[Command::Transfer(transfer)]).unwrap();
}

fn random_bytes(rng: &mut Rng, count: u64) -> Vec<u8> {
    (0..count).map(|_| rng.u8(..)).collect()
}

/// A box in the second level of a random image with three layers.
struct RandomBox {
    texels: ImageTexels,
    /// What the whole image held at first.
    before: Vec<u8>,
}

impl RandomBox {
    fn new(rng: &mut Rng, format: &str, [width, height, layers]: [u32; 3]) -> Self {
        let corner = [rng.u32(0..3), rng.u32(0..3), 0];
        let level_width = corner[0] + width + rng.u32(0..3);
        let level_height = corner[1] + height + rng.u32(0..3);
        let shape = Image {
            layers: 3,
            levels: 2,
            ..shape(format, [2 * level_width, 2 * level_height, 1])
        };
        let before = random_bytes(rng, shape.bytes());
        let mut image = image_of(shape, &before);
        image.view = View {
            base_level: 1,
            levels: 1,
            base_layer: rng.u32(0..=3 - layers),
            layers,
            ..image.view
        };
        Self {
            texels: ImageTexels { image, corner },
            before,
        }
    }

    /// The image's bytes for a position within the box.
    fn bytes_at(&self, [x, y, layer]: [u32; 3]) -> Range<usize> {
        let view = self.texels.image.view;
        let [left, top, _] = self.texels.corner;
        view.image
            .texel_bytes(1, [left + x, top + y, view.base_layer + layer])
    }

    fn blit_region(&self, [width, height, _]: [u32; 3]) -> BlitRegion {
        let [left, top, _] = self.texels.corner;
        let corners = [[left, top, 0], [left + width, top + height, 1]];
        BlitRegion {
            image: self.texels.image.clone(),
            corners: corners.map(|corner| corner.map(u32::cast_signed)),
        }
    }

    fn now(&self) -> Vec<u8> {
        self.texels.image.memory.to_vec()
    }
}

fn random_extent(rng: &mut Rng) -> [u32; 3] {
    [rng.u32(1..6), rng.u32(1..6), rng.u32(1..=3)]
}

fn random_format(rng: &mut Rng) -> &'static str {
    rng.choice(["R8_UINT", "R8G8B8_UINT", "R16G16_UINT", "R32G32B32A32_UINT"])
        .unwrap()
}

fn positions([width, height, planes]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..width * height * planes).map(move |index| {
        [
            index % width,
            index / width % height,
            index / width / height,
        ]
    })
}

#[test]
fn copies_between_buffers_and_images_move_just_their_box() {
    for seed in SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let extent = random_extent(rng);
        let format = random_format(rng);
        let image = RandomBox::new(rng, format, extent);
        let texel_size = image.bytes_at([0; 3]).len();
        let row_length = extent[0] + rng.u32(0..3);
        let image_height = extent[1] + rng.u32(0..3);
        let in_buffer = |[x, y, z]: [u32; 3]| {
            let start = ((z * image_height + y) * row_length + x) as usize * texel_size;
            start..start + texel_size
        };
        let size = in_buffer(extent.map(|count| count - 1)).end as u64;
        let buffer_of = |bytes: &[u8]| BufferTexels {
            memory: HostMemory::from_bytes(bytes).unwrap(),
            row_length,
            image_height,
        };

        let uploaded = random_bytes(rng, size);
        let mut expected_image = image.before.clone();
        let mut expected_buffer = vec![0; uploaded.len()];
        for position in positions(extent) {
            let texel = &uploaded[in_buffer(position)];
            expected_image[image.bytes_at(position)].copy_from_slice(texel);
            expected_buffer[in_buffer(position)].copy_from_slice(texel);
        }
        let upload = |bytes: &[u8]| Transfer::CopyBufferToImage {
            source: buffer_of(bytes),
            destination: image.texels.clone(),
            extent,
        };
        assert!(upload(&uploaded[1..]).check().is_err(), "seed {seed}");
        transfer(upload(&uploaded));
        assert_eq!(image.now(), expected_image, "seed {seed}");

        let downloaded = buffer_of(&vec![0; uploaded.len()]);
        transfer(Transfer::CopyImageToBuffer {
            source: image.texels.clone(),
            destination: downloaded.clone(),
            extent,
        });
        assert_eq!(downloaded.memory.to_vec(), expected_buffer, "seed {seed}");
    }
}

#[test]
fn a_copy_and_an_unscaled_blit_between_images_move_just_their_box() {
    for seed in SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let extent = random_extent(rng);
        let format = random_format(rng);
        let [source, destination] = [(); 2].map(|()| RandomBox::new(rng, format, extent));
        let mut expected = destination.before.clone();
        for position in positions(extent) {
            let texel = &source.before[source.bytes_at(position)];
            expected[destination.bytes_at(position)].copy_from_slice(texel);
        }
        if rng.bool() {
            transfer(Transfer::CopyImage {
                source: source.texels.clone(),
                destination: destination.texels.clone(),
                extent,
            });
        } else {
            transfer(Transfer::Blit {
                source: source.blit_region(extent),
                destination: destination.blit_region(extent),
                filter: Filter::Nearest,
            });
        }
        assert_eq!(destination.now(), expected, "seed {seed}");
    }
}

#[test]
fn a_fill_leaves_a_last_part_of_a_word() {
    let memory = HostMemory::from_bytes(b"...........").unwrap();
    transfer(Transfer::FillBuffer {
        destination: memory.part(1..11).unwrap(),
        word: u32::from_ne_bytes(*b"word"),
    });
    assert_eq!(memory.to_vec(), b".wordword..");
}

#[test]
fn a_clear_keeps_the_other_aspect() {
    let image = image_of(shape("D24_UNORM_S8_UINT", [2, 1, 1]), &[7; 8]);
    transfer(Transfer::ClearImage {
        image: image.aspect(Aspect::Stencil).unwrap(),
        value: ClearValue::Words([0, 0x1c8, 0, 0]),
    });
    assert_eq!(image.memory.to_vec(), [7, 7, 7, 0xc8, 7, 7, 7, 0xc8]);
}

#[test]
fn a_resolve_averages_colours_but_not_integers() {
    for (format, mean) in [("R8_UNORM", 64), ("R8_SRGB", 137), ("R8_UINT", 255)] {
        let single = shape(format, [2, 1, 1]);
        let source = image_of(
            Image {
                samples: 4,
                ..single
            },
            &[255, 1, 0, 1, 0, 1, 0, 1],
        );
        let destination = image_of(single, &[9; 2]);
        transfer(Transfer::Resolve {
            source,
            area: [0..1, 0..1, 0..1],
            destination: ImageTexels {
                image: destination.clone(),
                corner: [1, 0, 0],
            },
        });
        assert_eq!(destination.memory.to_vec(), [9, mean], "{format}");
    }
}
