use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, io};

use super::document::{Node, Value};
use super::{Block, Bounds, Map, MapError, Portal, SpawnPoint, Terrain, text};

const LONGEST_NAME: usize = 64;
const LONGEST_MAP_ID: usize = 128;

impl Map {
    /// Reads the contents of a map file: JSON in UTF-8 or UTF-16, with comments, trailing commas,
    /// and keys in any letter case.
    ///
    /// # Errors
    ///
    /// [`MapError::Syntax`] or [`MapError::Invalid`], with the place and the cause.
    pub fn parse(bytes: &[u8]) -> Result<Self, MapError> {
        let document = Node::parse(&text::decode(bytes)?)?;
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
        match fs::read(&file) {
            Ok(bytes) => Self::parse(&bytes).map_err(|cause| MapError::InFile {
                file,
                cause: cause.into(),
            }),
            Err(cause) => Err(MapError::Read { file, cause }),
        }
    }

    /// Reads `<directory>/<map_id>.json`. `None` if there is no such file, or if the id could name
    /// one elsewhere; a server then plays on a flat map.
    ///
    /// # Errors
    ///
    /// As [`Self::read`], for a file that exists.
    pub fn find(directory: impl AsRef<Path>, map_id: &str) -> Result<Option<Self>, MapError> {
        let plain = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
        if !(1..=LONGEST_MAP_ID).contains(&map_id.len())
            || map_id.contains("..")
            || !map_id.chars().all(plain)
        {
            return Ok(None);
        }
        match Self::read(directory.as_ref().join(format!("{map_id}.json"))) {
            Err(MapError::Read { cause, .. }) if cause.kind() == io::ErrorKind::NotFound => {
                Ok(None)
            }
            other => other.map(Some),
        }
    }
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
