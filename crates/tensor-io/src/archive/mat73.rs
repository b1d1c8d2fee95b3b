//! MAT version 7.3: HDF5 with reversed shapes, and attributes that give each array's class.

use std::collections::HashMap;
use std::path::Path;

use hdf5_reader::group::Group;
use hdf5_reader::{Dataset, Datatype};
use tensor_core::{Layout, MAX_ORDER};

use super::hdf5_dataset::{
    Attributes, Reader, classify_non_numeric, get_shape, make_decoder, parse_address,
};
use super::member::{Content, Kind, Scan, text_rows};
use crate::any::{AnyTensor, ScalarType};
use crate::error::{Error, Result, reject};
use crate::limits::{Budget, MAX_MEMBERS, entry_count};

const CLASS: &str = "MATLAB_class";

pub(super) fn scan(path: &Path, scan: &mut Scan) -> Result<()> {
    let reader = Reader::open(path)?;
    let (root, mut targets) = (reader.get_root()?, HashMap::new());
    if let Ok(group) = root.group("#refs#") {
        let children = reader.list_children(&group)?;
        targets.extend(
            children.groups.into_iter().map(|group| (group.address(), Target::Group(group))),
        );
        let datasets = children.datasets.into_iter().filter_map(|(_, dataset)| dataset.ok());
        targets.extend(
            datasets.map(|dataset| (dataset.address(), Target::Dataset(Box::new(dataset)))),
        );
    }
    File { reader, targets }.visit_group(&root, "", 0, scan)
}

enum Target {
    Group(Group),
    Dataset(Box<Dataset>),
}

struct File {
    reader: Reader,
    /// The elements of cell and struct arrays, by address.
    targets: HashMap<u64, Target>,
}

fn holds_references(dataset: &Dataset) -> bool {
    matches!(dataset.dtype(), Datatype::Reference { .. })
}

impl File {
    fn visit_group(&self, group: &Group, name: &str, depth: usize, scan: &mut Scan) -> Result<()> {
        scan.enter(name, depth)?;
        let attributes = Attributes(group.attributes()?);
        if attributes.get("MATLAB_sparse").is_some() {
            scan.list(name, Kind::sparse_matrix());
            return Ok(());
        }
        if let Some(kind) = Kind::structured_tensor(&attributes.get_text(CLASS).unwrap_or_default())
        {
            scan.list(name, kind);
        }
        let qualify =
            |field: &str| if name.is_empty() { field.into() } else { format!("{name}.{field}") };
        let children = self.reader.list_children(group)?;
        for (field, dataset) in children.datasets {
            match dataset {
                // In an array of structs, each field is a list of references without a class.
                Ok(list) if holds_references(&list) && list.attribute(CLASS).is_err() => {
                    let name_element = |index| format!("{name}({index}).{field}");
                    self.visit_references(&list, &name_element, depth, scan)?;
                }
                Ok(dataset) => self.visit_dataset(&dataset, &qualify(&field), depth + 1, scan)?,
                Err(kind) => scan.list(&qualify(&field), kind),
            }
        }
        // `#subsystem#` holds the private data of objects.
        for group in children.groups.iter().filter(|group| !group.name().starts_with('#')) {
            self.visit_group(group, &qualify(group.name()), depth + 1, scan)?;
        }
        Ok(())
    }

    fn visit_references(
        &self,
        list: &Dataset,
        name_element: &dyn Fn(usize) -> String,
        depth: usize,
        scan: &mut Scan,
    ) -> Result<()> {
        self.reader.check_extent(list)?;
        if entry_count(&get_shape(list))? > MAX_MEMBERS {
            reject!("a cell or struct array has more than {MAX_MEMBERS} elements, the limit");
        }
        for (reference, index) in
            list.read_raw_bytes()?.chunks(list.raw_element_size()?.max(1)).zip(1..)
        {
            let name = name_element(index);
            match self.targets.get(&parse_address(reference)) {
                Some(Target::Group(group)) => self.visit_group(group, &name, depth + 1, scan)?,
                Some(Target::Dataset(dataset)) => {
                    self.visit_dataset(dataset, &name, depth + 1, scan)?
                }
                None => return Err(Error::damaged(format!("{name} refers to no array"))),
            }
        }
        Ok(())
    }

    fn visit_dataset(
        &self,
        dataset: &Dataset,
        name: &str,
        depth: usize,
        scan: &mut Scan,
    ) -> Result<()> {
        scan.enter(name, depth)?;
        let attributes = Attributes(dataset.attributes());
        let class = attributes.get_text(CLASS).unwrap_or_default();
        if attributes.get("MATLAB_object_decode").is_some() {
            scan.list(name, Kind::opaque_object(&class));
            return Ok(());
        }
        if holds_references(dataset) {
            return self.visit_references(
                dataset,
                &|index| format!("{name}{{{index}}}"),
                depth,
                scan,
            );
        }
        let Some(decoder) = make_decoder(dataset.dtype()) else {
            scan.list(name, classify_non_numeric(dataset));
            return Ok(());
        };
        let read = |budget| self.reader.read_numbers(dataset, decoder, budget);
        let mut shape = get_shape(dataset);
        shape.reverse();

        // The data of an empty array is its shape.
        let is_empty = attributes.get("MATLAB_empty").is_some();
        if is_empty {
            let order = entry_count(&shape)?;
            if order > MAX_ORDER {
                return Err(tensor_core::Error::Order(order).into());
            }
            if matches!(&*class, "cell" | "struct") {
                return Ok(());
            }
            shape = read(Budget::UNLIMITED)?.raw().reals().map(|length| length as usize).collect();
            if !shape.contains(&0) {
                return Err(Error::damaged(format!("{name} is marked as empty, and is not")));
            }
        }
        let load = |budget| -> Result<AnyTensor> {
            if is_empty {
                return AnyTensor::zeros(ScalarType::F64, &shape, Layout::Fortran, budget);
            }
            let mut tensor = read(budget)?;
            tensor.reshape(&shape, Layout::Fortran)?;
            Ok(tensor)
        };
        let dtype = match &*class {
            "char" => {
                return scan.offer(name, &shape, Kind::Text, |budget| {
                    let units = Vec::from_iter(load(budget)?.raw().reals().map(|unit| unit as u16));
                    Ok(Content::Text(text_rows(&units, shape.first().copied().unwrap_or(1))))
                });
            }
            "logical" => "bool",
            _ if is_empty => "float64",
            _ => decoder.number.name(decoder.target.is_complex()),
        };
        scan.offer(name, &shape, Kind::Numbers(dtype), |budget| load(budget).map(Content::Numbers))
    }
}
