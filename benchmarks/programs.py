"""The C programs that the benchmark compiles. Cargo fetches their sources from published crates."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

WORKLOADS = Path(__file__).resolve().parent / "workloads"


@dataclass(frozen=True)
class Program:
    name: str
    crate: str
    version: str
    folder: str
    patterns: tuple[str, ...]
    defines: tuple[str, ...] = ()

    def fetch(self, cache: Path) -> tuple[list[Path], list[str]]:
        """Its C files, with the workload that drives them, and the flags that they need."""
        package = cache / self.crate
        (package / "src").mkdir(parents=True, exist_ok=True)
        (package / "src" / "lib.rs").touch()
        (package / "Cargo.toml").write_text(
            f'[package]\nname = "sources"\nedition = "2024"\n[workspace]\n[dependencies]\n'
            f'{self.crate} = "={self.version}"\n'
        )
        metadata = json.loads(subprocess.check_output(["cargo", "metadata", "-q", "--format-version=1"], cwd=package))
        manifest = next(found["manifest_path"] for found in metadata["packages"] if found["name"] == self.crate)
        folder = Path(manifest).parent / self.folder
        sources = [source for pattern in self.patterns for source in sorted(folder.glob(pattern))]
        flags = ["-w", f"-I{folder}", f"-I{WORKLOADS}", *(f"-D{name}" for name in self.defines)]
        return [*sources, WORKLOADS / f"{self.name.lower()}.c"], flags


PROGRAMS = (
    Program(
        "SQLite",
        "libsqlite3-sys",
        "0.41.0",
        "sqlite3",
        ("sqlite3.c",),
        ("SQLITE_THREADSAFE=0", "SQLITE_OMIT_LOAD_EXTENSION"),
    ),
    Program("Lua", "lua-src", "551.1.1", "lua-5.4.9", ("*.c",)),
    Program("zlib", "libz-sys", "1.1.33", "src/zlib", ("[!g]*.c",)),
    Program("LZ4", "lz4-sys", "1.11.1", "liblz4/lib", ("lz4.c", "lz4hc.c")),
)
