; Every function that is declared here must come back under the name that clang gives it.
; spirv: OpConstantSampler
; spirv: OpSatConvertSToU
; spirv: OpControlBarrier %uint_2 %uint_2 %uint_272
; kept: target("spirv.Image", void, 1, 0, 1, 0, 0, 0, 0) %in
; kept: @__translate_sampler_initializer(i32 37)
; kept: @_Z22atomic_work_item_fencej12memory_order12memory_scope(i32 6, i32 3, i32 2)
; since: 16
target triple = "spir64-unknown-unknown"

@format = internal addrspace(2) constant [3 x i8] c"%d\00"

define spir_kernel void @main(target("spirv.Image", void, 1, 0, 1, 0, 0, 0, 0) %in,
    target("spirv.Image", void, 0, 0, 0, 0, 0, 0, 1) %out, ptr addrspace(1) %g, ptr addrspace(3) %l, <4 x float> %v, i32 %n) {
  %id = call spir_func i64 @_Z14get_num_groupsj(i32 1)
  %lane = call spir_func i32 @_Z22get_sub_group_local_idv()
  %sampler = call spir_func target("spirv.Sampler") @__translate_sampler_initializer(i32 37)
  %texel = call spir_func <4 x i32> @_Z12read_imageui20ocl_image2d_array_ro11ocl_samplerDv4_f(target("spirv.Image", void, 1, 0, 1, 0, 0, 0, 0) %in, target("spirv.Sampler") %sampler, <4 x float> %v)
  call spir_func void @_Z12write_imagei14ocl_image1d_woiDv4_i(target("spirv.Image", void, 0, 0, 0, 0, 0, 0, 1) %out, i32 %n, <4 x i32> %texel)
  %layers = call spir_func i64 @_Z20get_image_array_size20ocl_image2d_array_ro(target("spirv.Image", void, 1, 0, 1, 0, 0, 0, 0) %in)
  %bytes = call spir_func <4 x i8> @_Z18convert_uchar4_satDv4_i(<4 x i32> %texel)
  %shorts = call spir_func <4 x i16> @_Z22convert_short4_sat_rtnDv4_f(<4 x float> %v)
  %part = call spir_func <4 x float> @_Z5fractDv4_fPU3AS3S_(<4 x float> %v, ptr addrspace(3) %l)
  %most = call spir_func i32 @_Z3maxjj(i32 %n, i32 %lane)
  %three = call spir_func <3 x i32> @_Z6vload3mPU3AS1Ki(i64 %id, ptr addrspace(1) %g)
  call spir_func void @_Z17vstorea_half4_rtpDv4_fmPU3AS1Dh(<4 x float> %v, i64 %id, ptr addrspace(1) %g)
  %nan = call spir_func <4 x i32> @_Z5isnanDv4_f(<4 x float> %v)
  call spir_func void @_Z7barrierj(i32 1)
  call spir_func void @_Z22atomic_work_item_fencej12memory_order12memory_scope(i32 6, i32 3, i32 2)
  %old = call spir_func i32 @_Z14atomic_cmpxchgPU3AS3Viii(ptr addrspace(3) %l, i32 %n, i32 %most)
  %scan = call spir_func i32 @_Z29work_group_scan_inclusive_minj(i32 %n)
  %corner = call spir_func i32 @_Z20work_group_broadcastimm(i32 %n, i64 0, i64 1)
  %cluster = call spir_func i32 @_Z30sub_group_clustered_reduce_mulij(i32 %n, i32 4)
  %event = call spir_func target("spirv.Event") @_Z29async_work_group_strided_copyPU3AS3Dv4_fPU3AS1KS_mm9ocl_event(ptr addrspace(3) %l, ptr addrspace(1) %g, i64 2, i64 3, target("spirv.Event") zeroinitializer)
  %printed = call spir_func i32 (ptr addrspace(2), ...) @printf(ptr addrspace(2) @format, i32 %n)
  ret void
}

declare spir_func i64 @_Z14get_num_groupsj(i32)
declare spir_func i32 @_Z22get_sub_group_local_idv()
declare spir_func target("spirv.Sampler") @__translate_sampler_initializer(i32)
declare spir_func <4 x i32> @_Z12read_imageui20ocl_image2d_array_ro11ocl_samplerDv4_f(target("spirv.Image", void, 1, 0, 1, 0, 0, 0, 0), target("spirv.Sampler"), <4 x float>)
declare spir_func void @_Z12write_imagei14ocl_image1d_woiDv4_i(target("spirv.Image", void, 0, 0, 0, 0, 0, 0, 1), i32, <4 x i32>)
declare spir_func i64 @_Z20get_image_array_size20ocl_image2d_array_ro(target("spirv.Image", void, 1, 0, 1, 0, 0, 0, 0))
declare spir_func <4 x i8> @_Z18convert_uchar4_satDv4_i(<4 x i32>)
declare spir_func <4 x i16> @_Z22convert_short4_sat_rtnDv4_f(<4 x float>)
declare spir_func <4 x float> @_Z5fractDv4_fPU3AS3S_(<4 x float>, ptr addrspace(3))
declare spir_func i32 @_Z3maxjj(i32, i32)
declare spir_func <3 x i32> @_Z6vload3mPU3AS1Ki(i64, ptr addrspace(1))
declare spir_func void @_Z17vstorea_half4_rtpDv4_fmPU3AS1Dh(<4 x float>, i64, ptr addrspace(1))
declare spir_func <4 x i32> @_Z5isnanDv4_f(<4 x float>)
declare spir_func void @_Z7barrierj(i32)
declare spir_func void @_Z22atomic_work_item_fencej12memory_order12memory_scope(i32, i32, i32)
declare spir_func i32 @_Z14atomic_cmpxchgPU3AS3Viii(ptr addrspace(3), i32, i32)
declare spir_func i32 @_Z29work_group_scan_inclusive_minj(i32)
declare spir_func i32 @_Z20work_group_broadcastimm(i32, i64, i64)
declare spir_func i32 @_Z30sub_group_clustered_reduce_mulij(i32, i32)
declare spir_func target("spirv.Event") @_Z29async_work_group_strided_copyPU3AS3Dv4_fPU3AS1KS_mm9ocl_event(ptr addrspace(3), ptr addrspace(1), i64, i64, target("spirv.Event"))
declare spir_func i32 @printf(ptr addrspace(2), ...)
