; RUN: sed 's/ret i32 0 ; pad/ret i32 %result/' %s | not lowr
; CHECK: error: the definition of `%result` does not dominate this use
; RUN: sed 's/ret i32 %result ; done/br label %pad/' %s | not lowr
; CHECK: error: a `landingpad` must start a block that only unwinding reaches
; RUN: sed '/= landingpad/d' %s | not lowr
; CHECK: error: an `invoke` must unwind to a block that starts with a `landingpad`
; RUN: sed 's/ personality ptr @work//' %s | not lowr
; CHECK: error: a function with an `invoke` needs a `personality`
; RUN: lowr -mtriple=x86_64 -stop-after=isel %s -o - | sed 's/CALL64pcrel32.*/$eax = IMPLICIT_DEF/' | not lowr -mtriple=x86_64 -x mir
; CHECK: bb.0 unwinds to bb.2 but makes no call
declare i32 @work()

define i32 @f() personality ptr @work {
  %result = invoke i32 @work() to label %done unwind label %pad
done:
  ret i32 %result ; done
pad:
  %thrown = landingpad { ptr, i32 } cleanup
  ret i32 0 ; pad
}
