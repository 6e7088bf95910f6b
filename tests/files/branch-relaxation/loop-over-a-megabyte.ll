; A RISC-V jump reaches 1 MiB. The marked line is repeated until the loop is longer, at 8 bytes a call.
; RUN: awk '/; many$/ { for (i = 0; i < 140000; i++) print } !/; many$/' %s > %t.ll
; RUN: lowr -O0 -stats -filetype=obj %t.ll -o %t.o 2>&1 && clang-22 --target=riscv64-linux-gnu -fuse-ld=lld -static %t.o -o %t && qemu-riscv64 %t
; CHECK: far branches led through jumps
; CHECK: 420000 calls
target triple = "riscv64-linux-gnu"

@calls = internal global i32 0
@format = private constant [10 x i8] c"%d calls\0A\00"

define void @count() "target-features"="+d" {
  %old = load i32, ptr @calls
  %new = add i32 %old, 1
  store i32 %new, ptr @calls
  ret void
}

define i32 @main() "target-features"="+d" {
entry:
  br label %head
head:
  %round = phi i32 [ 0, %entry ], [ %next, %body ]
  %is_done = icmp eq i32 %round, 3
  br i1 %is_done, label %done, label %body
body:
  call void @count() ; many
  %next = add i32 %round, 1
  br label %head
done:
  %total = load i32, ptr @calls
  call i32 (ptr, ...) @printf(ptr @format, i32 %total)
  ret i32 0
}

declare i32 @printf(ptr, ...)
