; The small model cannot reach an address past 2 GiB.
; RUN: lowr -mtriple=riscv64 -relocation-model=static -filetype=obj %s -o x.o && not ld.lld-22 --image-base=0x100000000 x.o
; CHECK: relocation R_RISCV_HI20 out of range
; RUN: lowr -mtriple=riscv64 -relocation-model=static -code-model=medium -filetype=obj %s -o x.o
; RUN: ld.lld-22 --image-base=0x100000000 x.o
; RUN: lowr cc --target=riscv64-linux-gnu -O2 -fno-pic -mcmodel=medany -c %S/../hardening/inputs/program.c
; RUN: llvm-readelf-22 -r program.o | not grep R_RISCV_HI20
; RUN: clang-22 --target=riscv64-linux-gnu -static -fuse-ld=lld program.o && qemu-riscv64 a.out
; CHECK: picked 2
@table = global [4 x i64] zeroinitializer

define ptr @_start(i64 %at) {
  %first = load i64, ptr @table
  %place = getelementptr i64, ptr @table, i64 %at
  store i64 %first, ptr %place
  ret ptr @table
}
