//! HDF5 files, which include netCDF-4: data sets in groups, with dimension scales as labels.

use std::collections::HashMap;
use std::path::Path;

use hdf5_reader::Dataset;
use hdf5_reader::group::Group;

use super::hdf5_dataset::{
    Attributes, Reader, classify_non_numeric, get_shape, make_decoder, parse_address,
};
use super::member::{Content, Kind, Scan};
use super::netcdf;
use crate::any::AnyTensor;
use crate::decode::Decoder;
use crate::error::Result;
use crate::labels::{LABEL_OVERHEAD, ModeLabels, format_numbers};
use crate::limits::Budget;

pub(super) fn scan(path: &Path, scan: &mut Scan) -> Result<()> {
    let reader = Reader::open(path)?;
    let (root, mut datasets) = (reader.get_root()?, Vec::new());
    collect_datasets(&reader, &root, "", &mut Vec::new(), scan, &mut datasets)?;
    for name in reader.get_external_files() {
        let reason = "external links are not followed; name that file as the input".into();
        scan.list(&format!("a link to {name}"), Kind::UnsupportedTensor(reason));
    }
    let file = File {
        by_address: datasets
            .iter()
            .rev()
            .map(|(_, dataset)| (dataset.address(), dataset))
            .collect(),
        is_netcdf: netcdf::is_netcdf(&Attributes(root.attributes()?)),
        reader,
    };
    for (name, dataset) in &datasets {
        let (shape, attributes) = (get_shape(dataset), Attributes(dataset.attributes()));
        if netcdf::is_bare_dimension(&attributes) {
            continue;
        }
        let Some(decoder) = make_decoder(dataset.dtype()) else {
            scan.list(name, classify_non_numeric(dataset));
            continue;
        };
        let (dtype, mut labels) = (decoder.number.name(decoder.target.is_complex()), Vec::new());
        scan.offer(name, &shape, Kind::Numbers(dtype), |budget| {
            labels = file.read_mode_labels(dataset, &attributes, budget)?;
            let budget = budget.reserve(labels.iter().map(ModeLabels::byte_count).sum())?;
            file.read_values(dataset, decoder, &attributes, budget).map(Content::Numbers)
        })?;
        if let Some(member) = scan.members.last_mut() {
            (member.address, member.labels) = (Some(dataset.address()), labels);
        }
    }
    Ok(())
}

/// Collects each data set under every path that leads to it without a cycle.
fn collect_datasets(
    reader: &Reader,
    group: &Group,
    prefix: &str,
    ancestors: &mut Vec<u64>,
    scan: &mut Scan,
    datasets: &mut Vec<(String, Dataset)>,
) -> Result<()> {
    scan.enter(prefix, ancestors.len())?;
    ancestors.push(group.address());
    let children = reader.list_children(group)?;
    for (name, dataset) in children.datasets {
        let name = format!("{prefix}{name}");
        scan.enter(&name, ancestors.len())?;
        match dataset {
            Ok(dataset) => datasets.push((name, dataset)),
            Err(kind) => scan.list(&name, kind),
        }
    }
    for group in children.groups {
        if !ancestors.contains(&group.address()) {
            let prefix = format!("{prefix}{}/", group.name());
            collect_datasets(reader, &group, &prefix, ancestors, scan, datasets)?;
        }
    }
    ancestors.pop();
    Ok(())
}

struct File<'a> {
    reader: Reader,
    by_address: HashMap<u64, &'a Dataset>,
    is_netcdf: bool,
}

impl File<'_> {
    fn read_values(
        &self,
        dataset: &Dataset,
        decoder: Decoder,
        attributes: &Attributes,
        budget: Budget,
    ) -> Result<AnyTensor> {
        let mut tensor = self.reader.read_numbers(dataset, decoder, budget)?;
        let is_netcdf = self.is_netcdf || netcdf::is_netcdf(attributes);
        netcdf::decode_values(&mut tensor, decoder.number, attributes, is_netcdf);
        Ok(tensor)
    }

    /// See the HDF5 Dimension Scale Specification. A mode's first scale is used.
    fn read_mode_labels(
        &self,
        dataset: &Dataset,
        attributes: &Attributes,
        budget: Budget,
    ) -> Result<Vec<ModeLabels>> {
        let names = attributes.get("DIMENSION_LABELS").and_then(|names| names.read_strings().ok());
        let lists = attributes.get("DIMENSION_LIST").map_or(&[][..], |lists| &lists.raw_data);
        let mut lists = lists.chunks_exact(dataset.vlen_reference_size());
        // A list's descriptor has a length, an address and an index.
        let address_size = dataset.vlen_reference_size() - 8;
        let read_mode = |(mode, length): (usize, usize)| {
            let list = lists
                .next()
                .and_then(|list| dataset.resolve_vlen_reference_bytes(list, address_size).ok());
            let scale = list
                .and_then(|list| self.by_address.get(&parse_address(list.get(..address_size)?)));
            let name = names.iter().flatten().nth(mode).filter(|name| !name.is_empty());
            Ok(ModeLabels {
                name: name.cloned().or(scale.map(|scale| scale.name().into())),
                labels: scale.map_or(Ok(None), |scale| self.read_scale(scale, length, budget))?,
            })
        };
        get_shape(dataset).into_iter().enumerate().map(read_mode).collect()
    }

    fn read_scale(
        &self,
        scale: &Dataset,
        length: usize,
        budget: Budget,
    ) -> Result<Option<Vec<String>>> {
        let attributes = Attributes(scale.attributes());
        let shape = get_shape(scale);
        if shape.first() != Some(&length) || netcdf::is_bare_dimension(&attributes) {
            return Ok(None);
        }
        self.reader.check_extent(scale)?;
        let budget = budget.reserve(length.saturating_mul(2 * LABEL_OVERHEAD))?;
        Ok(match (make_decoder(scale.dtype()), &shape[1..]) {
            (Some(decoder), []) => {
                let values = self.read_values(scale, decoder, &attributes, budget)?;
                let (values, is_single) = (values.raw(), decoder.target.is_single());
                let times = netcdf::format_times(values.reals(), &attributes);
                Some(times.unwrap_or_else(|| format_numbers(values.reals(), is_single)))
            }
            (None, []) => scale.read_strings().ok(),
            // netCDF's older form of text is a matrix of characters.
            (None, &[width @ (1..)]) if scale.raw_element_size()? == 1 => {
                let decode =
                    |row: &[u8]| String::from_utf8_lossy(row).trim_end_matches('\0').into();
                Some(scale.read_raw_bytes()?.chunks(width).map(decode).collect())
            }
            _ => None,
        })
    }
}
