//! Random OpenCL kernels that mix uniform and divergent values, branches and loops.

use fastrand::Rng;

/// Those that start with `u` are uniform until divergent control assigns them.
const VARIABLES: &[&str] = &["u0", "u1", "uw", "d0", "d1", "d2", "dw", "dc", "df"];

struct Writer<'a> {
    rng: &'a mut Rng,
    /// The counters of the loops around.
    loops: Vec<usize>,
    /// The labels after the statements around.
    labels: Vec<usize>,
    names: usize,
}

impl Writer<'_> {
    fn leaf(&mut self, is_uniform: bool) -> String {
        match self.rng.u8(..8) {
            0 => format!("{}u", self.rng.u32(..) >> self.rng.u32(..32)),
            1 | 2 if let Some(counter) = self.rng.choice(&self.loops) => format!("i{counter}"),
            _ => VARIABLES[self.rng.usize(..if is_uniform { 3 } else { VARIABLES.len() })].into(),
        }
    }

    fn value(&mut self, depth: u32, is_uniform: bool) -> String {
        if depth == 0 {
            return self.leaf(is_uniform);
        }
        let (shallower, constant) = (self.rng.u32(..depth), self.rng.u32(2..1000));
        let (a, b) = (self.value(depth - 1, is_uniform), self.value(shallower, is_uniform));
        match self.rng.u8(..20) {
            0 => format!("((ulong){a} << ({b} & 63))"),
            1 => format!("((uint){a} >> ({b} & 31))"),
            2 => format!("(ulong)((long){a} >> {})", constant % 64),
            3 => format!("({a} {} {constant}u)", self.rng.choice(["/", "%"]).unwrap()),
            4 => format!("((uint){a} {} ((uint){b} | 1))", self.rng.choice(["/", "%"]).unwrap()),
            5 => format!("(uint)((int){a} {} {constant})", self.rng.choice(["/", "%"]).unwrap()),
            6 => format!("in[({a} + {b}) & 255]"),
            7 => format!("({} ? {a} : {b})", self.condition(is_uniform)),
            8 => format!("(uint)({}){a}", self.rng.choice(["char", "short", "ushort"]).unwrap()),
            9 => format!("(uint)(int)(to_float({a}) * -to_float({b}))"),
            _ => format!("(0u + {a} {} (0u + {b}))", self.rng.choice(["+", "-", "*", "&", "|", "^"]).unwrap()),
        }
    }

    fn condition(&mut self, is_uniform: bool) -> String {
        let (a, b) = (self.leaf(is_uniform), self.leaf(is_uniform));
        match self.rng.u8(..7) {
            0 => format!("({} && {})", self.condition(is_uniform), self.condition(true)),
            1 => format!("({} || {})", self.condition(true), self.condition(is_uniform)),
            2 => format!("((int){a} < (int){b})"),
            3 => format!("({a} >= {b})"),
            4 if !is_uniform => "df".into(),
            _ => format!("(({a} ^ {b} >> 3) & {})", 1 << self.rng.u8(..4)),
        }
    }

    fn block(&mut self, depth: u32) -> String {
        (0..self.rng.u8(1..4)).map(|_| self.statement(depth)).collect()
    }

    fn statement(&mut self, depth: u32) -> String {
        let is_uniform = self.rng.u8(..5) < 2;
        self.names += 1;
        let (name, condition) = (self.names, self.condition(is_uniform));
        match self.rng.u8(..if depth == 0 { 7 } else { 15 }) {
            0 => format!("out[256 + id] = out[256 + id] * 3 + {};\n", self.value(1, is_uniform)),
            1 if !self.loops.is_empty() => {
                format!("if ({condition}) {};\n", self.rng.choice(["break", "continue"]).unwrap())
            }
            2 if let Some(label) = self.rng.choice(&self.labels) => format!("if ({condition}) goto after{label};\n"),
            3 => format!("df = {condition};\n"),
            1..7 => {
                let to = VARIABLES[if is_uniform { self.rng.usize(..3) } else { self.rng.usize(3..8) }];
                format!("{to} += {};\n", self.value(2, is_uniform))
            }
            7 | 8 => format!("if ({condition}) {{\n{}}}\n", self.block(depth - 1)),
            9 => format!("if ({condition}) {{\n{}}} else {{\n{}}}\n", self.block(depth - 1), self.block(depth - 1)),
            10 => {
                let cases: String =
                    (0..3).map(|case| format!("case {case}: {{\n{}}}\n", self.block(depth - 1))).collect();
                format!("switch ({} & 3) {{\n{cases}}}\n", self.value(1, is_uniform))
            }
            11 => {
                self.labels.push(name);
                let body = self.block(depth - 1);
                self.labels.pop();
                format!("{body}after{name}:;\n")
            }
            _ => {
                let bound = self.leaf(is_uniform);
                self.loops.push(name);
                let body = self.block(depth - 1);
                self.loops.pop();
                format!(
                    "_Pragma(\"nounroll\") for (uint i{name} = 0; i{name} <= ({bound} & 3); i{name}++) {{\n{body}}}\n"
                )
            }
        }
    }
}

pub fn kernel(name: &str, seed: u64) -> String {
    let mut writer = Writer { rng: &mut Rng::with_seed(seed), loops: Vec::new(), labels: vec![0], names: 0 };
    let body: String = (0..4).map(|_| writer.statement(3)).collect();
    format!(
        "// LAUNCH: 1,1 34,1\n#include \"device.h\"\nKERNEL({name}) {{\n\
         uint id = ID, u0 = n, u1 = in[n], d0 = id, d1 = in[id], d2 = in[id + 64];\n\
         ulong uw = u1 * 0x123456789ul, dw = (ulong)d1 * d2; uchar dc = d2; bool df = d1 & 1;\n\
         {body}out[320 + id] = 1;\nafter0:\n\
         out[id] = u0 + 3 * u1 + 5 * d0 + dc; out[64 + id] = d1 ^ d2 * 7 ^ df;\n\
         ((global ulong *)out)[64 + id] = uw + dw;\n}}\n"
    )
}
