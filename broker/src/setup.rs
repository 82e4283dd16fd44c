//! What all cores start from.

use std::rc::Rc;
use std::sync::Arc;

use ringmq_engine::{Config, DataFolder};

use crate::catalog::Catalog;
use crate::retention::{CleaningHours, Policy};

#[derive(Clone)]
pub struct Setup {
    pub folder: Arc<DataFolder>,
    pub catalog: Arc<Catalog>,
    pub store: Config,
    pub cleaning_hours: CleaningHours,
}

impl Setup {
    pub(crate) fn policy(&self) -> Rc<Policy> {
        Rc::new(Policy {
            hours: self.cleaning_hours.clone(),
            catalog: self.catalog.clone(),
        })
    }
}
