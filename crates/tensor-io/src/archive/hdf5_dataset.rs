//! Opens HDF5 files, and reads the values and attributes of their data sets.

use std::path::Path;
use std::sync::{Arc, Mutex};

use hdf5_reader::group::Group;
use hdf5_reader::messages::HdfMessage;
use hdf5_reader::messages::layout::DataLayout;
use hdf5_reader::{
    Attribute, ByteOrder, Dataset, Datatype, ExternalLinkResolver, FileStorage, FilterRegistry,
    Hdf5File, OpenOptions,
};
use tensor_core::Layout;

use super::hdf5_storage::UpgradingStorage;
use super::member::Kind;
use crate::any::{AnyTensor, ScalarType};
use crate::decode::{Decoder, Number};
use crate::error::{Error, Result};
use crate::limits::{Budget, check_density, check_stored_size, entry_count};

type LibraryError = hdf5_reader::error::Error;

impl From<LibraryError> for Error {
    fn from(error: LibraryError) -> Self {
        Self::unsupported(format!(
            "the file is damaged, or uses a part of HDF5 that is not read: {error}"
        ))
    }
}

/// Records the files that external links name. They are not opened.
#[derive(Default)]
struct ExternalLinks(Mutex<Vec<String>>);

impl ExternalLinkResolver for ExternalLinks {
    fn resolve_external_link(&self, name: &str) -> hdf5_reader::error::Result<Option<Hdf5File>> {
        if let Ok(mut names) = self.0.lock() {
            names.push(name.into());
        }
        Ok(None)
    }
}

pub(super) struct Reader {
    file: Hdf5File,
    file_size: u64,
    external_links: Arc<ExternalLinks>,
}

/// The members of a group. A data set that cannot be opened has the reason instead.
pub(super) struct Children {
    pub groups: Vec<Group>,
    pub datasets: Vec<(String, std::result::Result<Dataset, Kind>)>,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self> {
        const LZF_FILTER: u16 = 32000;
        let mut filters = FilterRegistry::new();
        filters.register(LZF_FILTER, Box::new(|_, input, _| decompress_lzf(input)));
        let external_links = Arc::new(ExternalLinks::default());
        // Each chunk is read once, so a cache would only use memory.
        let options = OpenOptions::default()
            .with_chunk_cache_bytes(0)
            .with_max_chunk_bytes(u32::MAX as usize)
            .with_filter_registry(filters)
            .with_external_link_resolver(external_links.clone());
        let storage = Arc::new(UpgradingStorage(FileStorage::open(path)?));
        let file = Hdf5File::from_storage_with_options(storage, options)?;
        Ok(Self { file, file_size: path.metadata()?.len(), external_links })
    }

    pub fn get_root(&self) -> Result<Group> {
        Ok(self.file.root_group()?)
    }

    /// The files named by the external links in the groups listed so far.
    pub fn get_external_files(&self) -> Vec<String> {
        let mut names = self.external_links.0.lock().map(|names| names.clone()).unwrap_or_default();
        names.sort();
        names.dedup();
        names
    }

    pub fn list_children(&self, group: &Group) -> Result<Children> {
        if let Ok((groups, datasets)) = group.members() {
            let datasets = datasets.into_iter().map(|dataset| (dataset.name().into(), Ok(dataset)));
            return Ok(Children { groups, datasets: datasets.collect() });
        }
        // One unreadable data set must not hide the others.
        let (groups, datasets) = group.member_names()?;
        let open_dataset = |name: String| {
            let dataset = group.dataset(&name);
            (name, dataset.map_err(|error| Kind::UnsupportedTensor(Error::from(error).to_string())))
        };
        Ok(Children {
            groups: groups.iter().map(|name| Ok(group.group(name)?)).collect::<Result<_>>()?,
            datasets: datasets.into_iter().map(open_dataset).collect(),
        })
    }

    /// Checks that a file of this size can hold the data set, and returns the memory that its
    /// decompression needs.
    pub fn check_extent(&self, dataset: &Dataset) -> Result<usize> {
        let (shape, entry_size) = (get_shape(dataset), dataset.raw_element_size()?);
        let Some(chunk) = dataset.chunks() else {
            check_stored_size(&shape, entry_size, self.file_size)?;
            return Ok(0);
        };
        let chunk = Vec::from_iter(chunk.into_iter().take(shape.len()).map(|n| n as usize));
        if chunk.len() != shape.len() || chunk.contains(&0) {
            return Err(Error::damaged("its chunks do not fit its shape"));
        }
        check_density(&shape, self.file_size, "bytes")?;
        check_density(&chunk, self.file_size, "bytes")?;
        // The stored chunk, and the input and output of a filter. The index has an entry per chunk.
        const CHUNK_COPIES: usize = 3;
        const INDEX_ENTRY_BYTES: usize = 128;
        let chunk_count: usize = shape.iter().zip(&chunk).map(|(n, c)| n.div_ceil(*c)).product();
        let chunk_bytes = entry_count(&chunk)?.saturating_mul(CHUNK_COPIES * entry_size);
        Ok(chunk_bytes.saturating_add(chunk_count.saturating_mul(INDEX_ENTRY_BYTES)))
    }

    /// Reads the stored bytes into the end of the tensor's memory, and converts them in place.
    pub fn read_numbers(
        &self,
        dataset: &Dataset,
        decoder: Decoder,
        budget: Budget,
    ) -> Result<AnyTensor> {
        const PIECE_BYTES: usize = 1 << 20;
        let budget = budget.reserve(self.check_extent(dataset)?)?;
        let mut tensor = AnyTensor::zeros(decoder.target, &get_shape(dataset), Layout::C, budget)?;
        let stored_size = tensor.raw().len() * decoder.entry_size();
        let memory = tensor.bytes_mut();
        let start = memory.len() - stored_size;
        let stored = &mut memory[start..];
        // The library would hold a second copy of a contiguous data set.
        match self.find_contiguous_address(dataset, stored_size as u64)? {
            _ if stored.is_empty() => {}
            Some(address) => {
                for (piece, offset) in
                    stored.chunks_mut(PIECE_BYTES).zip((address..).step_by(PIECE_BYTES))
                {
                    let bytes = self.file.storage().read_range(offset, piece.len())?;
                    piece.copy_from_slice(bytes.as_ref());
                }
            }
            None => dataset.read_raw_bytes_into(stored)?,
        }
        decoder.expand_in_place(memory)?;
        Ok(tensor)
    }

    fn find_contiguous_address(&self, dataset: &Dataset, byte_count: u64) -> Result<Option<u64>> {
        let header = self.file.get_or_parse_header(dataset.address())?;
        Ok(header.messages.iter().find_map(|message| match message {
            HdfMessage::DataLayout(message) => match message.layout {
                // Storage that is unallocated or in other files has an address past the end.
                DataLayout::Contiguous { address, size } if address < self.file_size => {
                    (size == byte_count).then_some(address)
                }
                _ => None,
            },
            _ => None,
        }))
    }
}

pub(super) fn get_shape(dataset: &Dataset) -> Vec<usize> {
    dataset.shape().iter().map(|&length| length.try_into().unwrap_or(usize::MAX)).collect()
}

/// The kind of a data set that does not hold numbers.
pub(super) fn classify_non_numeric(dataset: &Dataset) -> Kind {
    let reason = "the data set does not hold plain numbers".into();
    match dataset.dtype() {
        Datatype::String { .. } | Datatype::VarLen { .. } => Kind::Text,
        _ if dataset.ndim() >= 3 => Kind::UnsupportedTensor(reason),
        _ => Kind::Unsupported(reason),
    }
}

pub(super) fn make_decoder(datatype: &Datatype) -> Option<Decoder> {
    let (kind, size, order) = match datatype {
        Datatype::FixedPoint { size, signed, byte_order } => {
            (if *signed { 'i' } else { 'u' }, *size, *byte_order)
        }
        Datatype::FloatingPoint { size: size @ ..=8, byte_order } => ('f', *size, *byte_order),
        // h5py's booleans.
        Datatype::Enum { base, members }
            if members.iter().map(|member| member.name.as_str()).eq(["FALSE", "TRUE"])
                && matches!(**base, Datatype::FixedPoint { size: 1, .. }) =>
        {
            ('b', 1, ByteOrder::LittleEndian)
        }
        Datatype::Compound { size, fields } => {
            let [re, im] = &fields[..] else { return None };
            let part = make_decoder(&re.datatype).filter(|part| !part.target.is_complex())?;
            let width = part.number.size() as u32;
            let is_complex =
                matches!((&*re.name, &*im.name), ("r", "i") | ("re", "im") | ("real", "imag"))
                    && re.datatype == im.datatype
                    && (re.byte_offset, im.byte_offset, *size) == (0, width, 2 * width);
            return is_complex.then_some(Decoder { target: part.number.scalar_type(true), ..part });
        }
        _ => return None,
    };
    let number = Number::new(kind, size.into())?;
    let big_endian = order == ByteOrder::BigEndian;
    Some(Decoder { number, big_endian, target: number.scalar_type(false) })
}

/// An object reference is the little-endian address of the object's header.
pub(super) fn parse_address(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |address, &byte| address << 8 | u64::from(byte))
}

pub(super) struct Attributes(pub Vec<Attribute>);

impl Attributes {
    pub fn get(&self, name: &str) -> Option<&Attribute> {
        self.0.iter().find(|attribute| attribute.name == name)
    }

    pub fn get_text(&self, name: &str) -> Option<String> {
        self.get(name)?.read_strings().ok()?.into_iter().next()
    }

    /// Empty unless the attribute exists and holds real numbers.
    pub fn get_numbers(&self, name: &str) -> Vec<f64> {
        let decode = |attribute: &Attribute| {
            let decoder = make_decoder(&attribute.datatype).filter(|d| !d.target.is_complex())?;
            let count = attribute.num_elements().ok()?;
            let mut values =
                vec![0.0; (attribute.raw_data.len() / decoder.entry_size()).min(count as usize)];
            let decoder = Decoder { target: ScalarType::F64, ..decoder };
            decoder
                .read(&mut &attribute.raw_data[..], bytemuck::cast_slice_mut(&mut values), 1)
                .ok()?;
            Some(values)
        };
        self.get(name).and_then(decode).unwrap_or_default()
    }
}

/// h5py's LZF filter. Each control byte starts a run of literals or a back reference.
fn decompress_lzf(mut input: &[u8]) -> hdf5_reader::error::Result<Vec<u8>> {
    let mut output = Vec::new();
    let mut decode_token = |input: &mut &[u8]| {
        let mut next_byte = || input.split_off_first().map(|&byte| usize::from(byte));
        let control = next_byte()?;
        let length = match control >> 5 {
            0 => {
                return input
                    .split_off(..=control)
                    .map(|literals| output.extend_from_slice(literals));
            }
            7 => 9 + next_byte()?,
            length => 2 + length,
        };
        let start = output.len().checked_sub(((control & 31) << 8) + next_byte()? + 1)?;
        (start..start + length).for_each(|index| output.push(output[index]));
        Some(())
    };
    while !input.is_empty() {
        decode_token(&mut input)
            .ok_or(LibraryError::DecompressionError("invalid LZF data".into()))?;
    }
    Ok(output)
}
