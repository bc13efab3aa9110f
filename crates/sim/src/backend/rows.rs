//! What the store holds, and the fence that guards each row.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::Arc;

use tickwire_replica::{Fence, SaveKey, TaskError};

pub(crate) trait Value: Any + Debug + Send + Sync {
    fn equals(&self, other: &dyn Any) -> bool;
}

impl<T: Any + Debug + PartialEq + Send + Sync> Value for T {
    fn equals(&self, other: &dyn Any) -> bool {
        other.downcast_ref() == Some(self)
    }
}

/// A value, and the number of the request that wrote it.
type Version = (u64, Arc<dyn Value>);

#[derive(Default)]
pub(crate) struct Rows {
    /// By user and character.
    rows: BTreeMap<(String, String), Row>,
    pub(crate) loads: u64,
    pub(crate) saves: u64,
    pub(crate) shared_saves: u64,
    pub(crate) refused: u64,
    /// What was wrong with the first load that missed a finished save.
    pub(crate) stale_load: Option<String>,
}

#[derive(Default)]
struct Row {
    fence: Fence,
    held: Option<Version>,
    /// The last save whose server was told that it had succeeded.
    finished: Option<Version>,
}

impl Rows {
    pub(super) fn load(&mut self, key: &SaveKey) -> Result<Option<Arc<dyn Value>>, TaskError> {
        self.check_fence(key)?;
        self.loads += 1;
        let row = self.row(key);
        row.fence = key.fence;
        let (held, finished) = (row.held.clone(), row.finished.clone());
        // An attempt that lands after its own retry is older, but the same.
        if let (Some((written, held)), Some((last, finished))) = (&held, finished)
            && *written < last
            && !held.equals(&*finished)
        {
            let user = &key.user_id;
            let detail = format!("{user} loaded {held:?}, though {finished:?} was saved after it");
            self.stale_load.get_or_insert(detail);
        }
        Ok(held.map(|(_, value)| value))
    }

    pub(super) fn save(
        &mut self,
        request: u64,
        values: Vec<(SaveKey, Arc<dyn Value>)>,
        is_answered: bool,
    ) -> Result<(), TaskError> {
        (values.iter()).try_for_each(|(key, _)| self.check_fence(key))?;
        self.saves += 1;
        self.shared_saves += u64::from(values.len() > 1);
        for (key, value) in values {
            let row = self.row(&key);
            (row.fence, row.held) = (key.fence, Some((request, value)));
            if is_answered {
                row.finished.clone_from(&row.held);
            }
        }
        Ok(())
    }

    pub(crate) fn get(&self, user_id: &str, character_id: &str) -> Option<&dyn Any> {
        let row = (self.rows).get(&(user_id.to_owned(), character_id.to_owned()))?;
        Some(&*row.held.as_ref()?.1)
    }

    /// Every value, with its user.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &dyn Any)> {
        let rows = self.rows.iter();
        rows.filter_map(|((user, _), row)| Some((&**user, &*row.held.as_ref()?.1 as &dyn Any)))
    }

    fn check_fence(&mut self, key: &SaveKey) -> Result<(), TaskError> {
        let stored = self.row(key).fence;
        if key.fence < stored {
            self.refused += 1;
            return Err(TaskError::Superseded(stored));
        }
        Ok(())
    }

    fn row(&mut self, key: &SaveKey) -> &mut Row {
        let name = (key.user_id.clone(), key.character_id.clone());
        self.rows.entry(name).or_default()
    }
}
