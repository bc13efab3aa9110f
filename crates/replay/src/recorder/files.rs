//! Making a recording's file, under a name that is free.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::path::PathBuf;

use tickwire_replica::WorldKey;

/// Options for writing a file that, if they create it on Unix, only its owner may read.
pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

pub(super) struct Files {
    path: PathBuf,
    /// Every name with a lower number is taken.
    number: u64,
}

impl Files {
    /// Tries the place out, so that a wrong path fails at the start and not at the first save.
    pub(super) fn new(path: PathBuf) -> io::Result<Self> {
        match fs::symlink_metadata(&path) {
            // It was made to reserve the name. A new one has the right owner and mode.
            Ok(found) if found.is_file() && found.len() == 0 => fs::remove_file(&path)?,
            _ if fs::metadata(&path).is_ok_and(|it| !it.is_file())
                || path.file_name().is_none() =>
            {
                return Err(io::Error::new(
                    io::ErrorKind::InvalidInput,
                    "it is not a file",
                ));
            }
            _ => {}
        }
        let mut files = Self { path, number: 1 };
        fs::remove_file(files.create_next()?.1)?;
        Ok(files)
    }

    pub(super) fn create(&mut self, world: &WorldKey) -> io::Result<File> {
        let (file, path) = self.create_next()?;
        self.number += 1;
        tracing::info!(?world, ?path, "writing a recording");
        Ok(file)
    }

    fn create_next(&mut self) -> io::Result<(File, PathBuf)> {
        loop {
            let path = self.name();
            match private_file().create_new(true).open(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => self.number += 1,
                opened => return Ok((opened?, path)),
            }
        }
    }

    fn name(&self) -> PathBuf {
        if self.number == 1 {
            return self.path.clone();
        }
        let mut extension = std::ffi::OsString::from(self.number.to_string());
        if let Some(own) = self.path.extension() {
            extension.push(".");
            extension.push(own);
        }
        self.path.with_extension(extension)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(folder: &tempfile::TempDir) -> Vec<String> {
        let entries = fs::read_dir(folder).unwrap();
        let mut names: Vec<_> =
            (entries.map(|it| it.unwrap().file_name().into_string().unwrap())).collect();
        names.sort();
        names
    }

    #[test]
    fn no_file_is_overwritten() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("match.twr");
        fs::write(&path, "evidence").unwrap();
        let mut files = Files::new(path.clone()).unwrap();
        assert_eq!(names(&folder), ["match.twr"]);
        (0..2).for_each(|_| drop(files.create(&"map".into()).unwrap()));
        assert_eq!(names(&folder), ["match.2.twr", "match.3.twr", "match.twr"]);
        assert_eq!(fs::read(path).unwrap(), b"evidence");
    }

    #[cfg(unix)]
    #[test]
    fn only_the_owner_can_read_it_even_if_an_empty_one_was_there() {
        use std::os::unix::fs::PermissionsExt;
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("match");
        fs::write(&path, "").unwrap();
        fs::set_permissions(&path, PermissionsExt::from_mode(0o666)).unwrap();
        Files::new(path.clone())
            .unwrap()
            .create(&"map".into())
            .unwrap();
        assert_eq!(names(&folder), ["match"]);
        assert_eq!(
            fs::metadata(path).unwrap().permissions().mode() & 0o777,
            0o600
        );
    }

    #[test]
    fn a_place_that_takes_no_file_is_refused_at_once() {
        let folder = tempfile::tempdir().unwrap();
        for path in [
            folder.path().to_owned(),
            folder.path().join("no/match.twr"),
            "".into(),
        ] {
            assert!(Files::new(path.clone()).is_err(), "{path:?}");
        }
    }
}
