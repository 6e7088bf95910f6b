; RUN(WITH): lowr -mattr=+popcnt %s -o -
; RUN(WITH): lowr -mcpu=znver5 %s -o -
; RUN(WITHOUT): lowr -mcpu=znver5 -mattr=-popcnt %s -o -
; RUN(UNKNOWN,WITHOUT): lowr -mcpu=haswel -mattr=+pupcnt %s -o -
; WITH-NOT: warning
; WITH: popcntl
; UNKNOWN: warning: unknown processor `haswel`
; UNKNOWN: did you mean `haswell`
; UNKNOWN: warning: unknown target feature `pupcnt`
; WITHOUT: count:
; WITHOUT-NOT: popcnt

define i32 @count(i32 %a) {
  %bits = call i32 @llvm.ctpop.i32(i32 %a)
  ret i32 %bits
}

declare i32 @llvm.ctpop.i32(i32)
