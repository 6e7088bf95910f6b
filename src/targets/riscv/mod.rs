//! RISC-V, in both widths. It needs no hooks.

macro_rules! with_shared_files {
    ($($name:literal)*; $main:literal) => {
        &[($main, include_str!($main)), $(($name, include_str!($name))),*]
    };
    ($main:literal) => {
        with_shared_files!(
            "riscv.target" "features.target" "registers.target" "formats.target" "compressed.target" "integer.target"
            "control.target" "atomic.target" "float.target" "assembly.target" "rules.target" "runtime.target"; $main
        )
    };
}

pub(crate) const FILES_32: &[(&str, &str)] = with_shared_files!("riscv32.target");
pub(crate) const FILES_64: &[(&str, &str)] = with_shared_files!("riscv64.target");
