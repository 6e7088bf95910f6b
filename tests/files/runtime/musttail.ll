; RUN: for level in 0 2; do lowr -O$level -mtriple=x86_64 -verify-machineinstrs -filetype=obj %s -o x.o && clang-22 x.o && ./a.out || exit; done
; RUN: lowr -mtriple=riscv64 -mattr=+m,+d -verify-machineinstrs <(sed 's/byval(.Pair)//g' %s) -filetype=null
; RUN: lowr -mtriple=mips -verify-machineinstrs -filetype=obj %s -o x.o
; RUN: clang-22 --target=mips-linux-gnu -static -fuse-ld=lld -Wl,-z,execstack x.o && qemu-mips a.out
; CHECK-COUNT-3: 2 1 20 10 3000001 1 2 3 4 5 6 7 2.5 end
%Pair = type { i32, i32, [8 x i32] }
%Wide = type { i32, i32, i32, i32, i32, i32 }
@format = constant [44 x i8] c"%d %d %d %d %d %d %d %d %d %d %d %d %g %s\0A\00\00"
@end = constant [4 x i8] c"end\00"
@first = global %Pair { i32 10, i32 0, [8 x i32] zeroinitializer }
@second = global %Pair { i32 20, i32 0, [8 x i32] zeroinitializer }
declare i32 @printf(ptr, ...)

; Each round exchanges two stack arguments and two that are copied, and the result goes through memory.
define %Wide @swap(i32 %n, i32 %count, i32 %r2, i32 %r3, i32 %r4, i32 %r5, i32 %r6, i32 %r7, i32 %a, i32 %b,
                   ptr byval(%Pair) %p, ptr byval(%Pair) %q) {
  %is_done = icmp eq i32 %n, 0
  br i1 %is_done, label %done, label %again
again:
  %less = sub i32 %n, 1
  %more = add i32 %count, 1
  %result = musttail call %Wide @swap(i32 %less, i32 %more, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 %b, i32 %a,
                                      ptr byval(%Pair) %q, ptr byval(%Pair) %p)
  ret %Wide %result
done:
  %x = load i32, ptr %p
  %y = load i32, ptr %q
  %1 = insertvalue %Wide poison, i32 %a, 0
  %2 = insertvalue %Wide %1, i32 %b, 1
  %3 = insertvalue %Wide %2, i32 %x, 2
  %4 = insertvalue %Wide %3, i32 %y, 3
  %5 = insertvalue %Wide %4, i32 %count, 4
  ret %Wide %5
}

; The call in between destroys every argument register.
define i32 @thunk(ptr %ignored, ...) "thunk" {
  call i32 (ptr, ...) @printf(ptr getelementptr (i8, ptr @end, i32 3), i32 0, i32 0, double 0.0)
  %result = musttail call i32 (ptr, ...) @printf(ptr @format, ...)
  ret i32 %result
}

define i32 @main() {
  %all = call %Wide @swap(i32 3000001, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 1, i32 2,
                          ptr byval(%Pair) @first, ptr byval(%Pair) @second)
  %a = extractvalue %Wide %all, 0
  %b = extractvalue %Wide %all, 1
  %x = extractvalue %Wide %all, 2
  %y = extractvalue %Wide %all, 3
  %count = extractvalue %Wide %all, 4
  call i32 (ptr, ...) @thunk(ptr null, i32 %a, i32 %b, i32 %x, i32 %y, i32 %count,
                             i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, double 2.5, ptr @end)
  ret i32 0
}
