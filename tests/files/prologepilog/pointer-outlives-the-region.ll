; RUN: lowr -mtriple=riscv64 -check-passes %s -o -
; Only one path fills the local, but both read through a pointer that may lead to it. An epilogue before that read would
; leave the local below the stack pointer, where a signal overwrites it.
; CHECK: 0 unknown, 0 refuted
; CHECK-LABEL: pick:
; CHECK: lwu a0
; CHECK: addi sp, sp, 16
declare void @fill(ptr)

define i32 @pick(ptr %given) {
  %local = alloca i32
  %is_missing = icmp eq ptr %given, null
  br i1 %is_missing, label %make, label %read
make:
  call void @fill(ptr %local)
  br label %read
read:
  %from = phi ptr [ %given, %0 ], [ %local, %make ]
  %value = load i32, ptr %from
  ret i32 %value
}
