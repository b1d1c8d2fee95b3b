//! netCDF's attribute conventions for missing values, packing and time. See appendix A of the
//! netCDF User's Guide, and sections 2.5.1, 4.4 and 8.1 of the CF Conventions.

use jiff::SignedDuration;
use jiff::civil::DateTime;

use super::hdf5_dataset::Attributes;
use crate::any::AnyTensor;
use crate::decode::Number;
use crate::labels::format_datetime;

/// Whether the netCDF library or h5netcdf wrote these attributes of a file or a variable.
pub(super) fn is_netcdf(attributes: &Attributes) -> bool {
    let names = ["_NCProperties", "_nc3_strict", "_Netcdf4Coordinates", "_Netcdf4Dimid"];
    names.into_iter().any(|name| attributes.get(name).is_some())
}

/// A dimension without coordinates is stored as a scale whose values mean nothing.
pub(super) fn is_bare_dimension(attributes: &Attributes) -> bool {
    let name = attributes.get_text("NAME").unwrap_or_default();
    name.starts_with("This is a netCDF dimension but not a netCDF variable")
}

/// The `NC_FILL_*` constants. The guide tells readers to assume none for bytes.
fn get_default_fill(number: Number) -> Option<f64> {
    Some(match number {
        Number::I16 => -32_767.0,
        Number::U16 => 65_535.0,
        Number::I32 => -2_147_483_647.0,
        Number::U32 => 4_294_967_295.0,
        Number::I64 => -9_223_372_036_854_775_806_i64 as f64,
        Number::U64 => 18_446_744_073_709_551_614_u64 as f64,
        Number::F32 | Number::F64 => 9.969_209_968_386_869e36,
        _ => return None,
    })
}

/// Marks fill values and values outside the valid range as missing, and unpacks the others.
pub(super) fn decode_values(
    tensor: &mut AnyTensor,
    stored: Number,
    attributes: &Attributes,
    use_default_fill: bool,
) {
    let scalar = tensor.scalar_type();
    let is_unsigned =
        attributes.get_text("_Unsigned").is_some_and(|flag| flag.eq_ignore_ascii_case("true"))
            && matches!(stored, Number::I8 | Number::I16 | Number::I32);
    let wrap =
        |x: f64| if is_unsigned && x < 0.0 { x + 256f64.powi(stored.size() as i32) } else { x };
    let get_stored =
        |name| Vec::from_iter(attributes.get_numbers(name).iter().map(|&x| wrap(scalar.round(x))));

    let mut fills = get_stored("_FillValue");
    if fills.is_empty() && use_default_fill {
        fills.extend(get_default_fill(stored).map(wrap));
    }
    fills.extend(get_stored("missing_value"));
    let (min, max) = match get_stored("valid_range")[..] {
        [min, max] => (Some(min), Some(max)),
        _ => (get_stored("valid_min").pop(), get_stored("valid_max").pop()),
    };
    let [scale, offset] =
        ["scale_factor", "add_offset"].map(|name| attributes.get_numbers(name).pop());
    if fills.is_empty() && !is_unsigned && [min, max, scale, offset] == [None; 4] {
        return;
    }
    tensor.map_entries(|mut entry| {
        entry.re = wrap(entry.re);
        let is_invalid =
            min.is_some_and(|min| entry.re < min) || max.is_some_and(|max| entry.re > max);
        match is_invalid || fills.contains(&entry.re) {
            true => f64::NAN.into(),
            false => entry * scale.unwrap_or(1.0) + offset.unwrap_or(0.0),
        }
    });
}

/// Dates for a coordinate whose units are `UNIT since DATE [TIME]` in UTC and the Gregorian calendar.
pub(super) fn format_times(
    values: impl Iterator<Item = f64>,
    attributes: &Attributes,
) -> Option<Vec<String>> {
    let units = attributes.get_text("units")?;
    let (unit, epoch) = units.split_once(" since ")?;
    let unit_microseconds = match unit.trim().trim_end_matches('s') {
        "day" => 86_400e6,
        "hour" => 3_600e6,
        "minute" => 60e6,
        "second" => 1e6,
        "millisecond" => 1e3,
        "microsecond" => 1.0,
        "nanosecond" => 1e-3,
        _ => return None,
    };
    let epoch = ["UTC", "Z", "+00:00"]
        .iter()
        .fold(epoch.trim(), |text, zone| text.trim_end_matches(zone).trim());
    let formats = ["%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M", "%Y-%m-%d"];
    let epoch = formats
        .iter()
        .find_map(|format| DateTime::strptime(format, epoch.replace('T', " ")).ok())?;
    match attributes.get_text("calendar").unwrap_or_default().to_lowercase().as_str() {
        "proleptic_gregorian" => {}
        // Earlier dates are Julian.
        "" | "standard" | "gregorian" if epoch.year() > 1582 => {}
        _ => return None,
    }
    let format_time = |value: f64| {
        let microseconds = value.is_finite().then(|| (value * unit_microseconds).round() as i64)?;
        epoch.checked_add(SignedDuration::from_micros(microseconds)).ok().map(format_datetime)
    };
    values.map(format_time).collect()
}
