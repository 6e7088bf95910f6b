# Usage: SOURCE TRIPLE [FLAG]
set -e
clang-22 -target "$2" -g -O2 -S -emit-llvm "$1" -o with.ll
opt-22 -strip-debug -S with.ll -o without.ll
"$LOWR" with.ll -o - | llvm-mc-22 -triple="$2" $3 -filetype=obj -o assembled.o
for name in with without; do
    "$LOWR" -filetype=obj $name.ll
    llvm-objdump-22 -drz $name.o | tail -n +4 > $name.txt
done
diff with.txt without.txt
for name in with assembled; do
    llvm-dwarfdump-22 --debug-line $name.o | grep '^0x' | grep -v end_sequence | cut -c 19- > $name.lines
done
grep -q prologue_end with.lines
diff with.lines assembled.lines
llvm-dwarfdump-22 --verify with.o | tail -n 1
