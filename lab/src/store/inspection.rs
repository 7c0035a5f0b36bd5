//! One agent, as data.

use rolecall_kernel::AgentId;
use serde_json::Value;

/// One agent, as data.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Inspection {
    /// Who it is.
    pub id: AgentId,
    /// The name of its type.
    #[serde(rename = "type")]
    pub type_name: String,
    /// Its roles.
    pub roles: Vec<String>,
    /// What the world answers to its query `position`, or null.
    pub position: Value,
    /// What the world answers to its query `mark`, or null.
    pub mark: Value,
    /// Its state, or null if its type is not registered.
    pub state: Value,
}
