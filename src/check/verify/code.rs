//! The stable code of each rule. `docs/verifier-codes.md` has a section for each, which `lowr explain` prints.

macro_rules! codes {
    ($($code:ident $name:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(super) enum Code { $($code),* }

        impl Code {
            pub const NAMES: &[&str] = &[$($name),*];
        }
    };
}

codes! {
    OperandCount "operand-count"
    OperandKind "operand-kind"
    OperandRole "operand-role"
    RegisterClass "register-class"
    SubRegister "sub-register"
    ImmediateRange "immediate-range"
    TiedOperands "tied-operands"
    EarlyClobber "early-clobber"
    MissingImplicit "missing-implicit-operand"
    CopySize "copy-size"
    AfterTerminator "after-terminator"
    WrongSuccessors "wrong-successors"
    FallsOffEnd "falls-off-end"
    BranchToEntry "branch-to-entry"
    MisplacedPhi "misplaced-phi"
    PhiInputs "phi-inputs"
    MultipleDefinitions "multiple-definitions"
    UseNotDominated "use-not-dominated"
    UndefinedRegister "undefined-register"
    UndefinedOnPath "undefined-on-path"
    UndefinedLane "undefined-lane"
    ClobberedByCall "clobbered-by-call"
    DisconnectedLiveRange "disconnected-live-range"
    UseAfterKill "use-after-kill"
    DeadButRead "dead-but-read"
    MissingLiveIn "missing-live-in"
    MalformedBundle "malformed-bundle"
    BundleDoubleWrite "bundle-double-write"
    StackObject "stack-object"
    CallSequence "call-sequence"
    FalseProperty "false-property"
}

impl Code {
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}
