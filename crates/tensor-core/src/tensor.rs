use crate::{Error, Scalar, TensorRef};

/// The most modes that a tensor can have.
pub const MAX_ORDER: usize = 32;

/// The order of a tensor's entries in memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// The last index changes fastest, as in NumPy.
    C,
    /// The first index changes fastest, as in MATLAB.
    Fortran,
}

impl Layout {
    /// The place of `mode` in memory, counted from the slowest; also the mode at such a place.
    pub(crate) fn axis(self, mode: usize, order: usize) -> usize {
        match self {
            Self::C => mode,
            Self::Fortran => order - 1 - mode,
        }
    }

    /// The index of the entry at `offset` in memory.
    pub fn index_of(self, shape: &[usize], mut offset: usize) -> Vec<usize> {
        let mut index = vec![0; shape.len()];
        for mode in (0..shape.len()).rev().map(|axis| self.axis(axis, shape.len())) {
            index[mode] = offset % shape[mode];
            offset /= shape[mode];
        }
        index
    }
}

/// A dense tensor that owns its entries.
#[derive(Debug, Clone, PartialEq)]
pub struct Tensor<T> {
    data: Vec<T>,
    shape: Vec<usize>,
    layout: Layout,
}

/// A dense tensor in borrowed memory.
#[derive(Debug, Clone, Copy)]
pub struct TensorView<'a, T> {
    data: &'a [T],
    shape: &'a [usize],
    layout: Layout,
}

impl<T: Scalar> Tensor<T> {
    /// Takes `data` as a tensor, without a copy.
    pub fn new(data: Vec<T>, shape: &[usize], layout: Layout) -> Result<Self, Error> {
        TensorView::new(&data, shape, layout)?;
        Ok(Self { data, shape: shape.to_vec(), layout })
    }

    /// A tensor of zeros. Fails, rather than aborts, where the system refuses the memory.
    pub fn zeros(shape: &[usize], layout: Layout) -> Result<Self, Error> {
        let data = entry_count(shape)
            .and_then(|count| bytemuck::try_zeroed_vec(count).ok())
            .ok_or_else(|| Error::Memory(shape.to_vec()))?;
        advise_huge_pages(&data);
        Self::new(data, shape, layout)
    }

    /// The tensor whose entry at each index is `entry(index)`.
    pub fn from_fn(
        shape: &[usize],
        layout: Layout,
        mut entry: impl FnMut(&[usize]) -> T,
    ) -> Result<Self, Error> {
        let mut tensor = Self::zeros(shape, layout)?;
        let mut index = vec![0; shape.len()];
        for value in &mut tensor.data {
            *value = entry(&index);
            for mode in (0..shape.len()).rev().map(|axis| layout.axis(axis, shape.len())) {
                index[mode] += 1;
                if index[mode] < shape[mode] {
                    break;
                }
                index[mode] = 0;
            }
        }
        Ok(tensor)
    }

    /// Borrows the tensor.
    pub fn view(&self) -> TensorView<'_, T> {
        TensorView { data: &self.data, shape: &self.shape, layout: self.layout }
    }

    /// The handle on which the contractions run, here those of dense storage.
    pub fn dense(&self) -> TensorRef<'_, T::Wide> {
        TensorRef::new(T::erase_tensor(self), &self.shape)
    }

    /// The length of each mode.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The order of the entries in memory.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// The entries, in memory order.
    pub fn data(&self) -> &[T] {
        &self.data
    }

    /// The entries, in memory order.
    pub fn data_mut(&mut self) -> &mut [T] {
        &mut self.data
    }

    /// Gives up the entries, in memory order.
    pub fn into_data(self) -> Vec<T> {
        self.data
    }
}

impl<'a, T: Scalar> TensorView<'a, T> {
    /// Borrows `data` as a tensor.
    pub fn new(data: &'a [T], shape: &'a [usize], layout: Layout) -> Result<Self, Error> {
        if shape.len() > MAX_ORDER {
            return Err(Error::Order(shape.len()));
        }
        if entry_count(shape) != Some(data.len()) {
            return Err(Error::Length { shape: shape.to_vec(), length: data.len() });
        }
        Ok(Self { data, shape, layout })
    }

    /// The handle on which the contractions run, here those of dense storage.
    pub fn dense(&self) -> TensorRef<'_, T::Wide> {
        TensorRef::new(T::erase_view(self), self.shape)
    }

    /// The length of each mode.
    pub fn shape(&self) -> &'a [usize] {
        self.shape
    }

    /// The order of the entries in memory.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// The entries, in memory order.
    pub fn data(&self) -> &'a [T] {
        self.data
    }

    /// The entry at `index`.
    ///
    /// # Panics
    /// If the index lies outside the tensor.
    pub fn get(&self, index: &[usize]) -> T {
        let order = self.shape.len();
        let inside = index.len() == order && index.iter().zip(self.shape).all(|(i, n)| i < n);
        assert!(inside, "index {index:?} is outside shape {:?}", self.shape);
        let modes = (0..order).map(|axis| self.layout.axis(axis, order));
        self.data[modes.fold(0, |offset, mode| offset * self.shape[mode] + index[mode])]
    }
}

fn entry_count(shape: &[usize]) -> Option<usize> {
    shape.iter().try_fold(1usize, |count, &length| count.checked_mul(length))
}

/// Filling a large tensor in 4 kB pages spends most of its time in page faults.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn advise_huge_pages<T>(data: &[T]) {
    const HUGE_PAGE: usize = 2 << 20;
    if size_of_val(data) >= 2 * HUGE_PAGE {
        let start = data.as_ptr().cast::<u8>();
        let skip = start.align_offset(HUGE_PAGE);
        // SAFETY: the range lies inside `data`, and this advice changes no contents.
        unsafe {
            let aligned = start.add(skip).cast_mut().cast();
            libc::madvise(aligned, size_of_val(data) - skip, libc::MADV_HUGEPAGE);
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn advise_huge_pages<T>(_: &[T]) {}
