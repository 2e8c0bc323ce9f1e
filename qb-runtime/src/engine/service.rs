//! How a higher layer runs something of its own for as long as an engine does.

use std::io;
use std::sync::Arc;

use crate::scheduler::Shared;

/// Is dropped when the cores have closed, and ends its work then.
pub type Service = Box<dyn Send>;

/// Is called before the cores start.
pub type StartService = Box<dyn FnOnce(&Arc<Shared>) -> io::Result<Service> + Send + Sync>;
