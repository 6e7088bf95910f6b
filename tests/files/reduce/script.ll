; A script is given the candidate's path, and a command may put it anywhere.
; RUN: printf '#!/bin/sh\ngrep -q "udiv i64" "$1"\n' > 'my test' && chmod +x 'my test'
; RUN: lowr reduce %s --test 'my test' -o a.ll 2> /dev/null
; RUN: sed 's/$/\r/; 1s/^/\xef\xbb\xbf/' %s > saved.ll
; RUN: lowr reduce saved.ll --test 'cat $1 | grep -q "udiv i64"' -o b.ll 2> /dev/null
; RUN: cmp a.ll b.ll && opt-22 -passes=verify -disable-output a.ll && cat a.ll
; CHECK:      define i64 @"größe <1>"() {
; CHECK-NEXT: :
; CHECK-NEXT:   = udiv i64 0, 0
; CHECK-NEXT:   unreachable
; CHECK-NEXT: }
; CHECK-NOT:  {{.}}

; RUN(DULL): not lowr reduce %s --test 'echo nothing here >&2; false'
; DULL: error: the test does not find the input interesting
; DULL: nothing here
; RUN(FINE): not lowr reduce %s -- -O2
; FINE: error: lowr does not fail on the input with these flags
; RUN(FLAG): not lowr reduce %s -- -no-such-flag
; FLAG: error: the flags after `--` are wrong
; RUN(SELF): not lowr reduce saved.ll --test true -o ./saved.ll
; SELF: error: the result needs a file of its own
; RUN(SLOW): not lowr reduce %s --timeout=0.1 --test 'sleep 50; true'
; SLOW: error: the test ran out of time on the input

@unused = global [2 x i32] [i32 1, i32 2]

define i64 @"größe <1>"(i64, i64) {
  %3 = icmp eq i64 %1, 0
  br i1 %3, label %6, label %4
  %5 = udiv i64 %0,
                %1
  br label %6
6: %7 = phi i64 [ 0, %2 ], [ %5, %4 ]
  br label %8
8:
  store i64 %7, ptr @unused
  br label %8
}

define void @other() { ret void }
