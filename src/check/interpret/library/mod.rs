//! The part of the C library, and of the compiler's own, that a small program needs. The interpreter runs these itself,
//! so they work on any machine. A program's own definition of a name comes first.

mod format;
mod numbers;

use super::convention::Placer;
use super::machine::{Machine, Stop};
use crate::check::arithmetic::{Value, signed};
use crate::description::Ty;
use rustc_hash::FxHashMap;

/// The variables that hold a stream, which is only its file descriptor.
pub(super) const STREAMS: [(&str, u64); 2] = [("stdout", 1), ("stderr", 2)];
const HEAP_ALIGNMENT: u64 = 16;

#[derive(Default)]
pub(super) struct Heap {
    sizes: FxHashMap<u64, u64>,
    /// Blocks that have been freed, by size.
    free: FxHashMap<u64, Vec<u64>>,
}

/// One call of a routine.
struct Call<'a, 'b> {
    machine: &'b mut Machine<'a>,
    name: &'b str,
    arguments: Placer<'a>,
    results: Placer<'a>,
}

type Done<T = ()> = Result<T, Stop>;
type Routine = fn(&mut Call) -> Done;

fn routine(name: &str) -> Option<Routine> {
    Some(match name {
        "exit" | "_exit" | "_Exit" => |call| Err(Stop::Exit(call.int()? as u8)),
        "abort" | "__assert_fail" | "__stack_chk_fail" => |call| Err(call.fault("trap", "aborts the program")),
        "malloc" | "calloc" | "realloc" | "free" => |call| call.manage_heap(),
        "memcpy" | "memmove" => |call| {
            let (to, from, size) = (call.word()?, call.word()?, call.word()?);
            call.bytes_exist(from, size)?;
            call.machine.image.memory.copy(to, from, size).ok_or_else(|| call.machine.bad_access("call", to))?;
            call.give_word(to)
        },
        "memset" => |call| {
            let (to, byte, size) = (call.word()?, call.value(Ty::I32, false)?, call.word()?);
            call.machine.image.memory.fill(to, size, byte).ok_or_else(|| call.machine.bad_access("call", to))?;
            call.give_word(to)
        },
        "memcmp" | "bcmp" | "strcmp" | "strncmp" => |call| call.compare(),
        "memchr" | "strchr" => |call| call.search(),
        "strlen" => |call| {
            let length = call.string()?.len();
            call.give_word(length as u64)
        },
        "strcpy" | "stpcpy" => |call| {
            let (to, text) = (call.word()?, call.string()?);
            call.put_string(to, &text)?;
            call.give_word(to + if call.name == "stpcpy" { text.len() as u64 } else { 0 })
        },
        "atoi" | "atol" | "strtol" | "strtoul" | "__isoc23_strtol" | "__isoc23_strtoul" => |call| call.parse_integer(),
        "printf" | "fprintf" | "sprintf" | "snprintf" => |call| call.print_formatted(),
        "puts" | "fputs" | "putchar" | "putc" | "fputc" | "fwrite" | "write" => |call| call.print_plain(),
        "fflush" => |call| {
            _ = call.machine.output.flush();
            call.give_int(0)
        },
        _ => return None,
    })
}

pub(super) fn has(name: &str) -> bool {
    routine(name).is_some() || numbers::routine(name).is_some()
}

impl Machine<'_> {
    pub(super) fn call_library(&mut self, name: &str) -> Done {
        let target = self.env.target;
        let convention = target.convention_named("c", self.functions[self.site.0].options.features).unwrap_or_default();
        let name =
            target.routine_symbols.iter().find(|(_, symbol)| &***symbol == name).map_or(name, |(usual, _)| usual);
        let [arguments, results] = self.placers(convention);
        let mut call = Call { machine: self, name, arguments, results };
        match (routine(name), numbers::routine(name)) {
            (Some(routine), _) => routine(&mut call),
            (_, Some(routine)) => call.compute(routine),
            _ => Err(call.fault("cannot-run", "is neither in the program nor in the interpreter's library")),
        }
    }
}

impl Call<'_, '_> {
    fn fault(&self, code: &'static str, problem: &str) -> Stop {
        self.machine.fault(code, format!("`{}` {problem}", self.name))
    }

    fn pointer(&self) -> Ty {
        self.machine.env.target.pointer
    }

    fn value(&mut self, ty: Ty, is_variadic: bool) -> Done<Value> {
        let homes = self.machine.homes(&mut self.arguments, ty, is_variadic)?;
        self.machine.receive(&homes, ty)
    }

    fn number(&mut self, ty: Ty, is_variadic: bool) -> Done<u128> {
        let value = self.value(ty, is_variadic)?;
        self.machine.defined(value, "an argument of this call")
    }

    /// A pointer, a `size_t` or a `long`.
    fn word(&mut self) -> Done<u64> {
        Ok(self.number(self.pointer(), false)? as u64)
    }

    fn int(&mut self) -> Done<i32> {
        Ok(self.number(Ty::I32, false)? as i32)
    }

    fn give(&mut self, ty: Ty, value: Value) -> Done {
        let homes = self.machine.homes(&mut self.results, ty, false)?;
        self.machine.send(&homes, ty, value);
        Ok(())
    }

    fn give_word(&mut self, word: u64) -> Done {
        self.give(self.pointer(), Value::known(word.into()))
    }

    fn give_int(&mut self, number: i32) -> Done {
        self.give(Ty::I32, Value::known(number as u128))
    }

    fn bytes_exist(&self, address: u64, size: u64) -> Done {
        let last = address.wrapping_add(size.saturating_sub(1));
        let missing =
            [address, last].into_iter().find(|&at| size > 0 && self.machine.image.memory.read(at, 1).is_none());
        missing.map_or(Ok(()), |at| Err(self.machine.bad_access("call", at)))
    }

    fn bytes(&mut self, address: u64, size: u64) -> Done<Vec<u8>> {
        let read =
            self.machine.image.memory.read(address, size).map(|(bytes, is_defined)| (bytes.to_vec(), is_defined));
        let (bytes, is_defined) = read.ok_or_else(|| self.machine.bad_access("call", address))?;
        if !is_defined {
            self.machine.undefined(format!("`{}` reads undefined bytes from {address:#x} on", self.name))?;
        }
        Ok(bytes)
    }

    fn byte(&mut self, address: u64) -> Done<u8> {
        let value =
            self.machine.image.memory.load(address, Ty::I8).ok_or_else(|| self.machine.bad_access("call", address))?;
        Ok(self.machine.defined(value, "a byte that this call reads")? as u8)
    }

    /// Without its final zero, and at most `most` bytes.
    fn string_at(&mut self, address: u64, most: u64) -> Done<Vec<u8>> {
        let mut text = Vec::new();
        while (text.len() as u64) < most
            && let byte @ 1.. = self.byte(address.wrapping_add(text.len() as u64))?
        {
            text.push(byte);
        }
        Ok(text)
    }

    fn string(&mut self) -> Done<Vec<u8>> {
        let address = self.word()?;
        self.string_at(address, u64::MAX)
    }

    fn put_string(&mut self, to: u64, text: &[u8]) -> Done {
        self.machine.image.memory.write(to, &[text, &[0]].concat()).ok_or_else(|| self.machine.bad_access("call", to))
    }

    fn compare(&mut self) -> Done {
        let (a, b, is_string) = (self.word()?, self.word()?, self.name.starts_with("str"));
        for at in 0..if self.name == "strcmp" { u64::MAX } else { self.word()? } {
            let (left, right) = (self.byte(a.wrapping_add(at))?, self.byte(b.wrapping_add(at))?);
            if left != right || is_string && left == 0 {
                return self.give_int(i32::from(left) - i32::from(right));
            }
        }
        self.give_int(0)
    }

    fn search(&mut self) -> Done {
        let (start, wanted, is_string) = (self.word()?, self.int()? as u8, self.name == "strchr");
        for at in (0..if is_string { u64::MAX } else { self.word()? }).map(|at| start.wrapping_add(at)) {
            match self.byte(at)? {
                byte if byte == wanted => return self.give_word(at),
                0 if is_string => break,
                _ => {}
            }
        }
        self.give_word(0)
    }

    fn parse_integer(&mut self) -> Done {
        let start = self.word()?;
        let (end, base) = if self.name.starts_with("ato") { (0, 10) } else { (self.word()?, self.int()? as u32) };
        let text = self.string_at(start, u64::MAX)?;
        let signed_part = text.trim_ascii_start();
        let is_negative = signed_part.starts_with(b"-");
        let rest = &signed_part[usize::from(is_negative || signed_part.starts_with(b"+"))..];
        let (base, rest) = match (base, rest) {
            (0 | 16, [b'0', b'x' | b'X', digits @ ..]) if digits.first().is_some_and(u8::is_ascii_hexdigit) => {
                (16, digits)
            }
            (0, [b'0', ..]) => (8, rest),
            (0, _) => (10, rest),
            _ => (base.clamp(2, 36), rest),
        };
        let digits: Vec<_> = rest.iter().map_while(|&byte| char::from(byte).to_digit(base)).collect();
        let size =
            digits.iter().fold(0i128, |size, &digit| size.saturating_mul(base.into()).saturating_add(digit.into()));
        let (pointer, taken) =
            (self.pointer(), if digits.is_empty() { 0 } else { text.len() - rest.len() + digits.len() });
        if end != 0 {
            let stored = self.machine.image.memory.store(end, pointer, Value::known((start + taken as u64).into()));
            stored.ok_or_else(|| self.machine.bad_access("call", end))?;
        }
        let (number, most) = (if is_negative { -size } else { size }, (1i128 << (pointer.bits().min(64) - 1)) - 1);
        let number = match self.name.ends_with("ul") {
            true if size > 2 * most + 1 => -1,
            true => number,
            false => number.clamp(-most - 1, most),
        };
        self.give(if self.name == "atoi" { Ty::I32 } else { pointer }, Value::known(number as u128))
    }

    fn manage_heap(&mut self) -> Done {
        let (old, size) = match self.name {
            "malloc" => (0, self.word()?),
            "calloc" => (0, self.word()?.saturating_mul(self.word()?)),
            "realloc" => (self.word()?, self.word()?),
            _ => (self.word()?, 0),
        };
        let old_size = if old == 0 { Some(0) } else { self.machine.heap.sizes.get(&old).copied() };
        let old_size = old_size
            .ok_or_else(|| self.fault("bad-address", &format!("gets {old:#x}, which is no allocated block")))?;
        let new = if self.name == "free" { Some(0) } else { self.allocate(size) };
        let Machine { heap, image, .. } = &mut *self.machine;
        if let Some(new) = new.filter(|&new| new != 0) {
            image.memory.fill(new, size, if self.name == "calloc" { Value::known(0) } else { Value::UNDEFINED });
            image.memory.copy(new, old, size.min(old_size));
        }
        if old != 0 && new.is_some() {
            image.memory.forget(old, old_size);
            heap.sizes.remove(&old);
            heap.free.entry(old_size).or_default().push(old);
        }
        self.give_word(new.unwrap_or(0))
    }

    fn allocate(&mut self, size: u64) -> Option<u64> {
        let (Machine { heap, image, .. }, size) =
            (&mut *self.machine, size.max(1).checked_next_multiple_of(HEAP_ALIGNMENT)?);
        let address =
            heap.free.get_mut(&size).and_then(Vec::pop).or_else(|| image.memory.allocate(size, HEAP_ALIGNMENT))?;
        heap.sizes.insert(address, size);
        Some(address)
    }

    fn print(&mut self, stream: u64, bytes: &[u8]) -> Done {
        let written = match stream {
            1 => self.machine.output.write_all(bytes),
            2 => self.machine.output.flush().and_then(|()| self.machine.log.write_all(bytes)),
            _ => return Err(self.fault("cannot-run", "can only write to standard output and standard error")),
        };
        written.map_err(|error| self.fault("cannot-run", &format!("cannot write: {error}")))
    }

    fn print_plain(&mut self) -> Done {
        let (bytes, stream, result) = match self.name {
            "puts" => ([self.string()?, vec![b'\n']].concat(), 1, 1),
            "fputs" => (self.string()?, self.word()?, 1),
            "fwrite" => {
                let (address, size, count) = (self.word()?, self.word()?, self.word()?);
                (self.bytes(address, size.saturating_mul(count))?, self.word()?, count)
            }
            "write" => {
                let (stream, address, size) = (self.int()?, self.word()?, self.word()?);
                (self.bytes(address, size)?, stream as u64, size)
            }
            name => {
                let byte = self.value(Ty::I32, false)?.cut(8);
                let byte = self.machine.defined(byte, "the character")? as u8;
                (vec![byte], if name == "putchar" { 1 } else { self.word()? }, byte.into())
            }
        };
        self.print(stream, &bytes)?;
        self.give_word(result)
    }

    fn print_formatted(&mut self) -> Done {
        let to = if self.name == "printf" { 1 } else { self.word()? };
        let room = if self.name == "snprintf" { self.word()? } else { u64::MAX };
        let format = self.string()?;
        let text = self.formatted(&format)?;
        match self.name {
            "printf" | "fprintf" => self.print(to, &text)?,
            _ if room > 0 => self.put_string(to, &text[..(text.len() as u64).min(room - 1) as usize])?,
            _ => {}
        }
        self.give_int(text.len() as i32)
    }

    fn variadic_int(&mut self) -> Done<i64> {
        Ok(signed(self.number(Ty::I32, true)?, 32) as i64)
    }
}
