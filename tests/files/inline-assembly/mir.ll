; RUN: lowr -stop-after=finalize-isel %s -o own.mir && grep "^ *INLINEASM" own.mir
; CHECK: INLINEASM &"addl $2, $0", 25, 10, def %[[#RESULT:]]:gr32, 2147483657, killed %[[#]](tied-def 3), 262190, killed %[[#]], 1, $noreg, 8, $noreg, 12, implicit-def dead early-clobber $rbx
; CHECK: INLINEASM_BR &"jmp ${0:l}", 25, 13, %bb.[[#]]

; RUN: lowr -verify-machineinstrs %s -o whole.s && lowr own.mir -o resumed.s && cmp whole.s resumed.s
; RUN: lowr -stop-after=greedy %s -o own.mir && lowr own.mir -start-after=greedy -o resumed.s && cmp whole.s resumed.s

; RUN: llc-22 -stop-after=finalize-isel %s -o llc.mir && lowr llc.mir -o -
; CHECK: pushq %rbx
; CHECK: addl 8(%rsi), %e
; CHECK: jmp .LBB

target triple = "x86_64-linux-gnu"

define i32 @f(i32 %a, ptr %p) {
  %field = getelementptr i8, ptr %p, i64 8
  %sum = call i32 asm "addl $2, $0", "=r,0,*m,~{bx}"(i32 %a, ptr elementtype(i32) %field), !srcloc !0
  callbr void asm sideeffect "jmp ${0:l}", "!i"() to label %next [label %other]
next:
  ret i32 %sum
other:
  ret i32 %a
}

!0 = !{i64 1}
