declare i32 @puts(ptr)

@greeting = constant [6 x i8] c"hello\00"

define i32 @main() {
  call i32 @puts(ptr @greeting)
  ret i32 0
}
