; Stopping at each boundary and resuming gives the bytes of one run, as does any number of threads.
; RUN: for level in 0 2; do clang-22 -O$level -fPIC -S -emit-llvm %S/inputs/machine.c -o $level.ll && bash %S/inputs/resume.sh "$LOWR" $level.ll -O$level || exit; done
; RUN: for n in 1 2 8; do lowr -threads=$n -filetype=obj 2.ll -o $n.o && cmp 1.o $n.o || exit; done
; RUN: clang-22 1.o -o program && ./program
; CHECK: resumed after regallocfast
; CHECK: resumed after cfi-fixup
; CHECK: resumed after greedy
; CHECK: resumed after cfi-fixup
; CHECK: 3628800 55 385.0
