// A target that uses more of TableGen than Toy does.
include "llvm/Target/Target.td"

def Feature64 : SubtargetFeature<"64bit", "Is64", "true", "">;
def Is64 : Predicate<"Subtarget->is64()">;
def Mode64 : HwMode<[Is64]>;
def Word : ValueTypeByHwMode<[DefaultMode, Mode64], [i32, i64]>;
def WordInfo : RegInfoByHwMode<[DefaultMode, Mode64], [RegInfo<32, 32, 32>, RegInfo<64, 64, 64>]>;

let Namespace = "Wide" in {
  def sub_low : SubRegIndex<32>;
  def sub_high : SubRegIndex<32, 32>;
  def sub_first : SubRegIndex<64>;
  def sub_second : SubRegIndex<64, 64>;
  def sub_third : ComposedSubRegIndex<sub_second, sub_low>;
  def sub_fourth : ComposedSubRegIndex<sub_second, sub_high>;
  let isConstant = 1 in def ZERO : Register<"%zero">, DwarfRegNum<[0]>;
  foreach i = 1...11 in def X#i : Register<"%x"#i>, DwarfRegNum<[i]> { let HWEncoding = i; }
  foreach i = 0...7 in def S#i : Register<"%s"#i>;
  foreach i = 0...3 in
    def D#i : RegisterWithSubRegs<"%d"#i, [!cast<Register>("S"#!mul(i, 2)), !cast<Register>("S"#!add(!mul(i, 2), 1))]> {
      let SubRegIndices = [sub_low, sub_high];
    }
}
def GPR : RegisterClass<"Wide", [Word], 32, (add (sequence "X%u", 11, 1), ZERO)> { let RegInfos = WordInfo; }
def Odd : RegisterClass<"Wide", [Word], 32, (decimate (rotl GPR, 2), 2)> { let RegInfos = WordInfo; }
def Mixed : RegisterClass<"Wide", [Word], 32, (interleave (shl GPR, 9), (and (rotr GPR, 1), (add X9, X8, X2)))> {
  let RegInfos = WordInfo;
}
def Single : RegisterClass<"Wide", [f32], 32, (sequence "S%u", 0, 7)>;
def EvenSingle : RegisterClass<"Wide", [f32], 32, (sequence "S%u", 0, 4, 2)>;
def Double : RegisterClass<"Wide", [f64, v2f32], 64, (sequence "D%u", 0, 3)>;
def Quads : RegisterTuples<[sub_first, sub_second], [(trunc Double, 3), (shl Double, 1)]>;
def Quad : RegisterClass<"Wide", [untyped], 64, (add Quads)> { let Size = 128; }
def GPROperand : RegisterOperand<GPR>;
def Pointer : RegClassByHwMode<[DefaultMode], [GPR]>;
defm : RemapAllTargetPseudoPointerOperands<Pointer>;

def offset : Operand<Word>;
def place : Operand<Word> { let MIOperandInfo = (ops GPR, offset); }
def condition : Operand<i32> { let PrintMethod = "printCondition"; }
def label : Operand<OtherVT> { let EncoderMethod = "encodeLabel"; }
def Special : SDNode<"WideISD::SPECIAL", SDTIntUnaryOp>;
def HighHalf : SDNodeXForm<imm, [{ return high(N); }]>;

class I<dag o, dag i, string text, list<dag> pattern = []> : Instruction {
  let Namespace = "Wide";
  let OutOperandList = o;
  let InOperandList = i;
  let AsmString = text;
  let Pattern = pattern;
}
def ADDI : I<(outs GPROperand:$d), (ins GPROperand:$in, offset:$n), "add{i|imm}\t$d, ${in}, $$$n">;
def LOAD : I<(outs GPR:$d), (ins (place $base, $off):$m), "load $d, ${off}(${base})"> {
  bits<4> d; bits<4> base; bits<8> off;
  bits<24> Inst;
  let Inst{23...20} = off{7...4}; let Inst{19...16} = 0xa; let Inst{15...12} = off{3...0};
  let Inst{7...4} = base; let Inst{3...0} = d;
}
def LOADB : I<(outs GPR:$d), (ins GPR:$p), "loadb $d, $p", [(set GPR:$d, (sextloadi8 GPR:$p))]>;
def STOREH : I<(outs), (ins GPR:$v, GPR:$p), "storeh $v, $p", [(truncstorei16 GPR:$v, (add GPR:$p, 2))]>;
def EXTB : I<(outs GPR:$d), (ins GPR:$a), "extb $d, $a", [(set GPR:$d, (sext_inreg GPR:$a, i8))]>;
def NOT : I<(outs GPR:$d), (ins GPR:$a), "not $d, $a", [(set GPR:$d, (not GPR:$a))]>;
def LESS : I<(outs GPR:$d), (ins GPR:$a, GPR:$b), "less $d, $a, $b", [(set GPR:$d, (setlt GPR:$a, GPR:$b))]>;
def ODD : I<(outs GPR:$d), (ins GPR:$a, condition:$c), "odd$c $d, $a", [(set GPR:$d, (Special GPR:$a))]>;
let Predicates = [Is64] in
def FADD : I<(outs Single:$d), (ins Single:$a, Single:$b), "fadd $d, $a, $b", [(set f32:$d, (any_fadd f32:$a, f32:$b))]>;
let isBranch = 1, isTerminator = 1, hasDelaySlot = 1 in
def BULT : I<(outs), (ins GPR:$a, GPR:$b, label:$to), "bult $a, $b, $to", [(brcond (Word (setult GPR:$a, GPR:$b)), bb:$to)]> {
  bits<16> to;
  bits<16> Inst = to;
}
def : Pat<(Word (load GPR:$p)), (LOAD GPR:$p, 0)>;
def : Pat<(Word (sub 0, GPR:$a)), (ADDI (NOT GPR:$a), 1)>;
def : Pat<(Word imm:$n), (ADDI ZERO, (HighHalf imm:$n))>;

def : ProcessorModel<"wide-1", NoSchedModel, [Feature64]>;
def WideInstrInfo : InstrInfo;
def Wide : Target { let InstructionSet = WideInstrInfo; }
