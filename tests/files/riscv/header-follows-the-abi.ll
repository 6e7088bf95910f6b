; RUN(DOUBLE): lowr -mtriple=riscv64 -mattr=+m,+a,+d,+c -filetype=obj %s -o %t.o && llvm-readelf-22 -hA %t.o
; RUN(DOUBLE): lowr -mtriple=riscv64 -mattr=+m,+a,+d,+c %s -o - | llvm-mc-22 -triple=riscv64 -mattr=+d,+c -filetype=obj -o %t.o && llvm-readelf-22 -hA %t.o
; DOUBLE: Class: ELF64
; DOUBLE: Flags: 0x5, RVC, double-float ABI
; DOUBLE: Value: rv64i2p1_m2p0_a2p1_f2p2_d2p2_c2p0_zicsr2p0

; RUN(SOFT): lowr -mtriple=riscv32 -mattr=+m -filetype=obj %s -o %t.o && llvm-readelf-22 -hAr %t.o
; SOFT: Class: ELF32
; SOFT: Flags: 0x0
; SOFT-DAG: R_RISCV_CALL_PLT {{.*}} __adddf3
; SOFT-DAG: Value: rv32i2p1_m2p0_zmmul1p0

; The D extension does the sum, but the named ABI passes doubles in integer registers.
; RUN(NAMED): (cat %s; echo '!llvm.module.flags = !{!0}'; echo '!0 = !{i32 1, !"target-abi", !"lp64"}') | lowr -mtriple=riscv64 -mattr=+d -o -
; NAMED: fmv.d.x {{.*}}, a0
; NAMED: fadd.d
; NAMED: fmv.x.d a0,

; RUN(UNKNOWN): (cat %s; echo '!llvm.module.flags = !{!0}'; echo '!0 = !{i32 1, !"target-abi", !"lp64e"}') | not lowr -mtriple=riscv64 -o -
; UNKNOWN: error: the ABI `lp64e` is not supported

define double @sum(double %a, double %b) {
  %s = fadd double %a, %b
  ret double %s
}
