//! Clears of images and attachments.

use spirula_image::Aspect;

use crate::command::{ClearValue, ImageView, TexelBox};

/// Gives one value to every sample of a box in the image's first level, in its aspect only.
pub(in crate::command) fn clear(image: &ImageView, area: &TexelBox, value: ClearValue) {
    let format = image.view.image.format;
    let channels = value.channels(&image.view);
    let encode_over = |background: u8| {
        let mut texel = vec![background; format.bytes() as usize];
        image.view.texel().encode(channels, &mut texel);
        texel
    };
    let texel = encode_over(0);
    let rows = (0..image.view.image.samples).flat_map(|sample| image.rows(area, sample));

    let has_both_aspects =
        format.aspect(Aspect::Depth).is_some() && format.aspect(Aspect::Stencil).is_some();
    if !has_both_aspects {
        rows.for_each(|row| row.fill(&texel));
        return;
    }

    // Depth and stencil share each texel. Encoded over ones, the texel has ones in all the bits of
    // the other aspect, which makes it a mask of what to keep.
    let width = area[0].len().min(image.view.extent()[0] as usize);
    let new_bits = texel.repeat(width);
    let kept_bits = encode_over(0xff).repeat(width);
    let mut bytes = Vec::new();
    for row in rows {
        bytes.resize(row.len(), 0);
        row.copy_to(&mut bytes);
        for (byte, (new, kept)) in bytes.iter_mut().zip(new_bits.iter().zip(&kept_bits)) {
            *byte = *byte & kept | new;
        }
        row.overwrite(&bytes);
    }
}
