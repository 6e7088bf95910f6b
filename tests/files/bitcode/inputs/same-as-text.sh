# Usage: FILE.ll... Each must give the same object as its bitcode does.
set -e
for text in "$@"; do
    llvm-as-22 "$text" -o x.bc
    llvm-dis-22 x.bc -o x.ll
    "$LOWR" -filetype=obj x.ll -o text.o
    "$LOWR" -filetype=obj x.bc
    cmp text.o x.o
done
