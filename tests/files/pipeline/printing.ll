; RUN(ONE): lowr -print-after-isel -print-before=greedy -filter-print-funcs=g %s -o %t
; ONE: # *** IR Dump After finalize-isel ***
; ONE: name: g
; ONE: # *** IR Dump Before greedy ***
; ONE-NOT: IR Dump
; RUN(BACK): lowr -print-after=virtregrewriter -filter-print-funcs=f %s -o %t 2> dump.mir && lowr dump.mir -o -
; BACK: f:
; BACK: retq
; RUN(DIFF): lowr -print-changed=diff -filter-print-funcs=f %s -o %t
; DIFF-NOT: After machine-sink
; DIFF: After virtregrewriter
; DIFF: {{^-.*%[0-9]}}
; DIFF: {{^\+.*\$eax}}
; RUN(ALL): lowr -O0 -print-after-all %s -o %t
; ALL: After finalize-isel
; ALL-NOT: After greedy
; ALL: After regallocfast

define i32 @f(i32 %a, i32 %b) {
  %sum = add i32 %a, %b
  ret i32 %sum
}

define i32 @g(i32 %a) {
  %twice = call i32 @f(i32 %a, i32 %a)
  %less = sub i32 %twice, %a
  ret i32 %less
}
