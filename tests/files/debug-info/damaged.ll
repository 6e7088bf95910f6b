; Locations that are missing or go round in a circle are passed over, and the others survive a stop in MIR.
; RUN: lowr -O0 %s -o whole.s && grep '\.loc\|\.file' whole.s
; RUN: lowr -O0 -stop-after=finalize-isel %s -o stopped.mir && lowr -O0 stopped.mir -o resumed.s && cmp whole.s resumed.s
; RUN: lowr -filetype=obj %s -o x.o
; CHECK: .file 1 "a\"\303\251.c"
; CHECK-NEXT: .loc 1 3 0 is_stmt 1
; CHECK-NEXT: .loc 1 4 2 prologue_end is_stmt 1
; CHECK-NEXT: .loc 1 9 0 is_stmt 1
; CHECK-NOT: .loc

target triple = "x86_64-linux-gnu"

define void @f(ptr %p) {
  store volatile i8 0, ptr %p, !dbg !DILocation(line: 4, column: 2, scope: !3)
  store volatile i8 1, ptr %p, !dbg !99
  store volatile i8 2, ptr %p, !dbg !4
  store volatile i8 3, ptr %p, !dbg !DILocation(line: 6, scope: !5)
  ret void, !dbg !DILocation(line: 9, column: 70000, scope: !3)
}

!llvm.module.flags = !{!0}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C11, file: !2, emissionKind: FullDebug)
!2 = !DIFile(filename: "a\22é.c", directory: "")
!3 = distinct !DISubprogram(name: "f", file: !2, line: 2, scopeLine: 3, unit: !1)
!4 = distinct !DILocation(line: 5, scope: !3, inlinedAt: !4)
!5 = distinct !DILexicalBlock(scope: !5, file: !2)
