; RUN: not lowr %s -o -
; CHECK: error: on Hexagon, variadic functions are supported only for `linux-musl`
target triple = "hexagon-unknown-elf"

declare void @g(i32, ...)

define void @f() {
  call void (i32, ...) @g(i32 1, i32 2)
  ret void
}
