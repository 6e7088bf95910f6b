; Landing pads and their clauses survive being printed and read.
; RUN: lowr -mtriple=x86_64 -filetype=obj %s -o whole.o
; RUN: for pass in finalize-isel phi-node-elimination greedy prologepilog block-placement; do lowr -mtriple=x86_64 -stop-after=$pass %s -o $pass.mir && lowr -mtriple=x86_64 -start-after=$pass -verify-machineinstrs -filetype=obj $pass.mir -o - | cmp - whole.o || exit; done
; RUN: sed -n '/^name:/,$p' phi-node-elimination.mir
; CHECK: ; lowr: type=@"a type"
; CHECK-NEXT: ; lowr: type=null
; CHECK-NEXT: ; lowr: pad.3=catch:1,filter:1:2,filter,cleanup
; The phi's input is in place before the call that may unwind.
; CHECK: = COPY killed $edi
; CHECK-NEXT: [[STAGE:%[0-9]+]]:gr32 = COPY
; CHECK-NEXT: CALL64pcrel32 target-flags(x86-plt) @work
; CHECK: bb.3 (landing-pad):
; CHECK: liveins: $rax, $rdx
; CHECK: = COPY [[STAGE]]

; RUN(TABLE): lowr -mtriple=x86_64 %s -o -
; TABLE: .cfi_personality 155, [[PERSONALITY:.Lpointer[0-9]+]]
; TABLE: .section .gcc_except_table.f,"aG",@progbits,f,comdat
; TABLE: .byte 1, 1, 127, 1, 124, 1, 0, 0
; TABLE-NEXT: .long 0
; TABLE-NEXT: .long .Lpointer0-.
; TABLE-NEXT: .byte 1, 2, 0, 0
; TABLE: [[PERSONALITY]]:
; TABLE-NEXT: .quad __gxx_personality_v0
$f = comdat any
@"a type" = external constant ptr
declare i32 @work()
declare i32 @__gxx_personality_v0(...)

define i32 @f(i32 %n) comdat personality ptr @__gxx_personality_v0 {
  %first = invoke i32 @work() to label %again unwind label %pad
again:
  %second = invoke i32 @work() to label %done unwind label %pad
done:
  %result = phi i32 [ %second, %again ], [ %stage, %pad ]
  ret i32 %result
pad:
  %stage = phi i32 [ %n, %0 ], [ %first, %again ]
  %thrown = landingpad { ptr, i32 } cleanup catch ptr @"a type" filter [2 x ptr] [ptr @"a type", ptr null]
                                    filter [0 x ptr] zeroinitializer
  %type = extractvalue { ptr, i32 } %thrown, 1
  %wanted = call i32 @llvm.eh.typeid.for.p0(ptr @"a type")
  %is_caught = icmp eq i32 %type, %wanted
  br i1 %is_caught, label %done, label %onward
onward:
  resume { ptr, i32 } %thrown
}
