; RUN: lowr -mtriple=x86_64 %s -o -
; CHECK-LABEL: table:
; CHECK: jmpq *
; CHECK-LABEL: no_table:
; CHECK-NOT: jmpq *
; CHECK-LABEL: with_feature:
; CHECK: popcnt
; CHECK-LABEL: without_feature:
; CHECK-NOT: popcnt
; CHECK-LABEL: realigned:
; CHECK: andq $-32, %rsp
define i32 @table(i32 %n) {
  switch i32 %n, label %d [i32 0, label %a i32 1, label %b i32 2, label %c i32 3, label %e]
a: ret i32 5
b: ret i32 9
c: ret i32 2
e: ret i32 7
d: ret i32 0
}

define i32 @no_table(i32 %n) "no-jump-tables"="true" {
  switch i32 %n, label %d [i32 0, label %a i32 1, label %b i32 2, label %c i32 3, label %e]
a: ret i32 5
b: ret i32 9
c: ret i32 2
e: ret i32 7
d: ret i32 0
}

define i32 @with_feature(i32 %n) "target-cpu"="nehalem" {
  %bits = call i32 @llvm.ctpop.i32(i32 %n)
  ret i32 %bits
}

define i32 @without_feature(i32 %n) "target-cpu"="nehalem" "target-features"="-popcnt" {
  %bits = call i32 @llvm.ctpop.i32(i32 %n)
  ret i32 %bits
}

define i32 @realigned() "stackrealign" {
  %r = call i32 @table(i32 1)
  ret i32 %r
}
