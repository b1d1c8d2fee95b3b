//! Files built byte by byte from the formats' definitions, and files that we wrote, read back.

mod adjustments;
mod damage;
mod hdf5;
mod layouts;
mod mat;
mod models;
mod numpy;
mod outputs;
mod text;
mod tns;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use tensor_core::{Layout, Scalar, Tensor, Wide, c64};
use tensor_io::{AnyTensor, Dataset, Error, ReadOptions, read_tensor};

/// An empty directory, removed on drop.
struct Directory(PathBuf);

impl Directory {
    fn new() -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("io-{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        fs::create_dir_all(&path).unwrap();
        Self(path)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    fn file(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        // Some file systems flush to disk when a file is overwritten.
        drop(fs::remove_file(self.path(name)));
        fs::write(self.path(name), content).unwrap();
        self.path(name)
    }
}

impl Drop for Directory {
    fn drop(&mut self) {
        drop(fs::remove_dir_all(&self.0));
    }
}

fn read_with(
    name: &str,
    content: impl AsRef<[u8]>,
    options: ReadOptions,
) -> Result<Dataset, Error> {
    read_tensor(&[Directory::new().file(name, content)], &options)
}

fn read(name: &str, content: impl AsRef<[u8]>) -> Result<Dataset, Error> {
    read_with(name, content, ReadOptions::default())
}

fn var(name: &str) -> ReadOptions {
    ReadOptions { var: Some(name.into()), ..ReadOptions::default() }
}

/// The entries in the given order, found by index.
fn entries(tensor: &AnyTensor, order: Layout) -> Vec<c64> {
    fn list<T: Scalar>(tensor: &Tensor<T>, order: Layout) -> Vec<c64> {
        let entry = |offset| tensor.view().get(&order.index_of(tensor.shape(), offset)).widen();
        (0..tensor.data().len()).map(entry).map(|z| c64::new(z.re(), z.im())).collect()
    }
    match tensor {
        AnyTensor::F32(tensor) => list(tensor, order),
        AnyTensor::F64(tensor) => list(tensor, order),
        AnyTensor::C32(tensor) => list(tensor, order),
        AnyTensor::C64(tensor) => list(tensor, order),
    }
}

fn reals(data: &Dataset, order: Layout) -> Vec<f64> {
    entries(&data.tensor, order).iter().map(|z| z.re).collect()
}

/// 1, 2, …, `count`.
fn counting(count: usize) -> Vec<f64> {
    (1..=count).map(|n| n as f64).collect()
}

fn labels(data: &Dataset, mode: usize) -> Vec<&str> {
    data.labels[mode].labels.iter().flatten().map(String::as_str).collect()
}

/// Asserts bad input, with a one-line message that has all the `parts`.
#[track_caller]
fn assert_rejected<T: std::fmt::Debug>(result: Result<T, Error>, parts: &[&str]) {
    let error = result.expect_err("this should be rejected");
    let message = error.to_string();
    assert!(error.is_bad_input() && !message.contains('\n'), "{message}");
    assert!(parts.iter().all(|part| message.contains(part)), "{parts:?} not in: {message}");
}
