; RUN: lowr -verify-machineinstrs %s -o %t.s && llvm-mc-22 -triple=hexagon -mcpu=hexagonv67 %t.s
; Nothing shares a packet with the text, or passes it.
; CHECK: memw(r{{[0-9]+}}+#0) = #1
; CHECK-NEXT: }
; CHECK: {{^.\{}}
; CHECK-NEXT: r{{[0-9]+}} = add(r1,r0)
; CHECK-NEXT: }
; CHECK: memw(r{{[0-9]+}}+#4) = r
target triple = "hexagon-unknown-linux-musl"

define void @f(i64 %pair, ptr %p) nounwind {
  store i32 1, ptr %p
  %sum = call i32 asm sideeffect "$0 = add(${1:H},${1:L})", "=r,r,~{memory}"(i64 %pair)
  %next = getelementptr i32, ptr %p, i32 1
  store i32 %sum, ptr %next
  ret void
}
