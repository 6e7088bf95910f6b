; RUN: lowr -mtriple=x86_64 -O0 -verify-machineinstrs %s -o -
; CHECK-LABEL: f:
; CHECK-NOT: undefined_on_purpose
declare void @undefined_on_purpose()

define i32 @f(i32 %n) {
entry:
  %known = call i1 @llvm.is.constant.i32(i32 %n)
  br i1 %known, label %never, label %done
never:
  call void @undefined_on_purpose()
  br label %done
done:
  %r = phi i32 [1, %never], [%n, %entry]
  ret i32 %r
}
