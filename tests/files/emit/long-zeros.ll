; Long runs of zeros take another path than short ones, and must leave what lies around them in place.
; RUN: lowr -filetype=obj %s -o own.o && lowr %s -o - | llvm-mc-22 -filetype=obj -o theirs.o
; RUN: for name in own theirs; do llvm-objcopy-22 -O binary -j .data $name.o $name.bin; done; cmp own.bin theirs.bin && wc -c < own.bin
; CHECK: 8000003

target triple = "x86_64-linux-gnu"

@a = global { i8, [3000000 x i8], i8 } { i8 1, [3000000 x i8] zeroinitializer, i8 2 }, align 1
@b = global { [5000000 x i8], i8 } { [5000000 x i8] zeroinitializer, i8 3 }, align 1
