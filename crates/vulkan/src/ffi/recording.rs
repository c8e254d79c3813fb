//! Every `vkCmd` call, as a row: its arguments, and the recorder's method that they go to.
//!
//! The layouts that transfers name are not used, since an image has the same bytes in all of them.

use spirula_device::command::{ClearValue, DrawParameters};
use spirula_raster::DepthBias;

use super::given::{Packed, bytes, many, one};
use super::table::recorded_calls;
use crate::descriptor::Write;
use crate::handle::Handle;
use crate::record::{Command, Indexing, IndirectDraws, OriginalBarriers};

recorded_calls! {
    PFN_vkCmdExecuteCommands(recorder, count, secondaries) =>
        recorder.execute_secondaries(many(secondaries, count));
    // There is one physical device.
    PFN_vkCmdSetDeviceMask(recorder, mask) => Ok(());

    // Debug labels. One that encloses nothing is in no report.
    PFN_vkCmdBeginDebugUtilsLabelEXT(recorder, info) =>
        recorder.push(Command::BeginLabel(one(info)?.text()));
    PFN_vkCmdEndDebugUtilsLabelEXT(recorder) => recorder.push(Command::EndLabel);
    PFN_vkCmdInsertDebugUtilsLabelEXT(recorder, info) => Ok(());

    // Binding.
    PFN_vkCmdBindPipeline(recorder, point, pipeline) => recorder.bind_pipeline(point, pipeline);
    PFN_vkCmdBindDescriptorSets(
        recorder, point, layout, first, count, sets, offset_count, offsets
    ) => recorder.bind_sets(point, first, many(sets, count), many(offsets, offset_count));
    PFN_vkCmdPushDescriptorSetKHR(recorder, point, layout, set, count, writes) => {
        let writes: Result<Vec<_>> = many(writes, count).iter().map(Write::new).collect();
        recorder.push_descriptors(point, layout, set, &writes?)
    };
    PFN_vkCmdPushDescriptorSetWithTemplateKHR(recorder, template, layout, set, data) => {
        let template = template.get()?;
        recorder.push_descriptors(template.point, layout, set, &template.read(&Packed(data))?)
    };
    PFN_vkCmdPushConstants(recorder, layout, stages, offset, size, data) =>
        recorder.push_constants(stages, offset, bytes(data, size as usize));
    PFN_vkCmdBindVertexBuffers(recorder, first, count, buffers, offsets) =>
        recorder.bind_vertex_buffers(first, many(buffers, count), many(offsets, count));
    PFN_vkCmdBindIndexBuffer(recorder, buffer, offset, index_type) =>
        recorder.bind_index_buffer(buffer, offset, index_type);

    // Dynamic state. There is one viewport.
    PFN_vkCmdSetViewport(recorder, first, count, viewports) => {
        let viewport = **one(viewports)?;
        recorder.set_dynamic(|state| state.viewport = viewport)
    };
    PFN_vkCmdSetScissor(recorder, first, count, scissors) => {
        let scissor = **one(scissors)?;
        recorder.set_dynamic(|state| state.scissor = scissor)
    };
    PFN_vkCmdSetBlendConstants(recorder, constants) => {
        let constants = **one(constants)?;
        recorder.set_dynamic(|state| state.blend_constants = constants)
    };
    PFN_vkCmdSetLineWidth(recorder, width) =>
        recorder.set_dynamic(|state| state.line_width = width);
    PFN_vkCmdSetDepthBias(recorder, constant, clamp, slope) =>
        recorder.set_dynamic(|state| state.depth_bias = DepthBias { constant, slope, clamp });
    PFN_vkCmdSetDepthBounds(recorder, least, greatest) =>
        recorder.set_dynamic(|state| state.depth_bounds = [least, greatest]);
    PFN_vkCmdSetStencilCompareMask(recorder, faces, mask) =>
        recorder.set_dynamic(|state| state.compare_masks.set(faces, mask));
    PFN_vkCmdSetStencilWriteMask(recorder, faces, mask) =>
        recorder.set_dynamic(|state| state.write_masks.set(faces, mask));
    PFN_vkCmdSetStencilReference(recorder, faces, reference) =>
        recorder.set_dynamic(|state| state.references.set(faces, reference));

    // Dispatches.
    PFN_vkCmdDispatch(recorder, x, y, z) => recorder.dispatch([0; 3], [x, y, z]);
    PFN_vkCmdDispatchBase(recorder, base_x, base_y, base_z, x, y, z) =>
        recorder.dispatch([base_x, base_y, base_z], [x, y, z]);
    PFN_vkCmdDispatchIndirect(recorder, buffer, offset) =>
        recorder.dispatch_indirect(buffer, offset);

    // Draws.
    PFN_vkCmdDraw(recorder, count, instances, first, first_instance) => {
        let vertex_offset = 0;
        let parameters = DrawParameters { first, count, first_instance, instances, vertex_offset };
        recorder.draw(Indexing::Plain, parameters)
    };
    PFN_vkCmdDrawIndexed(recorder, count, instances, first, vertex_offset, first_instance) => {
        let parameters = DrawParameters { first, count, first_instance, instances, vertex_offset };
        recorder.draw(Indexing::Indexed, parameters)
    };
    PFN_vkCmdDrawIndirect(recorder, buffer, offset, max_count, stride) => {
        let draws = IndirectDraws { buffer, offset, max_count, stride };
        recorder.draw_indirect(Indexing::Plain, draws)
    };
    PFN_vkCmdDrawIndexedIndirect(recorder, buffer, offset, max_count, stride) => {
        let draws = IndirectDraws { buffer, offset, max_count, stride };
        recorder.draw_indirect(Indexing::Indexed, draws)
    };
    PFN_vkCmdDrawIndirectCount(
        recorder, buffer, offset, count_buffer, count_offset, max_count, stride
    ) => {
        let draws = IndirectDraws { buffer, offset, max_count, stride };
        recorder.draw_indirect_count(Indexing::Plain, draws, count_buffer, count_offset)
    };
    PFN_vkCmdDrawIndexedIndirectCount(
        recorder, buffer, offset, count_buffer, count_offset, max_count, stride
    ) => {
        let draws = IndirectDraws { buffer, offset, max_count, stride };
        recorder.draw_indirect_count(Indexing::Indexed, draws, count_buffer, count_offset)
    };

    // Render passes.
    PFN_vkCmdBeginRenderPass | PFN_vkCmdBeginRenderPass2(recorder, info, contents) =>
        recorder.begin_render_pass(one(info)?);
    PFN_vkCmdBeginRendering(recorder, info) => recorder.begin_rendering(one(info)?);
    PFN_vkCmdNextSubpass(recorder, contents) => recorder.push(Command::NextSubpass);
    PFN_vkCmdNextSubpass2(recorder, begin, end) => recorder.push(Command::NextSubpass);
    PFN_vkCmdEndRenderPass | PFN_vkCmdEndRendering(recorder) =>
        recorder.push(Command::EndRenderPass);
    PFN_vkCmdEndRenderPass2(recorder, end) => recorder.push(Command::EndRenderPass);
    PFN_vkCmdClearAttachments(recorder, clear_count, clears, rect_count, rects) =>
        recorder.clear_attachments(many(clears, clear_count), many(rects, rect_count));

    // Transfers.
    PFN_vkCmdCopyBuffer(recorder, from, to, count, regions) =>
        recorder.copy_buffer(from, to, many(regions, count));
    PFN_vkCmdUpdateBuffer(recorder, buffer, offset, size, data) =>
        recorder.update_buffer(buffer, offset, bytes(data, size as usize));
    PFN_vkCmdFillBuffer(recorder, buffer, offset, size, word) =>
        recorder.fill_buffer(buffer, offset, size, word);
    PFN_vkCmdCopyBufferToImage(recorder, buffer, image, layout, count, regions) =>
        recorder.copy_buffer_to_image(buffer, image, many(regions, count));
    PFN_vkCmdCopyImageToBuffer(recorder, image, layout, buffer, count, regions) =>
        recorder.copy_image_to_buffer(image, buffer, many(regions, count));
    PFN_vkCmdCopyImage(recorder, from, from_layout, to, to_layout, count, regions) =>
        recorder.copy_image(from, to, many(regions, count));
    PFN_vkCmdBlitImage(recorder, from, from_layout, to, to_layout, count, regions, filter) =>
        recorder.blit(from, to, many(regions, count), filter);
    PFN_vkCmdResolveImage(recorder, from, from_layout, to, to_layout, count, regions) =>
        recorder.resolve(from, to, many(regions, count));
    PFN_vkCmdClearColorImage(recorder, image, layout, color, count, ranges) => {
        let value = ClearValue::Words(one(color)?.uint32);
        recorder.clear_image(image, value, many(ranges, count))
    };
    PFN_vkCmdClearDepthStencilImage(recorder, image, layout, value, count, ranges) => {
        let value = one(value)?;
        let value = ClearValue::Words([value.depth.to_bits(), value.stencil, 0, 0]);
        recorder.clear_image(image, value, many(ranges, count))
    };

    // Barriers and events.
    PFN_vkCmdPipelineBarrier(
        recorder, source_stages, destination_stages, flags,
        global_count, global, buffer_count, buffers, image_count, images
    ) => recorder.pipeline_barrier(flags, &OriginalBarriers {
        source_stages,
        destination_stages,
        global: many(global, global_count),
        buffers: many(buffers, buffer_count),
        images: many(images, image_count),
    });
    PFN_vkCmdPipelineBarrier2(recorder, info) => recorder.pipeline_barrier2(one(info)?);
    PFN_vkCmdSetEvent(recorder, event, stages) => recorder.set_event(event, stages);
    PFN_vkCmdSetEvent2(recorder, event, info) => recorder.set_event2(event, one(info)?);
    PFN_vkCmdResetEvent | PFN_vkCmdResetEvent2(recorder, event, stages) =>
        recorder.reset_event(event, stages.as_raw());
    PFN_vkCmdWaitEvents(
        recorder, count, events, source_stages, destination_stages,
        global_count, global, buffer_count, buffers, image_count, images
    ) => recorder.wait_events(many(events, count), &OriginalBarriers {
        source_stages,
        destination_stages,
        global: many(global, global_count),
        buffers: many(buffers, buffer_count),
        images: many(images, image_count),
    });
    PFN_vkCmdWaitEvents2(recorder, count, events, infos) =>
        recorder.wait_events2(many(events, count), many(infos, count));

    // Queries.
    PFN_vkCmdResetQueryPool(recorder, pool, first, count) =>
        recorder.reset_queries(pool.get()?.range(first, count)?);
    PFN_vkCmdBeginQuery(recorder, pool, index, flags) => recorder.begin_query(pool, index);
    PFN_vkCmdEndQuery(recorder, pool, index) => recorder.end_query(pool, index);
    PFN_vkCmdWriteTimestamp | PFN_vkCmdWriteTimestamp2(recorder, stage, pool, index) =>
        recorder.write_timestamp(stage.as_raw(), pool, index);
    PFN_vkCmdCopyQueryPoolResults(recorder, pool, first, count, buffer, offset, stride, flags) => {
        let queries = pool.get()?.range(first, count)?;
        recorder.copy_query_results(queries, buffer, offset, stride, flags)
    };
}
