; RUN(NOTES): lowr -debug-only=isel,regalloc -filter-print-funcs=f %s -o %t
; NOTES: *** finalize-isel on @f ***
; NOTES: {{[a-z]+}}.target:{{[0-9]+}}
; NOTES-NOT: machine-cse
; NOTES: *** greedy on @f ***
; NOTES-NOT: @g
; RUN(TOTALS): lowr -time-passes -stats %s -o %t
; TOTALS-DAG: {{ms .*%}} greedy
; TOTALS-DAG: {{ms .*%}} open
; TOTALS-DAG: {{[0-9]+}} register-coalescer -
; RUN(STRUCTURE): lowr -debug-pass=Structure -stop-after=greedy %s -o %t
; STRUCTURE: finalize-isel
; STRUCTURE: greedy
; STRUCTURE-NOT: virtregrewriter

define i32 @f(i32 %a, i32 %b) {
  %sum = add i32 %a, %b
  ret i32 %sum
}

define i32 @g(i32 %a) {
  %twice = call i32 @f(i32 %a, i32 %a)
  %less = sub i32 %twice, %a
  ret i32 %less
}
