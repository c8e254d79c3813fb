; kept: define internal spir_func signext i8 @narrow(i16 zeroext %a, i8 signext %b) convergent nounwind alwaysinline readnone
; kept: define linkonce_odr spir_func void @copy(ptr sret(%struct.Pair) noalias align 8 %out, ptr byval(%struct.Pair) align 16 %in) convergent nounwind noinline
; kept: declare spir_func noalias ptr addrspace(1) @find(ptr addrspace(1) nocapture readonly align 4 dereferenceable(12)
; kept: convergent nounwind readonly
; kept: call spir_func signext i8 @narrow(i16 zeroext 7, i8 signext -2)
; kept: call spir_func void @copy(ptr sret(%struct.Pair) noalias align 8 %pair, ptr byval(%struct.Pair) align 16 %pair)
; kept: %struct.Pair = type <{ i8, ptr addrspace(3) }>
; kept: @text = internal addrspace(2) constant [4 x i8] c"a\22\FF\00", align 2
; kept: @"odd name" = addrspace(1) global ptr addrspace(2) getelementptr inbounds (
; kept: @outside = external addrspace(1) global <2 x half>
; kept: @shared = internal addrspace(3) global [8 x double] undef, align 8
; kept: @nan = addrspace(2) constant float 0x7FF0000020000000
; kept: add nuw nsw i32
; kept: fmul nnan arcp float
; kept: fcmp fast ult float
; kept: load volatile float, ptr addrspace(1) %found, align 4, !nontemporal
; kept: call void @llvm.memcpy.p1.p2.i64(ptr addrspace(1) align 2 %found, ptr addrspace(2) align 2 @text, i64 4, i1 false)
; kept: call void @llvm.lifetime.start.p0(i64 -1, ptr %pair)
; kept: call void @llvm.assume(i1 %less)
; kept: @_Z25atomic_fetch_max_explicitPU3AS1VU7_Atomicjj12memory_order12memory_scope(ptr addrspace(1) %found, i32 %sum, i32 2, i32 1)
; kept: !{!"llvm.loop.unroll.count", i32 4}
; kept: !{!"branch_weights", i32 9, i32 1}
; kept: !reqd_work_group_size
; kept: !{i32 8, i32 4, i32 1}
; kept: !{<4 x float> undef, i32 0}
; kept: !{!"uint*", !"Row<1, 2>"}
; kept: !{!"volatile", !""}
; kept: !{ptr @main, i32 33}
; spirv: OpFunctionParameter %_ptr_CrossWorkgroup_uint
; spirv: OpExecutionMode %main ContractionOff
target triple = "spir64-unknown-unknown"

%struct.Pair = type <{ i8, ptr addrspace(3) }>

@text = private addrspace(2) constant [4 x i8] c"a\22\FF\00", align 2
@"odd name" = addrspace(1) global ptr addrspace(2) getelementptr inbounds ([4 x i8], ptr addrspace(2) @text, i64 0, i64 1)
@outside = external addrspace(1) global <2 x half>
@shared = internal addrspace(3) global [8 x double] undef, align 8
@nan = addrspace(2) constant float 0x7FF0000020000000

define internal spir_func signext i8 @narrow(i16 zeroext %a, i8 signext %b) alwaysinline readnone {
  ret i8 %b
}

define linkonce_odr spir_func void @copy(ptr noalias sret(%struct.Pair) align 8 %out, ptr byval(%struct.Pair) align 16 %in) noinline {
  ret void
}

declare spir_func noalias ptr addrspace(1) @find(ptr addrspace(1) nocapture readonly align 4 dereferenceable(12)) readonly
declare void @llvm.memcpy.p1.p2.i64(ptr addrspace(1), ptr addrspace(2), i64, i1)
declare void @llvm.lifetime.start.p0(i64, ptr)
declare void @llvm.assume(i1)

define spir_kernel void @main(ptr addrspace(1) %data, i32 %count)
    !reqd_work_group_size !0 !vec_type_hint !1 !kernel_arg_type !2 !kernel_arg_type_qual !3 {
entry:
  %pair = alloca %struct.Pair, align 16
  call void @llvm.lifetime.start.p0(i64 9, ptr %pair)
  %byte = call spir_func signext i8 @narrow(i16 zeroext 7, i8 signext -2)
  call spir_func void @copy(ptr sret(%struct.Pair) %pair, ptr byval(%struct.Pair) %pair)
  %found = call spir_func ptr addrspace(1) @find(ptr addrspace(1) %data)
  call void @llvm.memcpy.p1.p2.i64(ptr addrspace(1) align 2 %found, ptr addrspace(2) align 2 @text, i64 4, i1 false)
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %sum, %loop ]
  %sum = add nuw nsw i32 %i, %count
  %x = load volatile float, ptr addrspace(1) %found, align 4, !nontemporal !4
  %y = fmul nnan arcp float %x, %x
  %less = fcmp fast ult float %x, %y
  br i1 %less, label %loop, label %exit, !llvm.loop !5, !prof !7
exit:
  call void @llvm.assume(i1 %less)
  %old = atomicrmw umax ptr addrspace(1) %found, i32 %sum syncscope("workgroup") acquire
  ret void
}

!spirv.ExecutionMode = !{!8}
!0 = !{i32 8, i32 4, i32 1}
!1 = !{<4 x float> undef, i32 0}
!2 = !{!"uint*", !"Row<1, 2>"}
!3 = !{!"volatile", !""}
!4 = !{i32 1}
!5 = distinct !{!5, !6}
!6 = !{!"llvm.loop.unroll.count", i32 4}
!7 = !{!"branch_weights", i32 9, i32 1}
!8 = !{ptr @main, i32 33}
