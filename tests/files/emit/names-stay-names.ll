; Names that look like directives, registers, numbers or lowr's own labels still name their globals.
; RUN(CHECK): lowr %s -o %t.s && clang-22 %t.s -o %t && ./%t
; RUN(CHECK): lowr -filetype=obj %s -o %t.o && clang-22 %t.o -o %t && ./%t
; RUN(RISCV): lowr -mtriple=riscv64-linux-gnu -mattr=+m,+d %s -o %t.s && clang-22 --target=riscv64-linux-gnu -fuse-ld=lld -static %t.s -o %t && qemu-riscv64 %t
; CHECK: 1 2 3 4 5 6 7 8 9
; RISCV: 1 2 3 4 5 6 7 8 9

@"a\22; .byte 0 # \5C" = global i32 1, section "odd \22section"
@"%eax" = global i32 2
@"$1" = internal global i32 3
@a0 = global i32 4
@"1f" = internal global i32 5
@"größe" = global i32 6
@x = private global i32 7
@.Lx = internal global i32 8
@func_end10 = private global i32 9
@format = private constant [27 x i8] c"%d %d %d %d %d %d %d %d %d\00"

define i32 @main() {
  %a = load i32, ptr @"a\22; .byte 0 # \5C"
  %b = load i32, ptr @"%eax"
  %c = load i32, ptr @"$1"
  %d = load i32, ptr @a0
  %e = load i32, ptr @"1f"
  %f = load i32, ptr @"größe"
  %g = load i32, ptr @x
  %h = load i32, ptr @.Lx
  %i = load i32, ptr @func_end10
  call i32 (ptr, ...) @printf(ptr @format, i32 %a, i32 %b, i32 %c, i32 %d, i32 %e, i32 %f, i32 %g, i32 %h, i32 %i)
  ret i32 0
}

declare i32 @printf(ptr, ...)
