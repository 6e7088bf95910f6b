; RUN: echo old > out && not lowr -threads=3 %s -o out && cat out && ls -A
; CHECK: error: {{.*}}missing
; CHECK-NOT: absent
; CHECK: {{^}}old{{$}}
; CHECK-NEXT: {{^}}out{{$}}
; CHECK-NOT: {{.}}

define i32 @f(i32 %a, i32 %b) {
  %sum = add i32 %a, %b
  ret i32 %sum
}

define i32 @first() {
  ret i32 %missing
}

define i32 @second() {
  ret i32 %absent
}
