//! Passes over a `.npy` file that is never in memory whole.

use std::hash::{BuildHasher, Hasher};
use std::sync::{OnceLock, mpsc};
use std::thread;

use tensor_core::{
    CancellationCheck, Error, PassRequest, PassResult, Scalar, TensorOperator, TensorView, Wide,
    slabs,
};

use crate::error::ErrorKind;
use crate::npy::{NpyFile, PIECE};

/// A `.npy` file as a [`TensorOperator`]. One slab is read while the one before is worked on.
#[derive(Debug)]
pub struct Slabs {
    file: NpyFile,
    entries: usize,
    /// Of the first complete pass. A write through a memory map need not change the file's time.
    checksum: OnceLock<u64>,
}

impl Slabs {
    /// Reads `file` into two buffers of at most `bytes` each.
    pub fn new(file: NpyFile, bytes: usize) -> Self {
        let entries = (bytes / file.scalar_type().size()).min(file.shape().iter().product());
        Self { file, entries: entries.max(1), checksum: OnceLock::new() }
    }

    fn pass_as<T: Scalar>(
        &self,
        request: &PassRequest<T::Wide>,
        is_cancelled: CancellationCheck,
    ) -> Result<Option<PassResult<T::Wide>>, Error> {
        let layout = self.file.layout();
        let blocks = || slabs(self.file.shape(), layout, self.entries);
        // The channels live inside the scope, so that leaving it early releases the reader.
        thread::scope(|scope| {
            let (give_back, spare) = mpsc::channel::<Vec<T>>();
            let (deliver, filled) = mpsc::channel();
            (0..2).for_each(|_| drop(give_back.send(Vec::with_capacity(self.entries))));
            let read = move || {
                let (mut start, mut hasher) =
                    (0, foldhash::fast::FixedState::default().build_hasher());
                for ((_, shape), mut buffer) in blocks().zip(spare) {
                    buffer.resize(shape.iter().product(), T::zero());
                    let read = self.read(start, &mut buffer);
                    start += buffer.len();
                    hasher.write(bytemuck::cast_slice(&buffer));
                    drop(deliver.send(read.map(|()| (buffer, hasher.finish()))));
                }
            };
            let reader = thread::Builder::new().spawn_scoped(scope, read);
            reader.map_err(|error| Error::Source(format!("cannot start a thread: {error}")))?;

            let (mut sums, mut checksum) = (PassResult::zero(request), 0);
            for ((origin, shape), slab) in blocks().zip(filled) {
                if is_cancelled() {
                    return Ok(None);
                }
                let buffer;
                (buffer, checksum) = slab.map_err(|error| Error::Source(error.to_string()))?;
                let slab = TensorView::new(&buffer, &shape, layout)?;
                sums.add_block(
                    request.restrict_to_block(&origin, &shape).evaluate(slab.dense())?,
                    &origin,
                );
                if request.is_invalidated_by(&sums.statistics) {
                    return Ok(Some(sums));
                }
                drop(give_back.send(buffer));
            }
            if *self.checksum.get_or_init(|| checksum) != checksum {
                return Err(Error::Source(ErrorKind::FileChanged.to_string()));
            }
            Ok(Some(sums))
        })
    }

    /// In pieces that are read on this thread, which belongs to no pool.
    fn read<T: Scalar>(&self, start: usize, buffer: &mut [T]) -> Result<(), crate::error::Error> {
        let step = PIECE / size_of::<T>();
        let mut pieces = buffer.chunks_mut(step).enumerate();
        pieces.try_for_each(|(number, piece)| self.file.read_into(start + number * step, piece))
    }
}

/// A pass fails unless `W` is complex just if the file is.
impl<W: Wide> TensorOperator<W> for Slabs {
    fn shape(&self) -> &[usize] {
        self.file.shape()
    }

    fn stored_epsilon(&self) -> f64 {
        if self.file.scalar_type().is_single() { f32::EPSILON.into() } else { f64::EPSILON }
    }

    fn run_pass(
        &self,
        request: &PassRequest<W>,
        is_cancelled: CancellationCheck,
    ) -> Result<Option<PassResult<W>>, Error> {
        match self.file.scalar_type().is_single() {
            true => self.pass_as::<W::Narrow>(request, is_cancelled),
            false => self.pass_as::<W>(request, is_cancelled),
        }
    }
}
