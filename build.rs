//! Loads each built-in description with the library's own loader, and saves its tables for the library to embed.
//!
//! Reading x86-64's text takes longer than compiling a small module does. Reading its tables does not.

#[allow(dead_code, unused_imports, reason = "only the loader is needed here")]
#[path = "src/description/mod.rs"]
mod description;
#[allow(dead_code, unused_imports, reason = "only what the loader uses is needed here")]
#[path = "src/support/mod.rs"]
mod support;

use std::error::Error;
use std::path::Path;
use std::{env, fs};
use support::Source;

fn main() -> Result<(), Box<dyn Error>> {
    let folders = fs::read_dir("src/targets")?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    for folder in folders.iter().filter(|path| path.is_dir()) {
        for entry in fs::read_dir(folder)? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            if name.ends_with(".target") {
                println!("cargo::rerun-if-changed={}", folder.join(&name).display());
                precompile(folder, &name).inspect_err(|error| eprintln!("{error}"))?;
            }
        }
    }
    Ok(())
}

/// Only a target's main file states the language's version.
fn precompile(folder: &Path, name: &str) -> Result<(), Box<dyn Error>> {
    let read = |name: &str| Ok(Source::new(name, Source::read(&folder.join(name))?.text.clone()));
    let source = read(name)?;
    if source.text.starts_with("lowr-target") {
        let tables = postcard::to_stdvec(&description::load(source, &read)?)?;
        fs::write(Path::new(&env::var("OUT_DIR")?).join(name), tables)?;
    }
    Ok(())
}
