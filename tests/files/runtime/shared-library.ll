; Thread-local variables and ifuncs across a shared library's boundary, where the linker rewrites no sequence.
; RUN: lowr cc -O2 -fPIC -DLIBRARY -shared %S/inputs/libraries.c -o libone.so
; RUN: lowr cc -O2 %S/inputs/libraries.c ./libone.so -o pie && ./pie
; RUN: lowr cc -O2 -fPIC -DLIBRARY -S %S/inputs/libraries.c -o one.s && clang-22 -fuse-ld=lld -shared one.s -o libone.so
; RUN: lowr cc -O2 -fno-pic -no-pie %S/inputs/libraries.c ./libone.so -o fixed && ./fixed
; CHECK-COUNT-2: 16 18 7 1
; RUN(MODELS): cat one.s
; MODELS: exported@TLSGD(%rip)
; MODELS: own{{.*}}@TLSLD(%rip)
; MODELS: .type chosen,@gnu_indirect_function
