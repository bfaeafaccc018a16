//! The sample's quality rules: no day without its inputs, one row for each user, and a steady result.

use headrace_api::{
    Result,
    quality::{CommitRules, DeployRules, Measure, Rule, SaveRules, Strength, Test},
};
use headrace_control::{
    Control,
    access::Permit,
    quality::{rules, versions},
};

fn by_table() -> [(&'static str, Vec<Rule>); 3] {
    let not_empty =
        || Rule::new("not_empty", Strength::Strong, Test::RowCount { min: Some(1), max: None });
    let unique_user =
        Rule::new("uid_unique", Strength::Weak, Test::Unique { columns: vec!["uid".into()] });
    let against_last_week = Test::Change {
        measure: Measure::Rows,
        column: None,
        days: 7,
        average: false,
        max_drop: Some(10.0),
        max_rise: Some(10.0),
    };
    let steady = Rule::new("steady_users", Strength::Weak, against_last_week);
    [
        ("ods_raw_log_d", vec![not_empty()]),
        ("ods_user_info_d", vec![not_empty(), unique_user]),
        ("ads_user_info_1d", vec![not_empty(), steady]),
    ]
}

pub async fn deploy(control: &Control, permit: &Permit, workspace: &str) -> Result<()> {
    for (table, rules) in by_table() {
        let (workspace, table) = (|| workspace.to_owned(), || table.to_owned());
        let message = || "Check each day's rows".to_owned();
        let save = SaveRules { workspace: workspace(), table: table(), rules, revision: None };
        rules::save(control.clone(), permit.clone(), save).await?;
        let commit = CommitRules {
            workspace: workspace(),
            table: table(),
            revision: None,
            message: message(),
        };
        let version = versions::commit(control.clone(), permit.clone(), commit).await?.number;
        let deploy =
            DeployRules { workspace: workspace(), table: table(), version, message: message() };
        versions::deploy(control.clone(), permit.clone(), deploy).await?;
    }
    Ok(())
}
