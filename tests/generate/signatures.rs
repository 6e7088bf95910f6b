//! Writes two C files that call each other's functions, whose signatures are random.
//!
//! A callee prints each scalar that it receives and a caller each that it gets back, so a difference names the value
//! that went astray.

use fastrand::Rng;

const FUNCTIONS: usize = 40;

const PRELUDE: &str = r#"#include <stdarg.h>
#include <stdio.h>
#include <string.h>
typedef float floats __attribute__((vector_size(16)));
typedef int ints __attribute__((vector_size(16)));
#ifdef __SIZEOF_INT128__
typedef __int128 widest;
#else
typedef long long widest;
#endif
static void __attribute__((noinline)) show(const char *name, const void *value, size_t size) {
  unsigned char bytes[16];
  memcpy(bytes, value, size);
  printf("%s ", name);
  while (size--) printf("%02x", bytes[size]);
  puts("");
}
/* The unary plus widens a narrow integer, which shows whether the other side extended it. */
#define SHOW(x) { __typeof__(+(x)) copy = (x); show(#x, &copy, sizeof copy); }
"#;

/// When it optimises for Hexagon, clang reads an argument's last word in the packet that stores a byte of it.
const PEER_PRELUDE: &str = "#ifdef __hexagon__\n#pragma clang optimize off\n#endif\n";

/// Those from `PROMOTED` on pass through `...` unchanged.
const SCALARS: [&str; 15] = [
    "_Bool",
    "signed char",
    "unsigned char",
    "short",
    "unsigned short",
    "float",
    "float",
    "int",
    "unsigned",
    "long long",
    "double",
    "double",
    "widest",
    "floats",
    "ints",
];
const PROMOTED: usize = 7;
const FIRST_VECTOR: usize = 13;

struct Type {
    name: String,
    /// The path to each scalar, like `.m1[2]`, and its type.
    scalars: Vec<(String, &'static str)>,
}

struct Generator {
    random: Rng,
    /// Definitions of structures.
    types: String,
    has_plain_variadics: bool,
}

/// The file with `main`, and its peer. With `has_plain_variadics`, variadic functions take no structures or vectors,
/// and their fixed parameters after the second are `int`s.
pub fn both_sides(seed: u64, has_plain_variadics: bool) -> [String; 2] {
    let mut generator = Generator { random: Rng::with_seed(seed), types: String::new(), has_plain_variadics };
    let (callees, calls): (String, String) = (0..FUNCTIONS).map(|number| generator.function(number)).unzip();
    let shared = format!("{PRELUDE}{}{callees}void OWN(calls)(void) {{\n{calls}}}\n", generator.types);
    let side = |own, other| format!("#define OWN(name) {own}_##name\n#define OTHER(name) {other}_##name\n{shared}");
    let main = "void peer_calls(void);\nint main(void) { main_calls(); peer_calls(); }\n";
    [side("main", "peer") + main, PEER_PRELUDE.to_owned() + &side("peer", "main")]
}

impl Generator {
    /// A function's definition, and a statement that calls the other side's.
    fn function(&mut self, number: usize) -> (String, String) {
        let (result, is_variadic) = (self.any_type(0, 2), self.random.u8(..4) == 0);
        let (fixed, extra) = (self.random.usize(1..14), if is_variadic { self.random.usize(..12) } else { 0 });
        let (mut parameters, mut arguments, mut callee, mut caller) = (vec![], vec![], String::new(), String::new());
        for index in 0..fixed + extra {
            let first_scalar = if is_variadic && index + 1 >= fixed { PROMOTED } else { 0 };
            let ty = match is_variadic && self.has_plain_variadics {
                true if (2..fixed).contains(&index) => self.scalar(PROMOTED..PROMOTED + 1),
                true => self.scalar(first_scalar..FIRST_VECTOR),
                false => self.any_type(first_scalar, 2),
            };
            let name = format!("f{number}_{index}");
            if index < fixed {
                parameters.push(format!("{} {name}", ty.name));
            } else {
                callee += &format!("  {0} {name} = va_arg(rest, {0});\n", ty.name);
            }
            callee += &show(&ty, &name);
            caller += &self.fill(&ty, &name);
            arguments.push(name);
        }
        if is_variadic {
            callee = format!("  va_list rest;\n  va_start(rest, {});\n{callee}  va_end(rest);\n", arguments[fixed - 1]);
            parameters.push("...".into());
        }
        let (ty, name, parameters) = (&result.name, format!("f{number}_result"), parameters.join(", "));
        let (filled, shown) = (self.fill(&result, &name), show(&result, &name));
        let declaration = format!("{ty} OTHER(f{number})({parameters});\n");
        (
            format!("{declaration}{ty} OWN(f{number})({parameters}) {{\n{callee}{filled}  return {name};\n}}\n"),
            format!("{caller}  {ty} {name} = OTHER(f{number})({});\n{shown}", arguments.join(", ")),
        )
    }

    fn any_type(&mut self, first_scalar: usize, depth: u32) -> Type {
        if depth > 0 && self.random.u8(..3) == 0 {
            return self.structure(depth - 1);
        }
        self.scalar(first_scalar..SCALARS.len())
    }

    fn scalar(&mut self, choices: std::ops::Range<usize>) -> Type {
        let name = SCALARS[self.random.usize(choices)];
        Type { name: name.into(), scalars: vec![(String::new(), name)] }
    }

    fn structure(&mut self, depth: u32) -> Type {
        let (mut members, mut scalars) = (String::new(), Vec::new());
        for index in 0..self.random.usize(1..4) {
            let (member, length) = (self.any_type(0, depth), [1, 1, 1, 2, 3][self.random.usize(..5)]);
            members += &format!(" {} m{index}[{length}];", member.name);
            for element in 0..length {
                scalars.extend(member.scalars.iter().map(|(path, ty)| (format!(".m{index}[{element}]{path}"), *ty)));
            }
        }
        let name = format!("struct s{}", self.types.lines().count());
        let attribute = match self.random.u8(..10) {
            0 => " __attribute__((packed))",
            1 => " __attribute__((aligned(32)))",
            _ => "",
        };
        self.types += &format!("{name} {{{members} }}{attribute};\n");
        Type { name, scalars }
    }

    /// Declares `name` and gives each of its scalars a random value.
    fn fill(&mut self, ty: &Type, name: &str) -> String {
        let mut text = format!("  {} {name};\n", ty.name);
        for (path, scalar) in &ty.scalars {
            let [a, b] = [self.random.i64(-i64::MAX..), self.random.i64(-9999..9999)];
            let value = match *scalar {
                "_Bool" => format!("{}", a & 1),
                "float" | "double" => format!("{b}.25"),
                "floats" | "ints" => format!("({scalar}){{{b}, 1 - {b}, 2 * {b}, 7}}"),
                "widest" => format!("(widest){a}LL * (sizeof(widest) > 8 ? {b} : 1)"),
                _ => format!("{a}LL"),
            };
            text += &format!("  {name}{path} = {value};\n");
        }
        text
    }
}

fn show(ty: &Type, name: &str) -> String {
    ty.scalars.iter().map(|(path, _)| format!("  SHOW({name}{path})\n")).collect()
}
