; RUN(X86): lowr -O0 -mtriple=x86_64 -verify-machineinstrs %s -o -
; RUN(X86): lowr -O0 -mtriple=x86_64 -verify-machineinstrs -fast-isel=false %s -o -
; RUN(MIPS): lowr -O0 -mtriple=mips -relocation-model=pic -verify-machineinstrs %s -o -

; One stencil serves every displacement that its field holds, and no other.
; X86-LABEL:  displacements:
; X86:        movl $1, 8(%r
; X86:        movl $1, -40000(%r
; MIPS-LABEL: displacements:
; MIPS:       sw ${{[0-9]+}}, 8($
; MIPS-NOT:   -40000(
define void @displacements(ptr %p) {
  %near = getelementptr i8, ptr %p, i32 8
  store i32 1, ptr %near
  %far = getelementptr i8, ptr %p, i32 -40000
  store i32 1, ptr %far
  ret void
}

; An access that takes two instructions depends on its displacement twice.
; MIPS-LABEL: unaligned:
; MIPS-DAG:   lwl ${{[0-9]+}}, 5($
; MIPS-DAG:   lwr ${{[0-9]+}}, 8($
define i32 @unaligned(ptr %p) {
  %at = getelementptr i8, ptr %p, i32 5
  %word = load i32, ptr %at, align 1
  ret i32 %word
}

; A load that goes into the graph stays ahead of a stencil's store.
; X86-LABEL: keeps_order:
; X86:       {{movups|movdqu}} (%r
; X86:       movl $0, (%r
; X86:       paddd
define <4 x i32> @keeps_order(ptr %p, <4 x i32> %n) {
  %old = load <4 x i32>, ptr %p, align 4
  store i32 0, ptr %p
  %sum = add <4 x i32> %old, %n
  ret <4 x i32> %sum
}

; A sample is in SSA form too, so it widens a register in the way that SSA allows.
; X86-LABEL: widens:
; X86:       leal
define i32 @widens(i32 %n) {
  %triple = mul i32 %n, 3
  ret i32 %triple
}

; The same instruction on a symbol of another kind is another case.
; MIPS-LABEL: symbols:
; MIPS:       %lo(own)
; MIPS:       %got(foreign)
; MIPS-NOT:   %lo(foreign)
@own = internal global i32 0
@foreign = external global i32
define void @symbols() {
  store i32 1, ptr @own
  store i32 1, ptr @foreign
  ret void
}
