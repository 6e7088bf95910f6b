; RUN: lowr c++ -std=c++14 -w -O2 -DCHECK_STACK %S/../../run/exceptions.cpp -o program && ./program
; CHECK: 15270996433 15270996661 1
