//! The operator's rules on which addresses the installation connects to.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::access::Access::InstallationAdmin;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct OutboundRule {
    pub allows: bool,
    /// Addresses and ports, such as `10.0.0.0/8:5432` or `link-local`.
    pub target: String,
    /// It holds without the operator's saying so.
    pub built_in: bool,
}

endpoints! {
    /// Lists the outbound rules, which only the options of `headrace serve` set.
    Get "/outbound" for InstallationAdmin;
    ListOutboundRules {} -> Vec<OutboundRule>;
}
