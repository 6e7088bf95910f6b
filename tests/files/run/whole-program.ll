; RUN: lowr run -mtriple=mips %s -- -word; echo "exit $?"
; CHECK: first
; CHECK-NEXT: -word    2 -1 1.50
; CHECK-NEXT: last
; CHECK-NEXT: exit 42

; RUN(OUTSIDE): not lowr run -mtriple=mips %s -function=outside
; OUTSIDE: error[cannot-run]: `fopen` is neither in the program nor in the interpreter's library

; RUN(CONSTANT): not lowr run -mtriple=mips %s -function=overwrite
; CONSTANT: error[bad-address]: this store fails: the memory at {{.*}} is constant

; RUN(DEEP): not lowr run -mtriple=mips %s -function=endless
; DEEP: error[stack-overflow]: the stack has no room for @endless

@format = constant [19 x i8] c"%s %4d %lld %.2f\0A\00\00"
@first = constant [6 x i8] c"first\00"
@last = constant [5 x i8] c"last\00"
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @before, ptr null }]
@llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @after, ptr null }]

declare i32 @printf(ptr, ...)
declare i32 @puts(ptr)
declare ptr @fopen(ptr, ptr)

define void @before() {
  call i32 @puts(ptr @first)
  ret void
}

define void @after() {
  call i32 @puts(ptr @last)
  ret void
}

define i32 @main(i32 %count, ptr %words) {
  %second = getelementptr ptr, ptr %words, i32 1
  %word = load ptr, ptr %second
  call i32 (ptr, ...) @printf(ptr @format, ptr %word, i32 %count, i64 -1, double 1.5)
  ret i32 42
}

define void @outside() {
  call ptr @fopen(ptr @first, ptr @last)
  ret void
}

define void @overwrite() {
  store volatile i8 0, ptr @first
  ret void
}

define void @endless() {
  call void @endless()
  ret void
}
