//! The pass table: the whole order on one screen, under LLVM's names wherever the job is the same.

mod options;
mod plan;
mod proofs;
mod run;

pub use options::{Allocator, FileType, Options};
pub(crate) use options::{Debugging, PrintChanged};
pub use plan::Position;
pub(crate) use plan::{Plan, UserPass};
pub(crate) use proofs::Proofs;
pub(crate) use run::{Runner, Times};

use crate::analysis::Analyses;
use crate::mir::{Changed, Env, Function, Properties};
use crate::support::Result;
use crate::{passes, regalloc};

type PassFunction = fn(&mut Function, &Env, &mut Analyses) -> Result<Changed>;

/// Which functions a pass runs on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum When {
    Always,
    Never,
    Optimising,
    /// With the greedy allocator, for a target that states latencies.
    Scheduling,
    NotOptimising,
    Greedy,
    Fast,
    /// On a machine with tuples.
    Tuples,
}

struct Row {
    name: &'static str,
    when: When,
    /// What must hold of a function beforehand.
    needs: Properties,
    run: PassFunction,
}

const fn pass(name: &'static str, when: When, needs: Properties, run: PassFunction) -> Row {
    Row { name, when, needs, run }
}

/// Selection, which comes before the table. It does nothing to a function that is MIR already.
const SELECTION: &str = "finalize-isel";

const ANY: Properties = Properties::empty();
const SSA: Properties = Properties::SSA;
const NO_PHIS: Properties = Properties::NO_PHIS;
const TIED: Properties = NO_PHIS.union(Properties::TWO_ADDRESS);
const ALLOCATED: Properties = NO_PHIS.union(Properties::NO_VREGS);

#[rustfmt::skip]
const TABLE: &[Row] = {
    use When::*;
    &[
        pass("stack-coloring",        Optimising,    ANY,       passes::share_stack_slots),
        pass("early-machinelicm",     Optimising,    SSA,       passes::hoist_invariants),
        pass("machine-cse",           Optimising,    SSA,       passes::share_values),
        pass("machine-sink",          Optimising,    SSA,       passes::sink_values),
        pass("dead-mi-elimination",   Never,         SSA,       passes::remove_dead_code),
        pass("callee-register",       Always,        ANY,       passes::fix_callee_register),
        pass("detect-dead-lanes",     Tuples,        SSA,       regalloc::detect_dead_lanes),
        pass("phi-node-elimination",  Always,        ANY,       regalloc::eliminate_phis),
        pass("twoaddressinstruction", Always,        NO_PHIS,   regalloc::lower_ties),
        pass("register-coalescer",    Greedy,        TIED,      regalloc::coalesce),
        pass("rename-independent-subregs", Tuples,   TIED,      regalloc::rename_independent_lanes),
        pass("machine-scheduler",     Scheduling,    TIED,      passes::schedule),
        pass("greedy",                Greedy,        TIED,      regalloc::allocate_greedy),
        pass("virtregrewriter",       Greedy,        TIED,      regalloc::rewrite_virtual_registers),
        pass("regallocfast",          Fast,          TIED,      regalloc::allocate_fast),
        pass("stack-slot-coloring",   Greedy,        ALLOCATED, regalloc::color_stack_slots),
        pass("machine-cp",            Optimising,    NO_PHIS,   passes::propagate_copies),
        pass("peephole-opt",          Optimising,    ALLOCATED, passes::remove_compares),
        pass("prologepilog",          Always,        ALLOCATED, passes::lower_frame),
        pass("branch-folder",         Optimising,    ALLOCATED, passes::fold_branches),
        pass("if-converter",          Optimising,    ALLOCATED, passes::convert_ifs),
        pass("postrapseudos",         Always,        ALLOCATED, passes::expand_pseudos),
        pass("block-placement",       Optimising,    ALLOCATED, passes::place_blocks),
        pass("fall-through",          NotOptimising, ALLOCATED, passes::use_fall_through),
        pass("branch-targets",        Always,        ALLOCATED, passes::mark_branch_targets),
        pass("anchor",                Always,        ALLOCATED, passes::set_anchor),
        pass("branch-relaxation",     Always,        ALLOCATED, passes::relax_branches),
        pass("delay-slot-filler",     Optimising,    ALLOCATED, passes::fill_delay_slots),
        pass("delay-slot-nops",       Always,        ALLOCATED, passes::pad_delay_slots),
        pass("packetizer",            Optimising,    ALLOCATED, passes::form_packets),
        pass("cfi-fixup",             Always,        ALLOCATED, passes::fix_cfi),
    ]
};

/// Older names, and the short ones that `-debug-only` is given, with the passes that they stand for.
const OTHER_NAMES: &[(&str, &[&str])] = &[
    ("isel", &[SELECTION]),
    ("expand-isel-pseudos", &[SELECTION]),
    ("simple-register-coalescing", &["register-coalescer"]),
    ("regcoalescing", &["register-coalescer"]),
    ("regalloc", &["register-coalescer", "greedy", "virtregrewriter", "regallocfast"]),
    ("machinelicm", &["early-machinelicm"]),
    ("two-address-instruction", &["twoaddressinstruction"]),
    ("prolog-epilog", &["prologepilog"]),
    ("mips-delay-slot-filler", &["delay-slot-filler"]),
    ("misched", &["machine-scheduler"]),
    ("hexagon-packetizer", &["packetizer"]),
    ("x86-indirect-branch-tracking", &["branch-targets"]),
    ("branchfolding", &["branch-folder"]),
    ("post-ra-pseudos", &["postrapseudos"]),
];

/// Passes of llc that lowr does without. Each still names a place to start or stop: just before the pass given.
const PLACES: &[(&[&str], &str)] = &[
    (&["early-tailduplication", "opt-phis"], "stack-coloring"),
    (&["localstackalloc", "early-ifcvt", "machine-combiner"], "early-machinelicm"),
    (&["processimpdefs", "init-undef", "lrshrink"], "phi-node-elimination"),
    (&["unreachable-mbb-elimination", "livevars"], "phi-node-elimination"),
    (&["liveintervals"], "register-coalescer"),
    (&["postra-machine-sink", "shrink-wrap"], "prologepilog"),
    (&["machine-latecleanup"], "branch-folder"),
    (&["tailduplication"], "postrapseudos"),
    (&["post-RA-sched", "postmisched"], "block-placement"),
    (&["livedebugvalues", "cfi-instr-inserter"], "cfi-fixup"),
];
