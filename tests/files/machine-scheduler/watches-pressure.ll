; RUN: lowr -mtriple=hexagon -verify-machineinstrs %s -o -
; Every comparison could start at once, but there are four predicate registers, and none is spilled through r28.
; CHECK-NOT: r28
; CHECK: jumpr r31
define i32 @f(i32 %a, i32 %s0) {
  %c1 = icmp sgt i32 %a, 1
  %t1 = mul i32 %s0, %a
  %s1 = select i1 %c1, i32 %t1, i32 %s0
  %c2 = icmp sgt i32 %a, 2
  %t2 = mul i32 %s1, %a
  %s2 = select i1 %c2, i32 %t2, i32 %s1
  %c3 = icmp sgt i32 %a, 3
  %t3 = mul i32 %s2, %a
  %s3 = select i1 %c3, i32 %t3, i32 %s2
  %c4 = icmp sgt i32 %a, 4
  %t4 = mul i32 %s3, %a
  %s4 = select i1 %c4, i32 %t4, i32 %s3
  %c5 = icmp sgt i32 %a, 5
  %t5 = mul i32 %s4, %a
  %s5 = select i1 %c5, i32 %t5, i32 %s4
  %c6 = icmp sgt i32 %a, 6
  %t6 = mul i32 %s5, %a
  %s6 = select i1 %c6, i32 %t6, i32 %s5
  %c7 = icmp sgt i32 %a, 7
  %t7 = mul i32 %s6, %a
  %s7 = select i1 %c7, i32 %t7, i32 %s6
  %c8 = icmp sgt i32 %a, 8
  %t8 = mul i32 %s7, %a
  %s8 = select i1 %c8, i32 %t8, i32 %s7
  ret i32 %s8
}
