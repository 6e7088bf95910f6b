; RUN: lowr -mtriple=mips -mcpu=mips32r2 -mattr=+fpxx -relocation-model=pic -filetype=obj %s -o %t && llvm-readelf-22 -hrA %t
; RUN(R1): lowr -O0 -march=mipsel -mcpu=mips32 -filetype=obj %s -o %t && llvm-readelf-22 -hrA %t
; CHECK: Flags: 0x70001007, noreorder, pic, cpic, o32, mips32r2
; CHECK: R_MIPS_HI16 {{.*}} _gp_disp
; CHECK: R_MIPS_GOT16 {{.*}} count
; CHECK-NEXT: R_MIPS_LO16 {{.*}} count
; CHECK: ISA: MIPS32r2
; CHECK: FP ABI: Hard float (32-bit CPU, Any FPU)
; R1: Flags: 0x50001005, noreorder, cpic, o32, mips32
; R1: R_MIPS_HI16 {{.*}} count
; R1: FP ABI: Hard float (double precision)
@count = internal global i32 1

define i32 @get() {
  %n = load i32, ptr @count
  ret i32 %n
}
