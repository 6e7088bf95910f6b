; RUN(BREAK): echo '@"a\0Ab" = global i8 0' | not lowr -mtriple=x86_64 -o %t
; BREAK: error: a name in assembly text cannot hold a line break
; RUN(BSS): echo '@a = global i8 1, section ".bss.a"' | not lowr -mtriple=x86_64 -o %t
; BSS: error: the section `.bss.a` can hold only zeros
; RUN(HUGE): echo '@a = constant [1099511627776 x i8] zeroinitializer' | not lowr -mtriple=x86_64 -filetype=obj -o %t
; HUGE: error: {{.*}}the section `.rodata` would be larger than 2147483648 bytes
; RUN: not lowr -mtriple=x86_64 %s -o %t
; CHECK: error: this initializer subtracts an address in another section, which ELF cannot express

@near = global i8 1
@far = external global i8
@distance = global i64 sub (i64 ptrtoint (ptr @near to i64), i64 ptrtoint (ptr @far to i64))
