//! Reads variables, aliases and the headers of functions.

use super::cursor::Cursor;
use super::index::GlobalText;
use super::signature::AttributeSet;
use super::{NameMap, Parser};
use crate::ir::{
    Address, ComdatId, ConstantKind, Function, Global, GlobalId, GlobalKind, Linkage, Signature, Structor, Symbol,
    TlsModel, Type, UnnamedAddr, Value, Variable, Visibility,
};
use crate::support::{Result, Span};

impl Cursor<'_> {
    /// Reads the words from the linkage up to `global`, `alias` or a function's calling convention.
    /// Says whether they state external linkage, which makes a variable a declaration.
    pub fn qualifiers(&mut self, global: &mut Global) -> Result<bool> {
        let stated = self.keyword(linkage);
        global.linkage = stated.unwrap_or_default();
        loop {
            let (at, word) = (self.at, self.peek_word());
            match word {
                b"dso_local" => global.dso_local = true,
                b"hidden" => global.visibility = Visibility::Hidden,
                b"protected" => global.visibility = Visibility::Protected,
                b"unnamed_addr" => global.unnamed_addr = UnnamedAddr::Global,
                b"local_unnamed_addr" => global.unnamed_addr = UnnamedAddr::Local,
                b"default" | b"dso_preemptable" | b"externally_initialized" => {}
                b"thread_local" => {
                    self.pass(word);
                    global.thread_local = Some(self.tls_model()?);
                    continue;
                }
                b"addrspace" => {
                    global.address_space = self.address_space()?.unwrap_or(0);
                    continue;
                }
                b"appending" | b"dllimport" | b"dllexport" => return Err(self.unsupported(at)),
                _ => break,
            }
            self.pass(word);
        }
        let is_bound_here = global.visibility != Visibility::Default && global.linkage != Linkage::ExternWeak;
        global.dso_local |= global.linkage.is_local() || is_bound_here;
        Ok(matches!(stated, Some(Linkage::External | Linkage::ExternWeak)))
    }

    fn tls_model(&mut self) -> Result<TlsModel> {
        if !self.eat(b'(') {
            return Ok(TlsModel::GeneralDynamic);
        }
        let model = self.keyword(|word| match word {
            b"localdynamic" => Some(TlsModel::LocalDynamic),
            b"initialexec" => Some(TlsModel::InitialExec),
            b"localexec" => Some(TlsModel::LocalExec),
            _ => None,
        });
        let model = model.ok_or_else(|| self.expected("a thread-local storage model"))?;
        self.expect(b')').map(|()| model)
    }
}

fn linkage(word: &[u8]) -> Option<Linkage> {
    Some(match word {
        b"external" => Linkage::External,
        b"private" => Linkage::Private,
        b"internal" => Linkage::Internal,
        b"available_externally" => Linkage::AvailableExternally,
        b"linkonce" | b"linkonce_odr" => Linkage::LinkOnce,
        b"weak" | b"weak_odr" => Linkage::Weak,
        b"common" => Linkage::Common,
        b"extern_weak" => Linkage::ExternWeak,
        _ => return None,
    })
}

impl Parser<'_> {
    /// Reads a variable or alias into `global`, which has its name already.
    pub(super) fn variable_or_alias(&mut self, global: &mut Global, comdats: &NameMap<ComdatId>) -> Result<()> {
        self.input.skip_token();
        self.input.expect(b'=')?;
        let is_external = self.input.qualifiers(global)?;
        let at = self.input.at;
        global.kind = match self.input.word() {
            word @ (b"alias" | b"ifunc") => {
                global.is_ifunc = word == b"ifunc";
                self.alias()?
            }
            word @ (b"global" | b"constant") => {
                let ty = if is_external { self.any_type()? } else { self.sized_type()? };
                let initializer = if is_external { None } else { Some(self.initializer(ty)?) };
                if global.linkage == Linkage::Common && !initializer.as_ref().is_some_and(|it| it.is_zero()) {
                    return Err(self.input.error_at(at, "a `common` variable must be zero"));
                }
                global.align = Some(self.types().preferred_align(ty));
                GlobalKind::Variable(Variable { ty, constant: word == b"constant", initializer })
            }
            _ => return Err(Cursor { at, ..self.input }.expected("`global`, `constant` or `alias`")),
        };
        while self.input.eat(b',') {
            if !self.placement(global, comdats)? {
                return Err(self.input.expected("`section`, `align`, `comdat` or metadata"));
            }
        }
        // Such a variable exists only for annotations to point to.
        if global.section.as_deref() == Some(b"llvm.metadata") {
            global.linkage = Linkage::AvailableExternally;
        }
        self.input.expect_end()
    }

    fn alias(&mut self) -> Result<GlobalKind> {
        let ty = self.any_type()?;
        let size = (self.input.peek() != b'(' && self.is_sized(ty)).then(|| self.types().size(ty));
        self.input.skip_arguments()?;
        self.input.expect(b',')?;
        let at = self.input.at;
        let has_type = !matches!(self.input.peek_word(), b"getelementptr" | b"bitcast" | b"inttoptr");
        let pointer = if has_type { self.value_type()? } else { Type::Ptr(0) };
        let target = self.value(pointer)?;
        match self.known(target) {
            Some(ConstantKind::Address(Address { symbol: Symbol::Global(target), offset })) => {
                Ok(GlobalKind::Alias { target, offset, size })
            }
            _ => Err(self.input.error_at(at, "an alias must stand for a global plus an offset")),
        }
    }

    /// Reads one of the clauses that functions and variables share, if one comes next.
    fn placement(&mut self, global: &mut Global, comdats: &NameMap<ComdatId>) -> Result<bool> {
        let (at, word) = (self.input.at, self.input.peek_word());
        match word {
            b"section" => {
                self.input.pass(word);
                let name = self.input.string()?;
                if name.contains(&0) {
                    return Err(self.input.error_at(at, "a section's name cannot hold a zero byte"));
                }
                global.section = (!name.is_empty()).then(|| name.into());
            }
            b"align" => {
                self.input.pass(word);
                global.align = Some(self.input.alignment()?);
            }
            b"comdat" => {
                self.input.pass(word);
                global.comdat = Some(self.comdat(global, comdats, at)?);
            }
            b"personality" => {
                self.input.pass(word);
                let routine = self.value_type().and_then(|ty| self.value(ty))?;
                let refusal = || self.input.error_at(at, "a personality must be the name of a function");
                global.personality = Some(self.global_of(routine).ok_or_else(refusal)?);
            }
            b"no_sanitize_address" | b"no_sanitize_hwaddress" | b"sanitize_address_dyninit" => self.input.pass(word),
            b"partition" | b"code_model" | b"gc" | b"prefix" | b"prologue" | b"addrspace" | b"sanitize_memtag" => {
                return Err(self.input.unsupported(at));
            }
            b"" if self.input.peek() == b'!' => self.global_attachment(global)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn global_attachment(&mut self, global: &mut Global) -> Result<()> {
        let at = self.input.at;
        match &*self.input.name(b'!')?.text {
            b"associated" => global.associated = self.associated_global(),
            b"func_sanitize" => {
                let refusal = || self.input.token_error(at, "must be two `i32` constants");
                global.prefix = Some(self.two_words().ok_or_else(refusal)?);
            }
            b"absolute_symbol" | b"exclude" | b"kcfi_type" | b"pcsections" => return Err(self.input.unsupported(at)),
            _ => {}
        }
        self.input.skip_metadata()
    }

    /// `None` if the optimiser has deleted it.
    fn associated_global(&self) -> Option<GlobalId> {
        let mut node = super::metadata::tuple(self.module, self.input)?;
        node.eat_word(b"ptr");
        self.module.lookup(&node.name(b'@').ok()?.text)
    }

    fn two_words(&self) -> Option<[u32; 2]> {
        let mut node = super::metadata::tuple(self.module, self.input)?;
        let mut word = |end: u8| {
            node.eat_word(b"i32").then_some(())?;
            let number: i64 = str::from_utf8(node.word()).ok()?.parse().ok()?;
            node.eat(end).then_some(number as u32)
        };
        Some([word(b',')?, word(b'}')?])
    }

    /// Reads what follows `comdat`: `($name)`, or nothing for the global's own name.
    fn comdat(&mut self, global: &Global, comdats: &NameMap<ComdatId>, at: usize) -> Result<ComdatId> {
        let name = if self.input.eat(b'(') {
            self.input.name(b'$').and_then(|name| self.input.expect(b')').map(|()| name))?
        } else {
            Cursor::new(&self.module.source.text, global.span).name(b'@')?
        };
        comdats.get(&*name.text).copied().ok_or_else(|| self.input.error_at(at, "this comdat is not defined"))
    }

    /// Reads a function's header into `global`, and returns the attributes that are unknown.
    pub(super) fn function(
        &mut self,
        text: GlobalText,
        global: &mut Global,
        comdats: &NameMap<ComdatId>,
    ) -> Result<Vec<(String, Span)>> {
        self.input.skip_token();
        while self.input.peek() == b'!' {
            self.global_attachment(global)?;
        }
        let at = self.input.at;
        self.input.qualifiers(global)?;
        let is_valid = match global.linkage {
            Linkage::External => true,
            Linkage::Common => false,
            linkage => text.body.is_none() == (linkage == Linkage::ExternWeak),
        };
        if !is_valid || global.thread_local.is_some() || global.address_space != 0 {
            return Err(self.input.token_error(at, "is not a linkage that this function can have"));
        }
        let (signature, parameter_names) = self.signature()?;
        let AttributeSet { attributes, refusal, unknown } = self.function_clauses(global, comdats)?;
        if let Some(refusal) = refusal.filter(|_| text.body.is_some()) {
            return Err(refusal.with_label(global.span, "this function has it"));
        }
        global.kind = GlobalKind::Function(Function { signature, attributes, body: text.body, parameter_names });
        Ok(unknown)
    }

    fn signature(&mut self) -> Result<(Signature, Box<[Span]>)> {
        let (convention, result) = (self.input.calling_convention()?, self.result()?);
        self.input.name(b'@')?;
        self.input.expect(b'(')?;
        let (mut parameters, mut names, mut variadic) = (Vec::new(), Vec::new(), false);
        self.list(b')', |parser| {
            if variadic {
                return Err(parser.input.expected("`)`"));
            }
            variadic = parser.input.eat_word(b"...");
            if !variadic {
                parameters.push(parser.parameter()?);
                let at = parser.input.at;
                let is_named = parser.input.peek() == b'%' && parser.input.name(b'%').map(|_| true)?;
                names.push(if is_named { parser.input.token_at(at) } else { Span::new(at, at) });
            }
            Ok(())
        })?;
        Ok((Signature { convention, result, parameters: parameters.into(), variadic }, names.into()))
    }

    /// Reads all that follows the parameters.
    fn function_clauses(&mut self, global: &mut Global, comdats: &NameMap<ComdatId>) -> Result<AttributeSet> {
        let mut set = AttributeSet::default();
        while !self.input.is_done() {
            if self.input.eat_word(b"unnamed_addr") {
                global.unnamed_addr = UnnamedAddr::Global;
            } else if self.input.eat_word(b"local_unnamed_addr") {
                global.unnamed_addr = UnnamedAddr::Local;
            } else if self.input.peek() == b'#' {
                if let Some(group) = self.attribute_group()? {
                    set.attributes.merge(&group.attributes);
                    set.refusal = set.refusal.or_else(|| group.refusal.clone());
                }
            } else if !self.placement(global, comdats)? {
                self.input.function_attribute(&mut set)?;
            }
        }
        Ok(set)
    }

    /// Reads `@llvm.name = appending global [...]` and converts each element, which must be `what`.
    fn special_array<T>(&mut self, what: &str, convert: impl Fn(&Self, Value) -> Option<T>) -> Result<Vec<T>> {
        let at = self.input.at;
        self.input.skip_token();
        self.input.expect(b'=')?;
        self.input.expect_word(b"appending")?;
        self.input.word();
        let ty = self.sized_type()?;
        let array = self.value(ty)?;
        let elements = match self.known(array) {
            Some(ConstantKind::Elements(elements)) => self.body.elements(elements),
            Some(ConstantKind::Zero | ConstantKind::Undef) => &[],
            _ => &[array],
        };
        let converted: Option<_> = elements.iter().map(|&element| convert(self, element)).collect();
        converted.ok_or_else(|| self.input.token_error(at, &format!("must be an array of {what}")))
    }

    fn global_of(&self, value: Value) -> Option<GlobalId> {
        match self.known(value)? {
            ConstantKind::Address(Address { symbol: Symbol::Global(id), offset: 0 }) => Some(id),
            _ => None,
        }
    }

    pub(super) fn used_list(&mut self) -> Result<Vec<GlobalId>> {
        self.special_array("globals", Self::global_of)
    }

    pub(super) fn structors(&mut self) -> Result<Vec<Structor>> {
        self.special_array("`{ i32 priority, ptr function, ptr key }` with priorities up to 65535", |parser, entry| {
            let ConstantKind::Elements(members) = parser.known(entry)? else { return None };
            let [priority, function, key @ ..] = parser.body.elements(members) else { return None };
            Some(Structor {
                priority: parser.body.bits(*priority)?.try_into().ok()?,
                function: parser.global_of(*function)?,
                key: key.first().and_then(|&key| parser.global_of(key)),
            })
        })
    }
}
