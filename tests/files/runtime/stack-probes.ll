; RUN: clang-22 -c %S/inputs/guard-page.c -o main.o
; RUN: sed '/^attributes/d' %s | lowr -mtriple=x86_64 -filetype=obj -o plain.o && clang-22 main.o plain.o && ./a.out
; CHECK: passed passed passed
; RUN: lowr -mtriple=x86_64 -verify-machineinstrs -filetype=obj %s -o probed.o && clang-22 main.o probed.o && ./a.out
; CHECK-NEXT: stopped stopped stopped

; RUN(CALL): sed 's/inline-asm/my_probe/' %s | lowr -mtriple=x86_64 -verify-machineinstrs
; CALL-LABEL: fixed:
; CALL: movabsq $100008, %rax
; CALL-NEXT: callq my_probe@PLT
; CALL-NEXT: leaq -100008(%rsp), %rsp

; RUN(UNWIND): lowr -mtriple=x86_64 %s -o -
; UNWIND: leaq -98304(%rsp), %r11
; UNWIND-NEXT: .cfi_def_cfa %r11, 98312
; UNWIND-NEXT: subq $4096, %rsp
; UNWIND-NEXT: .cfi_def_cfa_register %rsp

; RUN(REFUSED): not lowr -mtriple=mips %s
; REFUSED: error: `probe-stack` is not supported
declare void @touch(ptr)
@size = global i64 100000

define void @fixed() #0 {
  %a = alloca [100000 x i8]
  call void @touch(ptr %a)
  ret void
}

define void @aligned() #0 {
  %a = alloca [100000 x i8], align 16384
  call void @touch(ptr %a)
  ret void
}

define void @variable() #0 {
  %size = load i64, ptr @size
  %a = alloca i8, i64 %size
  call void @touch(ptr %a)
  ret void
}

attributes #0 = { "probe-stack"="inline-asm" }
