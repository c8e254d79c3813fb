//! The loads and resolves of render passes.

use std::sync::Arc;

use spirula_device::command::{
    AttachmentClear, AttachmentDescription, AttachmentReference, ClearValue, Command, ImageLayout,
    ImageView, LoadOp, RenderPass, RenderPassInstance, RenderTarget, StoreOp, Subpass,
};
use spirula_image::{Aspect, Image};

use crate::{image_of, run, shape};

fn reference(attachment: usize) -> AttachmentReference {
    AttachmentReference {
        attachment,
        layout: ImageLayout::GENERAL,
    }
}

/// A subpass that draws to attachment 0.
fn subpass(view_mask: u32, resolve: Option<usize>) -> Subpass {
    let target = RenderTarget {
        reference: reference(0),
        resolve: resolve.map(reference),
    };
    Subpass {
        colors: vec![Some(target)],
        view_mask,
        ..Subpass::default()
    }
}

/// Begins a pass over the second column of its images, which clears attachment 0 to 1.
fn begin(images: &[ImageView], subpasses: Vec<Subpass>) -> Command {
    let describe = |load| AttachmentDescription::new(load, StoreOp::Store, ImageLayout::GENERAL);
    let pass = RenderPass {
        attachments: vec![describe(LoadOp::Clear), describe(LoadOp::DontCare)],
        subpasses,
        ..RenderPass::default()
    };
    Command::BeginRenderPass(Arc::new(RenderPassInstance {
        pass: Arc::new(pass),
        images: images.to_vec(),
        clear_values: vec![ClearValue::Color([1.0; 4])],
        area: [1..2, 0..1],
        layers: 1,
    }))
}

fn clear_attachment(value: f64) -> Command {
    Command::ClearAttachment(AttachmentClear {
        aspect: Aspect::Color,
        location: 0,
        area: [1..2, 0..1],
        layers: 0..1,
        value: ClearValue::Color([value; 4]),
    })
}

#[test]
fn each_view_is_loaded_by_the_first_subpass_that_has_it() {
    let layers = Image {
        layers: 3,
        ..shape("R8_UINT", [2, 1, 1])
    };
    let image = image_of(layers, &[9; 6]);
    let subpasses = vec![subpass(0b001, None), subpass(0b011, None)];
    let begin = begin(std::slice::from_ref(&image), subpasses);
    run(&[
        begin,
        clear_attachment(5.0),
        Command::NextSubpass,
        Command::EndRenderPass,
    ])
    .unwrap();
    assert_eq!(image.memory.to_vec(), [9, 5, 9, 1, 9, 9]);
}

#[test]
fn a_subpass_resolves_its_render_area_when_it_ends() {
    let single = shape("R8_UINT", [2, 1, 1]);
    let images = [
        image_of(
            Image {
                samples: 2,
                ..single
            },
            &[9; 4],
        ),
        image_of(single, &[8; 2]),
    ];
    let begin = begin(&images, vec![subpass(0, Some(1)), subpass(0, None)]);
    run(&[
        begin,
        Command::NextSubpass,
        clear_attachment(5.0),
        Command::EndRenderPass,
    ])
    .unwrap();
    assert_eq!(images[0].memory.to_vec(), [9, 5, 9, 5]);
    assert_eq!(images[1].memory.to_vec(), [8, 1]);
}

#[test]
fn commands_that_do_not_fit_the_pass_are_errors() {
    let images = [image_of(shape("R8_UINT", [2, 1, 1]), &[0; 2])];
    let message = |commands: &[Command]| run(commands).unwrap_err().message.clone();
    assert_eq!(
        message(&[clear_attachment(0.0)]),
        "the command is outside a render pass"
    );
    assert_eq!(
        message(&[begin(&images, vec![subpass(0, None)]), Command::NextSubpass]),
        "the render pass has no more subpasses"
    );
    assert_eq!(
        message(&[begin(&images, vec![subpass(0, Some(1))])]),
        "the render pass has no attachment 1"
    );
}
