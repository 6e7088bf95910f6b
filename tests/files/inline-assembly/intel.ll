; RUN: lowr -filetype=obj %s -o own.o && llvm-objdump-22 -d own.o
; RUN: lowr %s -o - | llvm-mc-22 -filetype=obj -o theirs.o && llvm-objdump-22 -d theirs.o
; CHECK: movq %rbx, %rax
; CHECK-NEXT: addl $0x3, 0x4(%rdi)
; CHECK: movq %rbx, %rax
; CHECK-NEXT: addl $0x3, 0x4(%rdi)

define i64 @f(ptr %p) {
  %field = getelementptr i8, ptr %p, i64 4
  %copy = call i64 asm inteldialect "mov ${0:q}, rbx\0Aadd dword ptr $1, $2", "={ax},*m,i"(ptr elementtype(i32) %field, i32 3)
  ret i64 %copy
}
