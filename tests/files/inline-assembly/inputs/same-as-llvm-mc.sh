# Usage: LISTING TRIPLE [FLAG]. lowr must assemble the listing as llvm-mc does.
set -e
sed 's/\\/\\5C/g; s/"/\\22/g; s/.*/module asm "&"/' "$1" > listing.ll
"$LOWR" -mtriple="$2" $3 listing.ll -filetype=obj -o own.o
"$LOWR" -mtriple="$2" $3 listing.ll -o - | llvm-mc-22 -triple="$2" $3 -filetype=obj -o theirs.o
for name in own theirs; do llvm-objdump-22 -drz ${3:+-$3} $name.o | tail -n +4 > $name.txt; done
diff own.txt theirs.txt
grep -c '^ *[0-9a-f]*:' own.txt
