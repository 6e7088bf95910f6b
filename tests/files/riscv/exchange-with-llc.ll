; llc finishes what lowr began, at each stage.
; RUN: for pass in finalize-isel virtregrewriter postrapseudos; do lowr -relocation-model=pic -stop-after=$pass %s -o %t.mir && llc-22 -mattr=+m,+a,+d,+c -relocation-model=pic -verify-machineinstrs -start-after=$pass %t.mir -o %t.s && clang-22 --target=riscv64-linux-gnu -fuse-ld=lld -static %t.s -o %t && qemu-riscv64 %t || exit 1; done
; CHECK-COUNT-3: 42 2.5
target triple = "riscv64-linux-gnu"

@format = private constant [7 x i8] c"%d %g\0A\00"
@count = global i32 6
@scale = global double 1.25

define i32 @main() "target-features"="+m,+a,+d,+c" {
  %old = atomicrmw add ptr @count, i32 1 seq_cst
  %new = load i32, ptr @count
  %product = mul i32 %old, %new
  %scale = load double, ptr @scale
  %twice = fmul double %scale, 2.0
  call i32 (ptr, ...) @printf(ptr @format, i32 %product, double %twice)
  ret i32 0
}

declare i32 @printf(ptr, ...)
