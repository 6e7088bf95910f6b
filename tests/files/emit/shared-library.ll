; A `dso_local` definition is reached without the GOT, and a shared library must still link.
; RUN: lowr -filetype=obj %s -o %t.o && ld.bfd -shared --fatal-warnings %t.o -o %t.so && ld.lld-22 -shared %t.o -o %t.so
; RUN: lowr %s -o %t.s && clang-22 -shared %t.s -o %t.so && cat %t.s
; CHECK: movl .Llocal0(%rip), %eax
; CHECK: value:
; CHECK-NEXT: .Llocal0:
target triple = "x86_64-linux-gnu"

@value = dso_local global i32 1

define i32 @get() {
  %v = load i32, ptr @value
  ret i32 %v
}

!llvm.module.flags = !{!0}
!0 = !{i32 8, !"PIC Level", i32 2}
