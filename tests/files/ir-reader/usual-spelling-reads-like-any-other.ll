; The commonest instructions have a reader of their own, which doubled spaces keep out.
; RUN: lowr -O0 %s -o usual.s && sed 's/ /  /g' %s | lowr -O0 -o spaced.s && diff usual.s spaced.s && cat usual.s
; CHECK: 16(%r
; CHECK: 1000(%r

; It leaves every error to the general reader.
; RUN(TYPE): sed 's/store i16 %6/store i32 %6/' %s | not lowr -o -
; TYPE: error: {{.*}}%6{{.*}}i16
; RUN(FIELD): sed 's/i32 0, i32 2$/i32 0, i32 3/' %s | not lowr -o -
; FIELD: must be a constant below 3
; RUN(ALIGN): sed 's/align 2$/align 3/' %s | not lowr -o -
; ALIGN: an alignment is a power of two
; RUN(CAST): sed 's/i16 %6 to i64/i16 %6 to i8/' %s | not lowr -o -
; CAST: cannot turn `i16` into `i8`
; RUN(LABEL): sed 's/br label %12$/br label %120/' %s | not lowr -o -
; LABEL: `%120` is not a block of this function

source_filename = "usual"
%struct.S = type { i8, i64, i16 }

define i64 @f(ptr %0, i1 %1) {
  %3 = alloca ptr, align 8
  store ptr %0, ptr %3, align 8
  %4 = load ptr, ptr %3, align 8, !nontemporal !0
  %5 = getelementptr inbounds nuw %struct.S, ptr %4, i32 0, i32 2
  %6 = load i16, ptr %5, align 2
  %7 = sext i16 %6 to i64
  br i1 %1, label %8, label %12

8:
  %9 = getelementptr inbounds nuw i8, ptr %4, i64 1000
  store i16 %6, ptr %9, align 16
  %10 = load i8, ptr %9, align 1
  %11 = zext i8 %10 to i64
  br label %12

12:
  %13 = phi i64 [ %7, %2 ], [ %11, %8 ]
  ret i64 %13
}

!0 = !{i32 1}
