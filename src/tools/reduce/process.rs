//! Runs a test on one candidate, with a time limit.

use crate::support::{Diagnostic, Result};
use rustix::process::{Pid, Signal, kill_process_group};
use std::fs::{self, File};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

pub(super) struct Run {
    /// `None` if the time ran out.
    pub status: Option<ExitStatus>,
    /// Its standard error.
    pub said: String,
    pub time: Duration,
}

pub(super) struct Launcher<'a> {
    pub command: &'a (dyn Fn(&Path) -> Command + Sync),
    /// What each candidate is called, in a folder of its own.
    pub file_name: &'static str,
    pub time_limit: Duration,
    pub is_interrupted: Arc<AtomicBool>,
}

impl Launcher<'_> {
    pub fn run(&self, candidate: &str) -> Result<Run> {
        let run = self.launch(candidate).map_err(|error| Diagnostic::error(format!("cannot run the test: {error}")));
        if self.is_interrupted.load(Ordering::Relaxed) { Err(Diagnostic::error("interrupted")) } else { run }
    }

    fn launch(&self, candidate: &str) -> io::Result<Run> {
        let folder = tempfile::tempdir()?;
        let (file, log) = (folder.path().join(self.file_name), folder.path().join("stderr"));
        fs::write(&file, candidate)?;
        let mut command = (self.command)(&file);
        command.env("TMPDIR", folder.path()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&log)?);
        // In a group of its own, so that what a script started ends with it.
        let (start, mut child) = (Instant::now(), command.process_group(0).spawn()?);
        let status = loop {
            if let Some(status) = child.try_wait()? {
                break Some(status);
            }
            if start.elapsed() > self.time_limit || self.is_interrupted.load(Ordering::Relaxed) {
                kill_process_group(Pid::from_child(&child), Signal::KILL)?;
                child.wait()?;
                break None;
            }
            std::thread::sleep((start.elapsed() / 16).clamp(Duration::from_micros(200), Duration::from_millis(50)));
        };
        let said = fs::read(log).unwrap_or_default();
        Ok(Run { status, said: String::from_utf8_lossy(&said).into_owned(), time: start.elapsed() })
    }
}
