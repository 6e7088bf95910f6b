//! MIPS32, in both byte orders. It needs no hooks.

macro_rules! embed {
    ($($name:literal)*) => { &[$(($name, include_str!($name))),*] };
}

pub(crate) const FILES: &[(&str, &str)] = embed!(
    "mips.target" "mipsel.target" "o32.target" "registers.target" "formats.target" "integer.target" "control.target"
    "float.target" "assembly.target" "rules.target"
);
