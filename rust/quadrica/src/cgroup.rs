//! The memory limit that Linux's control groups put on this process, in versions 1 and 2.
//!
//! Slurm, systemd and container runtimes put a process in a nested group, and a limit on any of
//! that group's ancestors binds it too. The files are described in `cgroups(7)` and `proc(5)`.
//! The `sysinfo` crate reads a process's own group only from 0.39, which needs Rust 1.95.

use std::fs::read_to_string;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, PartialEq)]
enum Version {
    One,
    Two,
}

impl Version {
    fn limit_file(self) -> &'static str {
        match self {
            Self::One => "memory.limit_in_bytes",
            Self::Two => "memory.max",
        }
    }
}

/// A mounted hierarchy that can limit memory.
struct Mount {
    version: Version,
    /// The group at the top of the mount. In a container, it is often the container's own.
    top_group: PathBuf,
    folder: PathBuf,
}

impl Mount {
    /// From a line of `/proc/self/mountinfo`, on the file system at `root`.
    fn parse(line: &str, root: &Path) -> Option<Self> {
        let (place, file_system) = line.split_once(" - ")?;
        let version = match file_system.split(' ').collect::<Vec<_>>()[..] {
            ["cgroup2", ..] => Version::Two,
            ["cgroup", _source, options] if lists_memory(options) => Version::One,
            _ => return None,
        };
        let [_id, _parent, _device, top_group, folder, ..] =
            place.split(' ').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let folder = root.join(unescaped(folder).strip_prefix("/").ok()?);
        Some(Self { version, top_group: unescaped(top_group), folder })
    }

    /// The least limit on the process's group and its ancestors, given `/proc/self/cgroup`.
    fn least_limit(&self, memberships: &str) -> Option<u64> {
        let group = memberships.lines().find_map(|line| group_in(line, self.version))?;
        // If the group is not under this mount, only the mount's own limit can be read.
        let below_top = group.strip_prefix(&self.top_group).unwrap_or(Path::new(""));
        below_top.ancestors().filter_map(|group| self.limit_of(group)).min()
    }

    /// A group without a limit has no such file, or has the word `max` in it.
    fn limit_of(&self, group: &Path) -> Option<u64> {
        let file = self.folder.join(group).join(self.version.limit_file());
        read_to_string(file).ok()?.trim().parse().ok()
    }
}

fn lists_memory(names: &str) -> bool {
    names.split(',').any(|name| name == "memory")
}

/// The kernel writes the spaces and backslashes of a mount's paths in octal.
fn unescaped(path: &str) -> PathBuf {
    path.replace(r"\040", " ").replace(r"\134", r"\").into()
}

/// The group on a line of `/proc/self/cgroup`, if the line is about this version's memory.
fn group_in(line: &str, version: Version) -> Option<&Path> {
    let (_id, rest) = line.split_once(':')?;
    let (controllers, group) = rest.split_once(':')?;
    let limits_memory = match version {
        Version::One => lists_memory(controllers),
        Version::Two => controllers.is_empty(),
    };
    limits_memory.then(|| Path::new(group))
}

/// The least limit in bytes, read from the file system at `root`. Other systems give `None`.
pub(crate) fn memory_limit(root: &Path) -> Option<u64> {
    let memberships = read_to_string(root.join("proc/self/cgroup")).ok()?;
    let mounts = std::fs::read(root.join("proc/self/mountinfo")).ok()?;
    String::from_utf8_lossy(&mounts)
        .lines()
        .filter_map(|line| Mount::parse(line, root)?.least_limit(&memberships))
        .min()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::memory_limit;

    const UNIFIED: &str = "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw";
    const HYBRID: &str = "\
        37 36 0:33 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu\n\
        40 36 0:36 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n\
        46 36 0:42 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw";

    /// The limit in a made-up tree, with these `files` under `/sys/fs/cgroup`.
    fn limit(name: &str, mounts: &str, groups: &str, files: &[(&str, &str)]) -> Option<u64> {
        let root = std::env::temp_dir().join(format!("quadrica-{name}-{}", std::process::id()));
        let write = |path: &str, text: &str| {
            let file = root.join(path);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, format!("{text}\n")).unwrap();
        };
        write("proc/self/mountinfo", mounts);
        write("proc/self/cgroup", groups);
        for (path, text) in files {
            write(&format!("sys/fs/cgroup/{path}"), text);
        }
        let found = memory_limit(&root);
        fs::remove_dir_all(&root).unwrap();
        found
    }

    #[test]
    fn the_least_limit_of_any_ancestor_binds_in_version_two() {
        let files = [
            ("slurm/memory.max", "9000"),
            ("slurm/job/memory.max", "2000"),
            ("slurm/job/step/memory.max", "max"),
            ("slurm/other/memory.max", "10"),
        ];
        assert_eq!(limit("two", UNIFIED, "0::/slurm/job/step/task", &files), Some(2000));
    }

    #[test]
    fn version_one_follows_the_memory_controller() {
        let files = [
            ("memory/memory.limit_in_bytes", "9223372036854771712"),
            ("memory/job/memory.limit_in_bytes", "3000"),
            ("memory/job/step/memory.limit_in_bytes", "5000"),
            ("memory/other/memory.limit_in_bytes", "10"),
        ];
        let groups = "5:cpu:/other\n4:memory:/job/step\n0::/";
        assert_eq!(limit("one", HYBRID, groups, &files), Some(3000));
    }

    #[test]
    fn a_container_may_mount_only_its_own_group() {
        let mounts = r"40 36 0:36 /a\134x2db /sys/fs/cgroup ro - cgroup2 cgroup2 rw";
        let files = [("memory.max", "4000"), ("inner/memory.max", "1000")];
        assert_eq!(limit("own", mounts, r"0::/a\x2db", &files), Some(4000));
        assert_eq!(limit("inner", mounts, r"0::/a\x2db/inner", &files), Some(1000));
    }

    #[test]
    fn there_may_be_no_limit() {
        assert_eq!(limit("max", UNIFIED, "0::/user", &[("user/memory.max", "max")]), None);
        assert_eq!(limit("unmounted", "", "", &[]), None);
    }
}
