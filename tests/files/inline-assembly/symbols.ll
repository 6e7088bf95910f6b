; RUN: lowr -filetype=obj %s -o own.o && llvm-readelf-22 -sW own.o
; CHECK-DAG: 0000000000000000 2 FUNC WEAK HIDDEN [[#TEXT:]] own
; CHECK-DAG: 0000000000000001 0 FUNC GLOBAL DEFAULT [[#TEXT]] second
; CHECK-DAG: 0000000000000000 2 FUNC WEAK HIDDEN [[#TEXT]] own@@V2
; CHECK-DAG: NOTYPE GLOBAL DEFAULT UND memcpy@GLIBC_2.2.5
; CHECK-DAG: NOTYPE GLOBAL DEFAULT UND only_named
; CHECK-DAG: 0000000000000010 40 OBJECT GLOBAL DEFAULT COM shared
; CHECK-DAG: 000000000000002a 0 NOTYPE LOCAL DEFAULT ABS answer

module asm ".section .text.own,\22ax\22,@progbits"
module asm ".weak own; .hidden own; .type own,@function"
module asm "own: nop; ret; .size own, . - own"
module asm ".globl second, only_named; second = own + 1"
module asm ".symver own, own@@V2; .symver memcpy, memcpy@GLIBC_2.2.5"
module asm ".comm shared, 40, 16; .equ answer, 42"

declare void @memcpy()

define void @f() {
  call void @memcpy()
  ret void
}
