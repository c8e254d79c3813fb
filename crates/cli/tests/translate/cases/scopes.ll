; at: %own = add => /src/main.cl:11:5 in block 10 in main
; at: %inlined = mul => /src/util.h:3:14 in block 2 in twice, inlined at /src/main.cl:12:0 in block 10 in main
; at: %included = xor => /src/util.h:40:1 in main
; at: %merged = sub => /src/main.cl:0:0 in main
; at: %nowhere = or => nothing
; at: %again = and => /src/main.cl:11:5 in block 10 in main
; at: @llvm.dbg.declare(metadata ptr %slot => /src/main.cl:11:5 in block 10 in main
; at: @llvm.dbg.value(metadata i32 %own => /src/util.h:3:14 in block 2 in twice, inlined at /src/main.cl:12:0 in block 10 in main
; kept: !DIExpression(DW_OP_plus_uconst, 4, DW_OP_stack_value)
; kept: !DILocalVariable(name: "x", arg: 1,
; kept: !DILocalVariable(name: "list",
; kept: !DIGlobalVariable(name: "mode",
; kept: !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
; kept: !DICompositeType(tag: DW_TAG_structure_type, name: "Node",
; kept: !DIDerivedType(tag: DW_TAG_member, name: "values",
; kept: size: 96, offset: 64)
; kept: size: 64, dwarfAddressSpace: 1)
; kept: !DIDerivedType(tag: DW_TAG_const_type,
; kept: !DISubrange(count: 3)
; kept: !DIEnumerator(name: "BACK", value: -1)
; kept: linkageName: "_Z5twicei"
; kept: spFlags: DISPFlagLocalToUnit | DISPFlagDefinition
target triple = "spir64-unknown-unknown"

@mode = addrspace(1) global i32 0, !dbg !30

define spir_kernel void @main(i32 %n) !dbg !5 {
entry:
  %slot = alloca { ptr addrspace(1), [3 x i32] }
  call void @llvm.dbg.declare(metadata ptr %slot, metadata !20, metadata !DIExpression()), !dbg !10
  %own = add i32 %n, 1, !dbg !10
  call void @llvm.dbg.value(metadata i32 %own, metadata !21, metadata !DIExpression(DW_OP_plus_uconst, 4, DW_OP_stack_value)), !dbg !11
  %inlined = mul i32 %own, 3, !dbg !11
  %included = xor i32 %inlined, 5, !dbg !13
  %merged = sub i32 %included, %n, !dbg !15
  %nowhere = or i32 %merged, 1
  br label %next, !dbg !10
next:
  %again = and i32 %nowhere, 7, !dbg !10
  ret void
}

declare void @llvm.dbg.declare(metadata, metadata, metadata)
declare void @llvm.dbg.value(metadata, metadata, metadata)

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!1}
!0 = distinct !DICompileUnit(language: DW_LANG_OpenCL, file: !2, emissionKind: FullDebug, globals: !{!30})
!1 = !{i32 2, !"Debug Info Version", i32 3}
!2 = !DIFile(filename: "main.cl", directory: "/src")
!3 = !DIFile(filename: "util.h", directory: "/src")
!4 = !DISubroutineType(types: !{null, !22})
!5 = distinct !DISubprogram(name: "main", scope: !2, file: !2, line: 9, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!6 = distinct !DISubprogram(name: "twice", linkageName: "_Z5twicei", scope: !3, file: !3, line: 1, type: !4, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !0)
!7 = distinct !DILexicalBlock(scope: !5, file: !2, line: 10, column: 3)
!8 = distinct !DILexicalBlock(scope: !6, file: !3, line: 2, column: 3)
!10 = !DILocation(line: 11, column: 5, scope: !7)
!11 = !DILocation(line: 3, column: 14, scope: !8, inlinedAt: !12)
!12 = distinct !DILocation(line: 12, column: 9, scope: !7)
!13 = !DILocation(line: 40, column: 1, scope: !14)
!14 = !DILexicalBlockFile(scope: !5, file: !3, discriminator: 0)
!15 = !DILocation(line: 0, scope: !5)
!20 = !DILocalVariable(name: "list", scope: !7, file: !2, line: 11, type: !23)
!21 = !DILocalVariable(name: "x", arg: 1, scope: !6, file: !3, line: 1, type: !22)
!22 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!23 = distinct !DICompositeType(tag: DW_TAG_structure_type, name: "Node", file: !2, line: 1, size: 192, elements: !{!24, !26})
!24 = !DIDerivedType(tag: DW_TAG_member, name: "next", scope: !23, file: !2, line: 2, baseType: !25, size: 64)
!25 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !23, size: 64, dwarfAddressSpace: 1)
!26 = !DIDerivedType(tag: DW_TAG_member, name: "values", scope: !23, file: !2, line: 3, baseType: !27, size: 96, offset: 64)
!27 = !DICompositeType(tag: DW_TAG_array_type, baseType: !28, size: 96, elements: !{!29})
!28 = !DIDerivedType(tag: DW_TAG_const_type, baseType: !22)
!29 = !DISubrange(count: 3)
!30 = !DIGlobalVariableExpression(var: !31, expr: !DIExpression())
!31 = distinct !DIGlobalVariable(name: "mode", scope: !0, file: !2, line: 7, type: !32, isLocal: false, isDefinition: true)
!32 = !DICompositeType(tag: DW_TAG_enumeration_type, name: "Way", file: !2, line: 6, baseType: !22, size: 32, elements: !{!33})
!33 = !DIEnumerator(name: "BACK", value: -1)
