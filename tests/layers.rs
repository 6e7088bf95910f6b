//! Each module uses only those that `docs/architecture.md` lists above it. Unit tests may use any.

use std::fs;
use std::path::{Path, PathBuf};

fn listed_modules() -> Vec<&'static str> {
    let table = include_str!("../docs/architecture.md").lines().skip_while(|line| !line.starts_with("| Under `src/`"));
    table.skip(2).map_while(|row| row.strip_prefix("| `")?.split(['/', '`']).next()).collect()
}

fn rust_files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| rust_files(&entry.unwrap().path())).collect(),
        Err(_) => path.extension().filter(|ending| *ending == "rs").map(|_| path.to_owned()).into_iter().collect(),
    }
}

fn is_unit_test(file: &Path) -> bool {
    file.ancestors().filter_map(|module| Some((module, module.file_stem()?))).any(|(module, name)| {
        let declaration = format!("#[cfg(test)]\nmod {};", name.display());
        fs::read_to_string(module.with_file_name("mod.rs")).is_ok_and(|parent| parent.contains(&declaration))
    })
}

/// The first part of each path that starts at the crate's root, those in `crate::{a, b::c}` too.
fn used_modules(text: &str) -> Vec<&str> {
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let paths = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(group) => group.split(['{', '}']).next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    let names = paths.filter_map(|path| path.trim().split(|c: char| !c.is_alphanumeric() && c != '_').next());
    names.filter(|name| !name.is_empty()).collect()
}

#[test]
fn paths_are_found() {
    assert_eq!(used_modules("use crate::{api, mir::Env};\nfn f() { crate::cli::main() }"), ["api", "mir", "cli"]);
}

#[test]
fn a_module_uses_only_those_above_it() {
    let (source, order) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), listed_modules());
    let mut faults = Vec::new();
    for file in rust_files(&source).into_iter().filter(|file| !is_unit_test(file)) {
        let name = file.strip_prefix(&source).unwrap().to_str().unwrap();
        let module = name.split(['/', '.']).next().unwrap();
        let allowed = match (module, order.iter().position(|listed| *listed == module)) {
            ("lib" | "main" | "heap", _) => continue,
            // The build script compiles these two on their own.
            ("description", _) => &["support", "description"],
            (_, Some(rank)) => &order[..=rank],
            (_, None) => panic!("docs/architecture.md does not list `{module}`"),
        };
        let text = fs::read_to_string(&file).unwrap();
        faults.extend(
            used_modules(&text).iter().filter(|used| !allowed.contains(used)).map(|used| format!("{name} uses {used}")),
        );
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
