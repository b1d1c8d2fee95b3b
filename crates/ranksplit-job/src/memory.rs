//! How much memory a job may use.

use std::str::FromStr;

use bytesize::ByteSize;

use crate::{Error, Result};

/// An amount of memory. It parses from text such as `1G`, `512 MB` or `1.5GiB`; `G` is 10⁹.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bytes(pub usize);

impl FromStr for Bytes {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let bytes = text.trim().parse().ok().filter(|&ByteSize(bytes)| bytes > 0);
        bytes.map(|ByteSize(bytes)| Self(usize::try_from(bytes).unwrap_or(usize::MAX))).ok_or_else(
            || Error::Input(format!("{text:?} is not an amount of memory, such as 500M or 2G")),
        )
    }
}

impl std::fmt::Display for Bytes {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        ByteSize(self.0 as u64).display().si().fmt(formatter)
    }
}

/// The small allocations that no estimate covers.
const UNCOUNTED_BYTES: usize = 8_000_000;

/// What a job may still allocate.
#[derive(Debug, Clone, Copy)]
pub(crate) struct MemoryLimit {
    pub remaining: usize,
    /// What the job already holds, or has set aside.
    held: usize,
    /// The limit, for messages.
    total: usize,
    /// Whether the user's limit is the tightest.
    is_requested: bool,
}

/// The part of `limit` that is set aside for the program's code, stacks and buffers. A limit too
/// small for all of that is taken to mean the data alone.
fn get_program_bytes(limit: usize) -> usize {
    const PROGRAM_BYTES: usize = 18_000_000;
    const MIN_DATA_BYTES: usize = 8_000_000;
    limit.saturating_sub(MIN_DATA_BYTES).min(PROGRAM_BYTES)
}

impl MemoryLimit {
    /// The least of `max_memory`, which also covers the `held` bytes, and the process's own limits.
    /// The free memory of the system stands in for a `max_memory` that is not given.
    pub fn new(max_memory: Option<Bytes>, held: usize) -> Self {
        Self::with_thread_buffers(max_memory, held, 0)
    }

    /// The same for a job that multiplies matrices on the threads of the current pool.
    pub fn for_fit(max_memory: Option<Bytes>, held: usize) -> Self {
        Self::with_thread_buffers(max_memory, held, rayon::current_num_threads())
    }

    fn with_thread_buffers(max_memory: Option<Bytes>, held: usize, thread_count: usize) -> Self {
        // Each limit as the bytes that are free, and the part of them that is set aside.
        let requested = max_memory
            .map(|limit| (limit.0.saturating_sub(held), get_program_bytes(limit.0), true));
        let address_space = get_address_space()
            .map(|free| (free, UNCOUNTED_BYTES + thread_count * get_thread_address_space(), false));
        let physical = get_physical_memory(max_memory.is_none()).map(|free| (free, 0, false));
        let limits = [requested, address_space, physical].into_iter().flatten();
        let tightest = limits.min_by_key(|(free, reserved, _)| free.saturating_sub(*reserved));
        let (free, reserved, is_requested) = tightest.unwrap_or((usize::MAX, 0, false));
        Self {
            remaining: free.saturating_sub(reserved),
            held: held + reserved,
            total: held.saturating_add(free),
            is_requested,
        }
    }

    /// Fails if `additional` bytes exceed the limit. `subject` is what needs them.
    pub fn check(self, subject: &str, additional: usize) -> Result<()> {
        match additional <= self.remaining {
            true => Ok(()),
            false => Err(Error::OutOfMemory(self.describe_excess(subject, additional))),
        }
    }

    /// Whether `additional` bytes fit so clearly that reading the system's statistics, which takes
    /// as long as a small fit, is not worth it.
    pub fn is_negligible(max_memory: Option<Bytes>, additional: usize) -> bool {
        const NEGLIGIBLE_BYTES: usize = 32 << 20;
        max_memory.is_none() && additional <= NEGLIGIBLE_BYTES && get_address_space().is_none()
    }

    pub fn describe_excess(self, subject: &str, additional: usize) -> String {
        let required = Bytes(self.held.saturating_add(additional));
        format!("{subject} needs about {required} of memory, too much for {self}")
    }

    /// Converts a reader's error, and adds this limit to one about memory.
    pub fn explain(self, error: tensor_io::Error) -> Error {
        match error.into() {
            Error::OutOfMemory(message) => {
                let remaining = Bytes(self.remaining);
                Error::OutOfMemory(format!("{message}, and {self} leave {remaining} for it"))
            }
            other => other,
        }
    }
}

impl std::fmt::Display for MemoryLimit {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let origin = if self.is_requested { "allowed" } else { "available" };
        write!(formatter, "the {} {origin}", Bytes(self.total))
    }
}

#[cfg(target_os = "linux")]
pub(crate) use linux::configure_allocator;
#[cfg(target_os = "linux")]
use linux::{get_address_space, get_thread_address_space};

/// Where address space is limited, the default number of threads whose buffers take at most half.
pub(crate) fn limit_thread_count() -> Option<usize> {
    let count = get_address_space()? / (2 * get_thread_address_space());
    let requested = std::env::var("RAYON_NUM_THREADS").ok().and_then(|text| text.parse().ok());
    let default = requested
        .filter(|&count| count > 0)
        .or(std::thread::available_parallelism().ok().map(usize::from))?;
    Some(count.clamp(1, default))
}

#[cfg(target_os = "linux")]
fn get_physical_memory(use_system_limit: bool) -> Option<usize> {
    let read = |path: &std::path::Path| std::fs::read_to_string(path).ok();
    linux::get_available(&read, use_system_limit)
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn configure_allocator() {}

#[cfg(not(target_os = "linux"))]
fn get_address_space() -> Option<usize> {
    None
}

#[cfg(not(target_os = "linux"))]
fn get_thread_address_space() -> usize {
    0
}

#[cfg(not(target_os = "linux"))]
fn get_physical_memory(use_system_limit: bool) -> Option<usize> {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let known = usize::try_from(system.available_memory()).ok();
    known.filter(|&bytes| use_system_limit && bytes > 0)
}

/// A batch system limits a group deep in the hierarchy, and a group's file cache is as good as free.
#[cfg(target_os = "linux")]
mod linux {
    use std::path::Path;

    use rustix::process::{Resource, getrlimit};

    /// The mount, the files of the limits, that of the use, and the prefix of the statistics.
    type Version = (&'static str, &'static [&'static str], &'static str, &'static str);
    /// Above `memory.high` the kernel throttles a process so hard that it appears to hang.
    const V2: Version = ("/sys/fs/cgroup", &["memory.max", "memory.high"], "memory.current", "");
    const V1: Version =
        ("/sys/fs/cgroup/memory", &["memory.limit_in_bytes"], "memory.usage_in_bytes", "total_");
    /// `ulimit -v` and `ulimit -d`, with the field of the process's status that each limits.
    const RESOURCES: [(Resource, &str); 2] =
        [(Resource::As, "VmSize:"), (Resource::Data, "VmData:")];

    fn parse_field(text: &str, name: &str) -> Option<usize> {
        let mut lines = text.lines().map(str::split_whitespace);
        lines.find_map(|mut words| (words.next()? == name).then(|| words.next()?.parse().ok())?)
    }

    /// What the process's resource limits leave, if it has any.
    pub fn get_address_space() -> Option<usize> {
        let get_remaining = |(resource, field)| {
            let limit = usize::try_from(getrlimit(resource).current?).ok()?;
            let used = parse_field(&std::fs::read_to_string("/proc/self/status").ok()?, field)?;
            Some(limit.saturating_sub(1024 * used))
        };
        RESOURCES.into_iter().filter_map(get_remaining).min()
    }

    /// At its first matrix product, faer reserves twice the level 3 cache for a thread, and touches
    /// little of it.
    pub fn get_thread_address_space() -> usize {
        const DEFAULT_KIBIBYTES: usize = 32 << 10;
        let size = std::fs::read_to_string("/sys/devices/system/cpu/cpu0/cache/index3/size");
        let kibibytes = size.ok().and_then(|size| size.trim().trim_end_matches('K').parse().ok());
        2048 * kibibytes.filter(|&size| size > 0).unwrap_or(DEFAULT_KIBIBYTES)
    }

    /// glibc reserves 64 MiB of address space for each thread's heap. Where address space is
    /// limited, new threads share the first heap instead.
    #[allow(unsafe_code)]
    pub fn configure_allocator() {
        #[cfg(target_env = "gnu")]
        if getrlimit(Resource::As).current.is_some() {
            // SAFETY: `mallopt` takes no pointer, and holds the allocator's lock.
            unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
        }
    }

    pub fn get_available(
        read: &dyn Fn(&Path) -> Option<String>,
        use_system_limit: bool,
    ) -> Option<usize> {
        let system = read("/proc/meminfo".as_ref()).filter(|_| use_system_limit);
        let system = system.and_then(|all| parse_field(&all, "MemAvailable:"));
        let mut limits = Vec::from_iter(system.map(|kibibytes| kibibytes.saturating_mul(1024)));

        for line in read("/proc/self/cgroup".as_ref()).unwrap_or_default().lines() {
            let ((mount, limit_files, use_file, prefix), group) =
                match Vec::from_iter(line.splitn(3, ':'))[..] {
                    [_, "", group] => (V2, group),
                    [_, list, group] if list.split(',').any(|name| name == "memory") => (V1, group),
                    _ => continue,
                };
            limits.extend(Path::new(group.trim_start_matches('/')).ancestors().filter_map(
                |group| {
                    let read = |name: &str| read(&Path::new(mount).join(group).join(name));
                    let read_number = |name: &str| read(name)?.trim().parse::<usize>().ok();
                    let (limit, used) = (
                        limit_files.iter().filter_map(|name| read_number(name)).min(),
                        read_number(use_file),
                    );
                    let statistics = read("memory.stat").unwrap_or_default();
                    let cache = ["active_file", "inactive_file"].map(|name| {
                        parse_field(&statistics, &format!("{prefix}{name}")).unwrap_or(0)
                    });
                    Some(limit?.saturating_sub(used?.saturating_sub(cache.iter().sum())))
                },
            ));
        }
        limits.into_iter().min()
    }

    #[test]
    fn the_tightest_group_counts_and_its_cache_is_free() {
        let with = |files: &[(&str, &str)]| {
            let all =
                [&[("/proc/meminfo", "MemTotal: 90 kB\nMemAvailable:   50 kB\n")], files].concat();
            get_available(
                &|path| all.iter().find(|file| path == file.0).map(|file| file.1.to_owned()),
                true,
            )
        };
        assert_eq!(with(&[]), Some(51_200));
        let nested = [
            ("/proc/self/cgroup", "0::/job/step\n"),
            ("/sys/fs/cgroup/job/step/memory.max", "max\n"),
            ("/sys/fs/cgroup/job/step/memory.current", "10\n"),
            ("/sys/fs/cgroup/job/memory.max", "9000\n"),
            ("/sys/fs/cgroup/job/memory.current", "8000\n"),
            ("/sys/fs/cgroup/job/memory.stat", "anon 1000\ninactive_file 4000\nactive_file 3000\n"),
        ];
        assert_eq!(with(&nested), Some(8000));
        let throttled =
            [&nested[..], &[("/sys/fs/cgroup/job/step/memory.high", "3010\n")]].concat();
        assert_eq!(with(&throttled), Some(3000));
        let container = [
            ("/proc/self/cgroup", "5:cpu:/docker/a\n4:memory:/docker/a\n"),
            ("/sys/fs/cgroup/memory/memory.limit_in_bytes", "7000\n"),
            ("/sys/fs/cgroup/memory/memory.usage_in_bytes", "3000\n"),
            ("/sys/fs/cgroup/memory/memory.stat", "total_inactive_file 1000\n"),
        ];
        assert_eq!(with(&container), Some(5000));
    }
}
