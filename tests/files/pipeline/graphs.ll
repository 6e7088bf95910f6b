; The function's name would break a path and a label if it were not treated as text.
; RUN: lowr -view-legalize-types-dags -view-isel-dags -view-sched-dags -dot-machine-cfg %s -o %t
; RUN: for graph in *.dot; do dot -Tplain "$graph" || exit; done
; CHECK: wrote legalize-types.ab-0.dot
; CHECK: wrote isel.ab-0.dot
; CHECK: wrote sched.ab-0.dot
; CHECK: wrote cfg.ab-0.dot
; CHECK: node {{.*}}DIV32r
; CHECK: edge

define i32 @"a/\22<b>"(i32 %a) {
  %zero = icmp eq i32 %a, 0
  br i1 %zero, label %yes, label %no
yes:
  ret i32 7
no:
  %quotient = udiv i32 100, %a
  ret i32 %quotient
}
