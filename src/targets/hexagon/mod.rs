//! Hexagon V67, without its vector extensions. Only its `va_list` needs hooks.

mod variadic;

macro_rules! embed {
    ($($name:literal)*) => { &[$(($name, include_str!($name))),*] };
}

pub(crate) const FILES: &[(&str, &str)] = embed!(
    "hexagon.target" "registers.target" "packets.target" "integer.target" "memory.target" "control.target"
    "float.target" "rules.target"
);

pub(crate) struct Hooks;
