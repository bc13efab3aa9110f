//! From a map's id to its file, from the file's bytes to text, and from its values to a [`Map`].

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use super::document::Value;
use super::{Block, Bounds, Map, MapError, Portal, SpawnPoint, Terrain, reader};

const LONGEST_NAME: usize = 64;

impl Map {
    /// The most bytes in a map file. The largest heightfield fits, at one number a line in UTF-16.
    pub const MAX_FILE_BYTES: usize = 128 << 20;

    /// Reads the contents of a map file: JSON with comments, trailing commas, and keys in any
    /// letter case. It is UTF-8, unless a byte order mark says UTF-16.
    ///
    /// # Errors
    ///
    /// [`MapError::Syntax`] or [`MapError::Invalid`], with the place and the cause, or
    /// [`MapError::TooLarge`].
    pub fn parse(bytes: &[u8]) -> Result<Self, MapError> {
        if bytes.len() > Self::MAX_FILE_BYTES {
            return Err(MapError::TooLarge);
        }
        let document = reader::parse(&decode(bytes)?)?;
        let root = document.root();

        let bounds = root.required("bounds")?;
        let bounds = Bounds::new(
            numbers(bounds, ["minX", "minY"])?,
            numbers(bounds, ["maxX", "maxY"])?,
        );
        let mut map = Self::flat(bounds)?.with_blocks(list(root, "boxes", block)?)?;
        map.terrain = root.optional("heightfield")?.map(terrain).transpose()?;

        let mut names = BTreeSet::new();
        map.spawns = list(root, "spawns", |entry| place(entry, &bounds, &mut names))?;
        names.clear();
        map.portals = list(root, "portals", |entry| portal(entry, &bounds, &mut names))?;
        Ok(map)
    }

    /// Reads a map file.
    ///
    /// # Errors
    ///
    /// [`MapError::Read`], or [`MapError::InFile`] around an error of [`Self::parse`].
    pub fn read(file: impl AsRef<Path>) -> Result<Self, MapError> {
        let file = file.as_ref().to_owned();
        let map = match read_within_limit(&file) {
            Ok(Some(bytes)) => Self::parse(&bytes),
            Ok(None) => Err(MapError::TooLarge),
            Err(cause) => return Err(MapError::Read { file, cause }),
        };
        map.map_err(|cause| MapError::InFile {
            file,
            cause: cause.into(),
        })
    }

    /// Reads `<directory>/<map_id>.json`.
    ///
    /// # Errors
    ///
    /// [`MapError::NotFound`] if there is no such file, [`MapError::BadId`] if the id could name
    /// one elsewhere, and otherwise as [`Self::read`].
    pub fn find(directory: impl AsRef<Path>, map_id: &str) -> Result<Self, MapError> {
        let (folder, id) = (directory.as_ref(), map_id.to_owned());
        // On Windows, a colon names a drive or a hidden stream.
        if id.is_empty() || id.contains(|c: char| c.is_control() || "/\\:".contains(c)) {
            return Err(MapError::BadId(id));
        }
        match Self::read(folder.join(format!("{id}.json"))) {
            Err(MapError::Read { cause, .. }) if cause.kind() == io::ErrorKind::NotFound => {
                let (others, folder) = (maps_like(&id, folder)?, folder.to_owned());
                Err(MapError::NotFound { folder, id, others })
            }
            other => other,
        }
    }
}

/// `None`, with nothing read, if the file is over the limit.
fn read_within_limit(path: &Path) -> io::Result<Option<Vec<u8>>> {
    let (file, most) = (File::open(path)?, Map::MAX_FILE_BYTES as u64);
    let len = file.metadata()?.len();
    if len > most {
        return Ok(None);
    }
    // A pipe states no length.
    let mut bytes = Vec::with_capacity(len as usize);
    file.take(most + 1).read_to_end(&mut bytes)?;
    Ok(Some(bytes))
}

/// The JSON files in a folder whose names are nearest to `id`.
fn maps_like(id: &str, folder: &Path) -> Result<Vec<String>, MapError> {
    let entries = fs::read_dir(folder).map_err(|cause| MapError::Read {
        file: folder.to_owned(),
        cause,
    })?;
    let names = entries
        .flatten()
        .map(|entry| entry.file_name().to_string_lossy().into_owned());
    let mut names: Vec<_> = names
        .filter(|name| name.to_lowercase().contains(".json"))
        .collect();
    let wanted = format!("{id}.json").to_lowercase();
    names.sort_by_cached_key(|name| {
        (
            strsim::osa_distance(&name.to_lowercase(), &wanted),
            name.clone(),
        )
    });
    names.truncate(10);
    Ok(names)
}

fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, MapError> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    let stray = if malformed {
        char::REPLACEMENT_CHARACTER
    } else {
        '\0'
    };
    if let Some(at) = text.find(stray) {
        let before = &text[..at];
        return Err(MapError::Syntax {
            line: before.matches('\n').count() + 1,
            column: before.chars().rev().take_while(|&c| c != '\n').count() + 1,
            cause: "the text is neither UTF-8 nor UTF-16 with a byte order mark; save the file as UTF-8".into(),
        });
    }
    // Only a line feed ends a comment for the parser, and a carriage return alone ends a line too.
    let lone_return = text.split('\r').skip(1).any(|rest| !rest.starts_with('\n'));
    Ok(if lone_return {
        text.replace('\r', "\n").into()
    } else {
        text
    })
}

fn list<T>(
    object: Value<'_>,
    key: &'static str,
    read: impl FnMut(Value<'_>) -> Result<T, MapError>,
) -> Result<Vec<T>, MapError> {
    object
        .optional(key)?
        .map_or(Ok(Vec::new()), |list| list.items(read))
}

fn numbers<const N: usize>(
    object: Value<'_>,
    keys: [&'static str; N],
) -> Result<[f32; N], MapError> {
    let mut numbers = [0.0; N];
    for (number, key) in numbers.iter_mut().zip(keys) {
        *number = object.required(key)?.number()?;
    }
    Ok(numbers)
}

fn size(object: Value<'_>, key: &'static str) -> Result<f32, MapError> {
    let value = object.required(key)?;
    Some(value.number()?)
        .filter(|&size| size > 0.0)
        .ok_or_else(|| value.expected("above 0"))
}

fn block(entry: Value<'_>) -> Result<Block, MapError> {
    let min = numbers(entry, ["minX", "minY", "minZ"])?;
    Ok(Block::new(min, numbers(entry, ["maxX", "maxY", "maxZ"])?))
}

fn terrain(field: Value<'_>) -> Result<Terrain, MapError> {
    Terrain::new(
        numbers(field, ["originX", "originY"])?,
        field.required("cellSize")?.number()?,
        field.required("columns")?.count()?,
        field.required("rows")?.count()?,
        field.required("heights")?.items(|height| height.number())?,
    )
}

/// The name and position that spawn points and portals have in common.
fn place(
    entry: Value<'_>,
    bounds: &Bounds,
    taken: &mut BTreeSet<String>,
) -> Result<SpawnPoint, MapError> {
    let name_value = entry.required("name")?;
    let name = name_value.text()?;
    if name.chars().count() > LONGEST_NAME {
        return Err(name_value.expected(&format!("at most {LONGEST_NAME} characters long")));
    }
    if !taken.insert(name.clone()) {
        return Err(name_value.expected("different from the names before it"));
    }
    let [x, y] = numbers(entry, ["x", "y"])?;
    if !bounds.contains(x, y) {
        return Err(entry.invalid(format!("is at ({x}, {y}), outside the bounds")));
    }
    let z = entry.optional("z")?.map_or(Ok(0.0), |z| z.number())?;
    Ok(SpawnPoint {
        name,
        position: [x, y, z],
    })
}

fn portal(
    entry: Value<'_>,
    bounds: &Bounds,
    taken: &mut BTreeSet<String>,
) -> Result<Portal, MapError> {
    let SpawnPoint { name, position } = place(entry, bounds, taken)?;
    Ok(Portal {
        name,
        position,
        radius: size(entry, "radius")?,
        height: size(entry, "height")?,
        target_map: entry.required("targetMapId")?.text()?,
        target_spawn: entry.required("targetSpawn")?.text()?,
    })
}
