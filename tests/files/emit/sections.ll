; Each kind of global gets the same symbol and section in an object as by way of assembly.
; RUN(CHECK): lowr -relocation-model=pic -filetype=obj %s -o %t.o && llvm-objdump-22 -t %t.o && llvm-readelf-22 -SWg %t.o
; RUN(CHECK): lowr -relocation-model=pic %s -o - | llvm-mc-22 -triple=x86_64 -filetype=obj -o %t.o && llvm-objdump-22 -t %t.o && llvm-readelf-22 -SWg %t.o
; RUN(STATIC): lowr -relocation-model=static -filetype=obj -function-sections -data-sections %s -o %t.o && llvm-objdump-22 -t %t.o
target triple = "x86_64-linux-gnu"

$shared = comdat any

; CHECK-DAG: g O .data {{0*}}4 counter
; STATIC-DAG: .data.counter {{0*}}4 counter
@counter = global i32 1
; CHECK-DAG: l O .bss {{0*}}400 zeros
@zeros = internal global [1024 x i8] zeroinitializer
; CHECK-DAG: w O .rodata {{0*}}3 .hidden weak_constant
@weak_constant = weak hidden constant [3 x i8] c"abc"
; CHECK-DAG: O .rodata.str1.1 {{0*}}3 text
@text = internal unnamed_addr constant [3 x i8] c"hi\00", align 1
; CHECK-DAG: O .rodata {{0*}}3 not_text
@not_text = internal unnamed_addr constant [3 x i8] c"h\00\00", align 1
; CHECK-DAG: O .rodata.cst8 {{0*}}8 number
@number = internal unnamed_addr constant double 1.5
; CHECK-DAG: O .data.rel.ro {{0*}}8 .protected pointer
; STATIC-DAG: .rodata.pointer {{0*}}8 .protected pointer
@pointer = protected constant ptr @optional
; CHECK-DAG: w *UND* {{0*}} optional
@optional = extern_weak global i8
; CHECK-DAG: O *COM* {{0*}}8 tentative
@tentative = common global i64 0
; CHECK-DAG: O mine {{0*}}4 placed
@placed = global i32 0, section "mine"
; CHECK-DAG: O .data.kept {{0*}}4 kept
@kept = internal global i32 7
; CHECK-DAG: g .tdata {{0*}}4 per_thread
@per_thread = thread_local global i32 1
; CHECK-DAG: {{0*}}2 g O .data {{0*}}2 upper_half
@upper_half = alias i16, ptr getelementptr (i8, ptr @counter, i64 2)
@llvm.used = appending global [1 x ptr] [ptr @kept], section "llvm.metadata"
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 101, ptr @shared, ptr null }]

; CHECK-DAG: w F .text.shared {{[0-9a-f]+}} shared
define linkonce_odr void @shared() comdat {
  ret void
}

; STATIC-DAG: F .text.plain {{[0-9a-f]+}} plain
define void @plain() {
  ret void
}

; CHECK-LABEL: Section Headers:
; CHECK-DAG: .rodata.str1.1 PROGBITS {{.*}} 01 AMS
; CHECK-DAG: .rodata.cst8 PROGBITS {{.*}} 08 AM
; CHECK-DAG: .bss NOBITS {{.*}} WA
; CHECK-DAG: .data.kept PROGBITS {{.*}} WAR
; CHECK-DAG: .init_array.101 INIT_ARRAY {{.*}} WA
; CHECK-DAG: .text.shared PROGBITS {{.*}} AXG
; CHECK-DAG: .eh_frame
; CHECK-DAG: .note.GNU-stack PROGBITS
; CHECK: COMDAT group section {{.*}} [shared] contains 1 sections
