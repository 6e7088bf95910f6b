; RUN: cp %s a.ll && cp %s "é b.txt" && cp %s c.ll
; RUN: lowr a.ll && lowr -filetype=obj a.ll && lowr "é b.txt" && lowr -filetype=null c.ll && LC_ALL=C ls | cat
; RUN: lowr < a.ll
; CHECK: a.ll
; CHECK-NEXT: a.o
; CHECK-NEXT: a.s
; CHECK-NEXT: c.ll
; CHECK-NEXT: é b.txt
; CHECK-NEXT: é b.txt.s
; CHECK: f:

define i32 @f(i32 %a, i32 %b) {
  %sum = add i32 %a, %b
  ret i32 %sum
}
