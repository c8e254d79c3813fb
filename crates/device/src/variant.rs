//! A pipeline's variants: its shader, lowered again for each [`State`] that it meets.

use std::ops::Deref;
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;
use spirula_binary::Result;
use spirula_lanes::State;

use crate::{Binding, Pipeline, bind};

/// The most that a pipeline keeps. At this many it forgets them all.
const KEPT: usize = 256;

#[derive(Debug, Default)]
pub(crate) struct Variants(Mutex<FxHashMap<State, Arc<Pipeline>>>);

/// A pipeline, or one that was made from it.
#[derive(Debug)]
pub struct Variant<'p> {
    original: &'p Pipeline,
    made: Option<Arc<Pipeline>>,
}

impl Deref for Variant<'_> {
    type Target = Pipeline;

    fn deref(&self) -> &Pipeline {
        self.made.as_deref().unwrap_or(self.original)
    }
}

impl Pipeline {
    /// The compute pipeline whose code suits the formats and the samplers in `bindings`. A dispatch finds it by itself.
    pub fn specialised(&self, bindings: &[Binding]) -> Result<Variant<'_>> {
        let state = State {
            bound: bind::kinds(self.resources(), bindings)?,
            ..State::default()
        };
        let is_same = state.bound.is_empty() || self.state.as_ref() == Some(&state);
        Ok(Variant {
            original: self,
            made: (!is_same).then(|| self.variant(state)).transpose()?,
        })
    }

    pub(crate) fn variant(&self, state: State) -> Result<Arc<Self>> {
        let mut variants = self
            .variants
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = variants.get(&state) {
            return Ok(known.clone());
        }
        let made = Arc::new(Self::with_state(
            self.module().clone(),
            &self.options,
            Some(state.clone()),
        )?);
        if variants.len() >= KEPT {
            variants.clear();
        }
        variants.insert(state, made.clone());
        Ok(made)
    }

    /// Whether it, or any variant of it, is being compiled in the background.
    pub fn is_compiling(&self) -> bool {
        let variants = self
            .variants
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        variants.values().any(|it| it.is_compiling())
            || self
                .native
                .as_ref()
                .is_some_and(|native| native.is_compiling())
    }
}
