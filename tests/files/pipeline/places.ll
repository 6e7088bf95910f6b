; RUN: same() { lowr $1 %s -o a.mir && lowr $2 %s -o b.mir && cmp a.mir b.mir; }; same -stop-after=simple-register-coalescing -stop-before=greedy,0 && same -stop-after=machine-scheduler -stop-before=greedy && same -stop-before=finalize-isel -stop-after=expand-isel-pseudos
; RUN: lowr -run-pass=phi-node-elimination,twoaddressinstruction -run-pass=regallocfast -x mir - < a.mir
; CHECK: noVRegs: true
; RUN: not lowr -run-pass=greedy a.mir
; CHECK: `greedy` needs `@f` to have
; CHECK: that holds after
; RUN: not lowr -stop-after=gredy %s
; CHECK: did you mean `greedy`
; RUN: not lowr -stop-after=greedy,1 %s
; CHECK: no run number `1`
; RUN: not lowr -run-pass=machine-scheduler a.mir
; CHECK: does without llc's pass `machine-scheduler`
; RUN: not lowr -start-after=greedy %s
; CHECK: only MIR can start after selection
; RUN: not lowr -start-after=greedy -stop-after=machine-cse a.mir
; CHECK: the place to stop is before the place to start

define i32 @f(i32 %a, i32 %b) {
  %sum = add i32 %a, %b
  ret i32 %sum
}
