//! spirula's samplers and fixed-function state, as Vulkan's. Both number their enumerations alike.

use anyhow::Result;
use ash::vk;
use spirula_image::Sampler;
use spirula_raster::{DepthBias, Viewport};

use super::{Objects, vk_format};
use crate::description::{Attachment, Draw};

impl Objects<'_> {
    /// The border must be one of Vulkan's three.
    pub fn sampler(
        &mut self,
        sampler: &Sampler,
        compares: bool,
        is_integer: bool,
    ) -> Result<vk::Sampler> {
        let modes = sampler.modes;
        let border = (sampler.border[0] + sampler.border[3]) as i32 * 2 + i32::from(is_integer);
        let [u, v, w] = modes
            .address
            .map(|mode| vk::SamplerAddressMode::from_raw(mode as i32));
        let info = vk::SamplerCreateInfo {
            mag_filter: vk::Filter::from_raw(modes.mag_filter as i32),
            min_filter: vk::Filter::from_raw(modes.min_filter as i32),
            mipmap_mode: vk::SamplerMipmapMode::from_raw(modes.mip_filter as i32),
            address_mode_u: u,
            address_mode_v: v,
            address_mode_w: w,
            mip_lod_bias: sampler.lod_bias,
            compare_enable: compares.into(),
            compare_op: vk::CompareOp::from_raw(modes.compare as i32),
            min_lod: sampler.min_lod,
            max_lod: sampler.max_lod,
            border_color: vk::BorderColor::from_raw(border),
            unnormalized_coordinates: modes.unnormalized.into(),
            ..Default::default()
        };
        // SAFETY: the settings are valid ones.
        Ok(self.own(
            unsafe { self.peer.device.create_sampler(&info, None)? },
            ash::Device::destroy_sampler,
        ))
    }

    /// Attribute `n` has the binding `n`.
    pub fn graphics(
        &mut self,
        stages: &[vk::PipelineShaderStageCreateInfo<'_>],
        layout: vk::PipelineLayout,
        draw: &Draw,
    ) -> Result<vk::Pipeline> {
        let raster = &draw.rasterization;
        let operations = &draw.operations;
        let values = &draw.values;
        let mut bindings = Vec::new();
        let mut attributes = Vec::new();
        for (binding, attribute) in (0..).zip(&draw.attributes) {
            bindings.push(vk::VertexInputBindingDescription {
                binding,
                stride: attribute.stride,
                input_rate: vk::VertexInputRate::from_raw(attribute.per_instance.into()),
            });
            attributes.push(vk::VertexInputAttributeDescription {
                location: attribute.location,
                binding,
                format: vk_format(attribute.format),
                offset: 0,
            });
        }
        let input = vk::PipelineVertexInputStateCreateInfo::default()
            .vertex_binding_descriptions(&bindings)
            .vertex_attribute_descriptions(&attributes);
        let assembly = vk::PipelineInputAssemblyStateCreateInfo::default()
            .topology(vk::PrimitiveTopology::from_raw(raster.topology as i32))
            .primitive_restart_enable(draw.indices.is_some_and(|indices| indices.restart));

        let Viewport {
            origin: [x, y],
            size: [width, height],
            depths: [min_depth, max_depth],
        } = raster.viewport;
        let [columns, rows] = &raster.scissor;
        let viewports = [vk::Viewport {
            x,
            y,
            width,
            height,
            min_depth,
            max_depth,
        }];
        let scissors = [vk::Rect2D {
            offset: vk::Offset2D {
                x: columns.start as i32,
                y: rows.start as i32,
            },
            extent: vk::Extent2D {
                width: columns.len() as u32,
                height: rows.len() as u32,
            },
        }];
        let viewport = vk::PipelineViewportStateCreateInfo::default()
            .viewports(&viewports)
            .scissors(&scissors);
        let rasterization = vk::PipelineRasterizationStateCreateInfo::default()
            .depth_clamp_enable(raster.depth_clamp)
            .rasterizer_discard_enable(raster.discard)
            .polygon_mode(vk::PolygonMode::from_raw(raster.polygon_mode as i32))
            .cull_mode(vk::CullModeFlags::from_raw(raster.cull_mode as u32))
            .front_face(vk::FrontFace::from_raw(raster.front_face as i32))
            .depth_bias_enable(raster.depth_bias != DepthBias::default())
            .depth_bias_constant_factor(raster.depth_bias.constant)
            .depth_bias_slope_factor(raster.depth_bias.slope)
            .depth_bias_clamp(raster.depth_bias.clamp)
            .line_width(raster.line_width);
        let mask = [raster.sample_mask];
        let multisample = vk::PipelineMultisampleStateCreateInfo::default()
            .rasterization_samples(vk::SampleCountFlags::from_raw(raster.samples))
            .sample_shading_enable(operations.sample_shading)
            .min_sample_shading(1.0)
            .sample_mask(&mask)
            .alpha_to_coverage_enable(operations.alpha_to_coverage)
            .alpha_to_one_enable(operations.alpha_to_one);

        let [front, back] = [0, 1].map(|face| {
            let test = operations.stencil.unwrap_or_default()[face];
            let values = values.stencil[face];
            let [fail_op, pass_op, depth_fail_op] = [test.fail, test.pass, test.depth_fail]
                .map(|op| vk::StencilOp::from_raw(op as i32));
            let [compare_mask, write_mask, reference] =
                [values.compare_mask, values.write_mask, values.reference].map(u32::from);
            let compare_op = vk::CompareOp::from_raw(test.compare as i32);
            vk::StencilOpState {
                fail_op,
                pass_op,
                depth_fail_op,
                compare_op,
                compare_mask,
                write_mask,
                reference,
            }
        });
        let tests = vk::PipelineDepthStencilStateCreateInfo::default()
            .depth_test_enable(operations.depth.is_some())
            .depth_write_enable(operations.depth.is_some_and(|test| test.write))
            .depth_compare_op(vk::CompareOp::from_raw(
                operations.depth.map_or(0, |test| test.compare as i32),
            ))
            .depth_bounds_test_enable(operations.depth_bounds)
            .min_depth_bounds(values.depth_bounds[0])
            .max_depth_bounds(values.depth_bounds[1])
            .stencil_test_enable(operations.stencil.is_some())
            .front(front)
            .back(back);

        let blends: Vec<_> = draw
            .colors
            .iter()
            .map(|color| {
                let blend = color.map(|(_, blend)| blend).unwrap_or_default();
                let state = vk::PipelineColorBlendAttachmentState::default()
                    .color_write_mask(vk::ColorComponentFlags::from_raw(blend.write_mask.into()));
                let Some([color, alpha]) = blend.equations else {
                    return state;
                };
                let factor = |factor| vk::BlendFactor::from_raw(factor as i32);
                state
                    .blend_enable(true)
                    .src_color_blend_factor(factor(color.source))
                    .dst_color_blend_factor(factor(color.destination))
                    .color_blend_op(vk::BlendOp::from_raw(color.op as i32))
                    .src_alpha_blend_factor(factor(alpha.source))
                    .dst_alpha_blend_factor(factor(alpha.destination))
                    .alpha_blend_op(vk::BlendOp::from_raw(alpha.op as i32))
            })
            .collect();
        let blend = vk::PipelineColorBlendStateCreateInfo::default()
            .logic_op_enable(operations.logic_op.is_some())
            .logic_op(vk::LogicOp::from_raw(
                operations.logic_op.unwrap_or_default() as i32,
            ))
            .attachments(&blends)
            .blend_constants(values.blend_constants);
        let format = |attachment: Option<Attachment>| {
            attachment.map_or(vk::Format::UNDEFINED, |attachment| {
                vk_format(attachment.view.image.format)
            })
        };
        let formats: Vec<_> = draw
            .colors
            .iter()
            .map(|color| format(color.map(|(attachment, _)| attachment)))
            .collect();
        let mut rendering = vk::PipelineRenderingCreateInfo::default()
            .color_attachment_formats(&formats)
            .depth_attachment_format(format(draw.depth))
            .stencil_attachment_format(format(draw.stencil));

        let info = vk::GraphicsPipelineCreateInfo::default()
            .stages(stages)
            .layout(layout)
            .vertex_input_state(&input)
            .input_assembly_state(&assembly)
            .viewport_state(&viewport)
            .rasterization_state(&rasterization)
            .multisample_state(&multisample)
            .depth_stencil_state(&tests)
            .color_blend_state(&blend)
            .push_next(&mut rendering);
        // SAFETY: the handles are this device's, and the state is valid.
        let made = unsafe {
            self.peer
                .device
                .create_graphics_pipelines(vk::PipelineCache::null(), &[info], None)
        };
        Ok(self.own(
            made.map_err(|(_, error)| error)?[0],
            ash::Device::destroy_pipeline,
        ))
    }
}
