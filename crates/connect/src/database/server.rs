//! A data source's database server, whose sessions are of type `S`.

use std::sync::Arc;

use headrace_api::{
    Secret,
    source::{Credentials, DatabaseConnection},
};

use super::{idle::Idle, reach::Route};
use crate::Control;

pub struct Server<S> {
    /// The data source's name.
    pub name: String,
    pub at: DatabaseConnection,
    pub route: Route,
    pub password: Secret,
    pub control: Control,
    pub idle: Arc<Idle<S>>,
}

/// Deriving it would ask for sessions that can be cloned.
impl<S> Clone for Server<S> {
    fn clone(&self) -> Self {
        Self {
            name: self.name.clone(),
            at: self.at.clone(),
            route: self.route.clone(),
            password: self.password.clone(),
            control: self.control.clone(),
            idle: self.idle.clone(),
        }
    }
}

/// Shares the server between all that a job does there.
pub struct Database<S>(pub Arc<Server<S>>);

impl<S> Database<S> {
    /// Nothing is contacted yet.
    pub fn new(
        name: String,
        at: DatabaseConnection,
        secrets: Credentials,
        control: Control,
    ) -> Self {
        let route = Route::new(at.tunnel.as_deref(), &secrets);
        let (password, idle) = (secrets.password, Arc::default());
        Self(Arc::new(Server { name, at, route, password, control, idle }))
    }
}
