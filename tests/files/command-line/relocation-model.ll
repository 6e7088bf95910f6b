; RUN(PIC): lowr %s -o -
; RUN(STATIC): lowr -relocation-model=static %s -o -
; RUN: flag() { cat %s; echo '!llvm.module.flags = !{!0}'; echo "!0 = !{i32 $1, !\"$2\", i32 2}"; }; flag 1 wchar_size > other.ll; flag 8 'PIC Level' > pic.ll
; RUN(STATIC): lowr other.ll -o -
; RUN(PIC): lowr pic.ll -o -
; RUN(PIC): lowr -relocation-model=pic other.ll -o -
; PIC: leaq {{.*}}(%rip), %rax
; STATIC: movl $v, %eax

@v = dso_local global i32 0

define ptr @address() {
  ret ptr @v
}
