# usage: resume.sh LOWR FILE [FLAGS]: fails unless resuming after each pass gives the object that one run gives.
set -eu -o pipefail
lowr=$1 file=$2
shift 2
"$lowr" "$@" -filetype=obj "$file" -o whole.o
passes=$("$lowr" "$@" -debug-pass=Structure -filetype=null < /dev/null 2>&1 | awk '/^  /{ print $1 "," runs[$1]++ }')
for pass in $passes; do
    "$lowr" "$@" -stop-after="$pass" "$file" -o stopped.mir
    "$lowr" "$@" -start-after="$pass" -filetype=obj stopped.mir -o resumed.o
    cmp whole.o resumed.o || { echo "differs after $pass"; exit 1; }
    echo "resumed after $pass"
done
