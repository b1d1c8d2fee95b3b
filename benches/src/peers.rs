use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Once;

use crate::Result;

/// The Python environment in which the other tools are installed.
pub struct Peers {
    interpreter: PathBuf,
}

impl Peers {
    /// The environment, if the suite was started with `--peers`.
    pub fn requested() -> Option<Self> {
        static ANNOUNCEMENT: Once = Once::new();
        let peers = Self { interpreter: std::env::var_os("RANKSPLIT_PEER_PYTHON")?.into() };
        ANNOUNCEMENT.call_once(|| match peers.run("blas.py", &[], 1, &[]) {
            Ok(description) => print!("\nThe other tools use {description}"),
            Err(error) => println!("\nThe BLAS of the other tools is unknown: {error}"),
        });
        Some(peers)
    }

    /// Runs `peers/SCRIPT` with `threads` BLAS threads, and returns what it prints. The script
    /// must read all of `input`, which may be empty, before it prints much.
    pub fn run(
        &self,
        script: &str,
        arguments: &[String],
        threads: usize,
        input: &[u8],
    ) -> Result<String> {
        let limits = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"];
        let mut child = Command::new(&self.interpreter)
            .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("peers").join(script))
            .args(arguments)
            .envs(limits.map(|name| (name, threads.to_string())))
            // These would override OpenBLAS's choice of kernels for the processor.
            .env_remove("OPENBLAS_CORETYPE")
            .env_remove("OPENBLAS_L2_SIZE")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let sent = child.stdin.take().expect("stdin is piped").write_all(input);
        let output = child.wait_with_output()?;
        if !output.status.success() {
            return Err(format!("{script} failed with {}", output.status).into());
        }
        sent?;
        Ok(String::from_utf8(output.stdout)?)
    }
}
