; RUN: lowr cc -O2 -fstack-protector %S/inputs/overrun.c -o host && ./host && ! ./host too much
; RUN: lowr cc -O2 -fstack-protector --target=riscv64-linux-gnu -static -fuse-ld=lld %S/inputs/overrun.c -o other
; RUN: qemu-riscv64 other && ! qemu-riscv64 other too much
; CHECK-COUNT-2: stack smashing detected

; RUN(WHICH): lowr -mtriple=x86_64 -verify-machineinstrs %s -o -
declare void @use(ptr)

; WHICH-LABEL: short_array:
; WHICH-NOT: %fs:40
define void @short_array() ssp {
  %a = alloca [4 x i8]
  call void @use(ptr %a)
  ret void
}

; WHICH-LABEL: private_scalar:
; WHICH-NOT: %fs:40
define void @private_scalar() sspstrong {
  %a = alloca i32
  store volatile i32 1, ptr %a
  ret void
}

; The array lies next to the protector, and the scalar below it.
; WHICH-LABEL: ordered:
; WHICH: movq %fs:40, [[GUARD:%r..]]
; WHICH-NEXT: movq [[GUARD]], 16(%rsp)
; WHICH-NEXT: leaq 4(%rsp), %rdi
; WHICH: leaq 8(%rsp), %rdi
; WHICH: callq __stack_chk_fail
define void @ordered() nounwind sspstrong {
  %scalar = alloca i32
  %array = alloca [8 x i8]
  call void @use(ptr %scalar)
  call void @use(ptr %array)
  ret void
}

; WHICH-LABEL: before_tail_call:
; WHICH-COUNT-2: %fs:40
; WHICH: jmp use
define void @before_tail_call(ptr %p) sspreq {
  musttail call void @use(ptr %p)
  ret void
}
