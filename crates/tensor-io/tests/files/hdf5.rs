use hdf5_pure::{AttrValue, FileBuilder};

use crate::*;

pub fn file(shape: &[u64], chunks: Option<&[u64]>) -> Vec<u8> {
    let mut file = FileBuilder::new();
    let mut group = file.create_group("run");
    let values: Vec<i32> = (1..=shape.iter().product::<u64>() as i32).collect();
    let dataset = group.create_dataset("x").with_i32_data(&values).with_shape(shape);
    if let Some(chunks) = chunks {
        dataset.with_chunks(chunks).with_deflate(hdf5_pure::DeflateLevel::One);
    }
    file.add_group(group.finish());
    file.create_dataset("time").with_f64_data(&[0.0, 0.5]);
    file.finish().unwrap()
}

#[test]
fn data_sets_read_whole_however_they_are_chunked() {
    let cases: [(&[u64], Option<&[u64]>); 4] = [
        (&[2, 3, 4], None),
        (&[5, 3, 7], Some(&[2, 2, 3])),
        // These need several tiles, cut along the first and along the last mode.
        (&[3, 700, 600], None),
        (&[60, 30, 700], Some(&[60, 30, 90])),
    ];
    for (shape, chunks) in cases {
        let data = read_with("x.h5", file(shape, chunks), var("/run/x")).unwrap();
        let AnyTensor::F64(tensor) = data.tensor else { panic!("integers become f64") };
        assert!(tensor.shape().iter().map(|&n| n as u64).eq(shape.iter().copied()));
        assert!(tensor.layout() == Layout::C && tensor.data() == counting(tensor.data().len()));
    }
}

#[test]
fn matlab_shapes_are_reversed() {
    let mut file = FileBuilder::new();
    file.with_userblock(hdf5_pure::UserblockSize::MIN);
    let dataset = file.create_dataset("X").with_f64_data(&counting(24)).with_shape(&[4, 3, 2]);
    dataset.set_attr("MATLAB_class", AttrValue::String("double".into()));
    let mut bytes = file.finish().unwrap();
    bytes[124..128].copy_from_slice(b"\0\x02IM");
    let data = read("x.mat", bytes).unwrap();
    assert_eq!(
        (data.tensor.shape(), reals(&data, Layout::Fortran)),
        (&[2, 3, 4][..], counting(24))
    );
}
