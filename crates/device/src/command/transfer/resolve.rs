//! Resolves of multisampled images.

use spirula_image::{Aspect, Numeric, Texel};

use crate::command::{ImageView, TexelBox};

/// Resolves a box of `source` into the box of the same size at `corner` of `destination`.
pub(in crate::command) fn resolve(
    source: &ImageView,
    area: &TexelBox,
    destination: &ImageView,
    corner: [u32; 3],
) {
    let texel = source.view.texel();
    let averages = source.view.aspect == Aspect::Color && !texel.numeric().is_integer();
    let samples = if averages {
        source.view.image.samples
    } else {
        1
    };
    let is_unorm8 = texel
        .channels
        .iter()
        .flatten()
        .all(|channel| channel.bits == 8 && channel.numeric == Numeric::Unorm);

    let destination_area = [0, 1, 2].map(|axis| {
        let start = corner[axis];
        start..start.saturating_add(area[axis].len() as u32)
    });
    let mut rows_by_sample: Vec<_> = (0..samples)
        .map(|sample| source.rows(area, sample))
        .collect();
    let mut inputs = vec![Vec::new(); samples as usize];
    let mut output = Vec::new();
    let mut sums = Vec::new();
    for destination_row in destination.rows(&destination_area, 0) {
        for (input, rows) in inputs.iter_mut().zip(&mut rows_by_sample) {
            let Some(row) = rows.next() else { return };
            input.resize(row.len(), 0);
            row.copy_to(input);
        }
        // The row is read first, since its other aspect must stay as it is.
        output.resize(destination_row.len(), 0);
        destination_row.copy_to(&mut output);
        if !averages {
            copy_channels(texel, &inputs[0], &mut output);
        } else if is_unorm8 {
            average_bytes(&inputs, &mut sums, &mut output);
        } else {
            average_texels(texel, &inputs, &mut output);
        }
        destination_row.overwrite(&output);
    }
}

/// Copies the channels of one aspect, bit for bit.
fn copy_channels(texel: &Texel, input: &[u8], output: &mut [u8]) {
    let size = texel.bytes as usize;
    for (from, to) in input.chunks_exact(size).zip(output.chunks_exact_mut(size)) {
        for channel in texel.channels.iter().flatten() {
            channel.set(to, channel.get(from));
        }
    }
}

/// Averages rows of 8-bit fractions, which need no decoding. `sums` is scratch space.
fn average_bytes(inputs: &[Vec<u8>], sums: &mut Vec<u16>, output: &mut [u8]) {
    // Starting from half the divisor rounds to the nearest.
    sums.clear();
    sums.resize(inputs[0].len(), inputs.len() as u16 / 2);
    for input in inputs {
        for (sum, &byte) in sums.iter_mut().zip(input) {
            *sum += u16::from(byte);
        }
    }
    let shift = inputs.len().ilog2();
    for (byte, sum) in output.iter_mut().zip(sums.iter()) {
        *byte = (sum >> shift) as u8;
    }
}

fn average_texels(texel: &Texel, inputs: &[Vec<u8>], output: &mut [u8]) {
    let size = texel.bytes as usize;
    let offsets = (0..inputs[0].len()).step_by(size);
    for (offset, result) in offsets.zip(output.chunks_exact_mut(size)) {
        let mut sums = [0.0; 4];
        for input in inputs {
            for (sum, channel) in sums.iter_mut().zip(texel.decode(&input[offset..])) {
                *sum += channel;
            }
        }
        texel.encode(sums.map(|sum| sum / inputs.len() as f64), result);
    }
}
