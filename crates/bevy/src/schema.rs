//! The registered types in an order that both ends arrive at, and the check that they agree.

use std::any::{TypeId, type_name};
use std::sync::Arc;

use bevy::prelude::*;
use bevy::utils::prelude::ShortName;
use tickwire::delta::{ComponentTable, Components, Delta};
use tickwire::game::map_ids;
use tickwire::replica::Refusal;
use tickwire_delta::Fingerprint;

use crate::component::Kind;
use crate::game::{Envelope, Hello};
use crate::limits::check_hello;
use crate::mapping::Ids;
use crate::message::{ClientKind, JoinKind, ServerKind};
use crate::registry::Registry;

/// The low bits of an entry in a digest hash the type's layout, and the rest its name.
const LAYOUT_BITS: u32 = 12;

/// How the two ends differ in what they have registered. Each names one type.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SchemaMismatch {
    /// The client has not registered it.
    #[error("only the server has registered {0:?}")]
    OnlyOnServer(String),
    /// The server has not registered it.
    #[error("only the client has registered {0:?}")]
    OnlyOnClient(String),
    /// Its fields or its `#[delta]` attributes differ. It may be the input.
    #[error("{0:?} has other fields or `delta` attributes on the server")]
    Differs(String),
    /// There are too many types to say which: over 700, or fewer with large join data.
    #[error("the two ends have registered different types")]
    Unnamed,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Component,
    ClientMessage,
    ServerMessage,
    JoinData,
    /// Bevy keeps it as a component on an entity of its own, and so it is sent as one.
    Resource,
}

/// One registered type.
#[derive(Clone)]
pub(crate) struct Label {
    pub(crate) id: TypeId,
    /// It has no module paths, which two builds need not share.
    pub(crate) name: String,
    pub(crate) layout: u64,
    /// What it is registered as, and the type that is sent.
    pub(crate) form: (Role, TypeId),
    /// Orders two types that are alike in all else.
    path: &'static str,
}

impl Label {
    pub(crate) fn of<T: 'static, W: Delta + 'static>(role: Role) -> Self {
        Self {
            id: TypeId::of::<T>(),
            name: short_name::<T>(),
            layout: Fingerprint::of::<W>().get(),
            form: (role, TypeId::of::<W>()),
            path: type_name::<T>(),
        }
    }

    fn role(&self) -> Role {
        self.form.0
    }

    fn name_hash(&self) -> u64 {
        hash(self.name.bytes().map(u64::from).chain([self.role() as u64]))
    }

    fn entry(&self) -> u32 {
        let top = |hash: u64, bits: u32| (hash >> (64 - bits)) as u32;
        top(self.name_hash(), 32 - LAYOUT_BITS) << LAYOUT_BITS | top(self.layout, LAYOUT_BITS)
    }
}

pub(crate) fn short_name<T>() -> String {
    ShortName::of::<T>().to_string()
}

/// The same on every platform and in every build.
fn hash(numbers: impl Iterator<Item = u64>) -> u64 {
    (numbers.fold(Fingerprint::of::<()>(), Fingerprint::with_version)).get()
}

/// The registry as one session uses it. A type's place in its list is its number on the wire.
pub(crate) struct Schema {
    pub(crate) version: u64,
    pub(crate) table: ComponentTable,
    pub(crate) components: Vec<(Label, Box<dyn Kind>)>,
    pub(crate) client_messages: Vec<(Label, ClientKind)>,
    pub(crate) server_messages: Vec<(Label, ServerKind)>,
    pub(crate) join_data: Vec<(Label, JoinKind)>,
    /// The index of `ChildOf`.
    pub(crate) child_of: usize,
    /// That of `Transform`, if it is registered.
    pub(crate) transform: Option<usize>,
    /// The indexes of all relationships.
    pub(crate) relationships: Vec<usize>,
    /// Those of all resources.
    pub(crate) resources: Vec<usize>,
    hash: u64,
}

fn sorted<T, U>(list: &[(Label, T)], mut make: impl FnMut(&T) -> U) -> Vec<(Label, U)> {
    let mut list = Vec::from_iter(list);
    list.sort_by_key(|&(label, _)| (&label.name, label.layout, label.path));
    let made = list
        .into_iter()
        .map(|(label, item)| (label.clone(), make(item)));
    made.collect()
}

impl Schema {
    pub(crate) fn of(world: &World) -> Arc<Self> {
        let (registry, mut table) = (world.resource::<Registry>(), ComponentTable::default());
        let mut schema = Self {
            version: registry.version,
            components: sorted(&registry.components, |enlist| enlist(&mut table)),
            client_messages: sorted(&registry.client_messages, Clone::clone),
            server_messages: sorted(&registry.server_messages, Clone::clone),
            join_data: sorted(&registry.join_data, Clone::clone),
            table,
            child_of: 0,
            transform: None,
            relationships: Vec::new(),
            resources: Vec::new(),
            hash: 0,
        };
        schema.hash = hash(schema.labels().flat_map(|it| [it.name_hash(), it.layout]));
        schema.child_of = schema
            .index_of::<ChildOf>()
            .expect("the plugin registers it");
        schema.transform = schema.index_of::<Transform>();
        let indexes = 0..schema.components.len();
        let is_resource = |index: &usize| schema.components[*index].0.role() == Role::Resource;
        schema.resources = Vec::from_iter(indexes.clone().filter(is_resource));
        schema.relationships =
            Vec::from_iter(indexes.filter(|it| schema.kind(*it).is_relationship()));
        Arc::new(schema)
    }

    pub(crate) fn kind(&self, index: usize) -> &dyn Kind {
        &*self.components[index].1
    }

    pub(crate) fn index_of<C: Component>(&self) -> Option<usize> {
        (self.components.iter()).position(|(label, _)| label.id == TypeId::of::<C>())
    }

    /// The resource that `parts` are, if they are one.
    pub(crate) fn resource_in(&self, parts: &Components) -> Option<usize> {
        parts.indexes().find(|index| self.resources.contains(index))
    }

    /// A state from the server in local terms, less the relationships whose targets are not here.
    pub(crate) fn localize(&self, parts: &Components, ids: &Ids) -> Components {
        let mut local = parts.clone();
        map_ids(&mut local, |id| ids.to_local(id));
        for index in &self.relationships {
            self.kind(*index).drop_dangling(&mut local, ids);
        }
        local
    }

    fn labels(&self) -> impl Iterator<Item = &Label> {
        fn of<T>(list: &[(Label, T)]) -> impl Iterator<Item = &Label> {
            list.iter().map(|(label, _)| label)
        }
        let messages = of(&self.client_messages).chain(of(&self.server_messages));
        (of(&self.components).chain(messages)).chain(of(&self.join_data))
    }

    pub(crate) fn hello(&self, data: Vec<Envelope>) -> Hello {
        let digest = self.labels().flat_map(|it| it.entry().to_le_bytes());
        let (schema, digest) = (self.hash, digest.collect());
        let mut hello = Hello {
            schema,
            digest,
            data,
        };
        if check_hello(&hello).is_err() {
            hello.digest.clear();
        }
        hello
    }

    /// Refuses a client that has other types, with a code that [`Self::explain`] reads.
    pub(crate) fn check(&self, hello: &Hello) -> Result<(), Refusal> {
        if hello.schema == self.hash {
            return Ok(());
        }
        let entries = hello.digest.as_chunks().0.iter();
        let mut theirs = Vec::from_iter(entries.map(|bytes| u32::from_le_bytes(*bytes)));
        let has_digest = !theirs.is_empty();
        let mut unmatched = None;
        for label in self.labels() {
            let ours = label.entry();
            match theirs.iter().position(|entry| *entry == ours) {
                Some(nth) => _ = theirs.swap_remove(nth),
                None => unmatched = unmatched.or(Some(label)),
            }
        }
        let has_name = |label: &Label| {
            let name = label.entry() >> LAYOUT_BITS;
            theirs.iter().any(|entry| entry >> LAYOUT_BITS == name)
        };
        let code = match (unmatched.filter(|_| has_digest), theirs.first()) {
            (Some(label), _) if has_name(label) => format!("differs:{}", label.name),
            (Some(label), _) => format!("only_on_server:{}", label.name),
            (None, Some(entry)) => format!("only_on_client:{entry}"),
            (None, None) => "unnamed:".to_owned(),
        };
        Err(format!("bevy_schema:{code}").into())
    }

    pub(crate) fn explain(&self, code: &str) -> Option<SchemaMismatch> {
        Some(match code.strip_prefix("bevy_schema:")?.split_once(':')? {
            ("differs", name) => SchemaMismatch::Differs(name.to_owned()),
            ("only_on_server", name) => SchemaMismatch::OnlyOnServer(name.to_owned()),
            ("only_on_client", entry) => {
                let label = self.labels().find(|it| entry.parse() == Ok(it.entry()))?;
                SchemaMismatch::OnlyOnClient(label.name.clone())
            }
            _ => SchemaMismatch::Unnamed,
        })
    }
}
