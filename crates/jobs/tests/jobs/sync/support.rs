//! Jobs in few words, and what running them has left behind.

use std::{fs, sync::LazyLock};

use headrace_api::{
    Problem, Result, Uuid,
    job::*,
    run::Progress,
    sync::{dirty::DirtyRow, *},
};
use headrace_testkit::TestMysql;
use tokio::runtime::Runtime;

use crate::warehouse::{SCHEMA, Warehouse, publish};

pub fn wait<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    RUNTIME.block_on(future)
}

pub fn mysql(setup: &str) -> TestMysql {
    let db = wait(TestMysql::start());
    wait(db.execute(setup));
    db
}

pub fn mysql_lines(db: &TestMysql, query: &str) -> Vec<String> {
    wait(db.query(query)).iter().map(|row| line(row)).collect()
}

pub fn line(row: &[Option<String>]) -> String {
    row.iter().map(|value| value.as_deref().unwrap_or("NULL")).collect::<Vec<_>>().join(" | ")
}

/// A warehouse whose table `t` has these columns.
pub fn table(columns: &str) -> Warehouse {
    Warehouse::with(&format!("CREATE TABLE t ({columns})"))
}

pub fn filter(condition: &str) -> Step {
    Step::Filter { condition: condition.into() }
}

pub fn compute(name: &str, expression: &str) -> Step {
    Step::Compute { name: name.into(), expression: expression.into() }
}

pub fn texts(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|&text| text.into()).collect()
}

pub fn source_of(db: &TestMysql) -> OpenSource {
    OpenSource::new("shop", db.connection(), db.credentials())
}

pub struct Job<'a> {
    pub warehouse: &'a Warehouse,
    pub work: SyncWork,
}

impl Warehouse {
    pub fn job(&self, from: Place, reader: Reader) -> Job<'_> {
        let table = self.catalog.tables.lock().unwrap().get("t").map(|it| it.table.clone());
        let levels = table.as_ref().map_or(0, |table| table.definition.partition_columns.len());
        let job = SyncJob { reader, ..SyncJob::default() };
        let to = Place::Warehouse { schema: SCHEMA.into() };
        Job {
            warehouse: self,
            work: SyncWork {
                job,
                from,
                to,
                table,
                partition: vec![None; levels],
                cursor: None,
                masking: Default::default(),
            },
        }
    }

    /// Reads `a.csv`, which has a header, and `\N` for NULL.
    pub fn csv(&self, text: &str) -> Job<'_> {
        let path = self.storage.root.join(Uuid::now_v7().to_string());
        fs::write(&path, text).unwrap();
        let format =
            FileFormat { header: true, null_text: Some("\\N".into()), ..Default::default() };
        let paths = texts(&["a.csv"]);
        let reader = FileReader { store: Store::Uploads, paths, format, ..Default::default() };
        let files = vec![StoredFile { name: "a.csv".into(), path, ..StoredFile::default() }];
        self.job(Place::Uploads(files), Reader::File(Box::new(reader)))
    }

    /// Reads the table `s`.
    pub fn mysql(&self, source: OpenSource) -> Job<'_> {
        let reader =
            DatabaseReader { source: "shop".into(), table: "s".into(), ..Default::default() };
        self.job(source.into(), Reader::Mysql(reader))
    }

    pub fn reading(&self, reader: WarehouseReader) -> Job<'_> {
        self.job(Place::Warehouse { schema: SCHEMA.into() }, Reader::Warehouse(reader))
    }

    /// Makes this many rows of the number 7.
    pub fn sevens(&self, rows_per_reader: u64) -> Job<'_> {
        let value = Generated::Constant("7".into());
        let column =
            StreamColumn { value_type: ValueType::Long, value, date_format: String::new() };
        self.job(
            Place::None,
            Reader::Stream(StreamReader { columns: vec![column], rows_per_reader }),
        )
    }

    /// The rows of `t`, sorted as text.
    pub fn rows(&self) -> Vec<String> {
        let mut rows = self.lines("SELECT * FROM t");
        rows.sort();
        rows
    }
}

impl Job<'_> {
    pub fn with(mut self, change: impl FnOnce(&mut SyncJob)) -> Self {
        change(&mut self.work.job);
        self
    }

    pub fn file(self, change: impl FnOnce(&mut FileReader)) -> Self {
        self.with(|job| {
            let Reader::File(file) = &mut job.reader else { panic!("it reads no file") };
            change(file);
        })
    }

    pub fn steps(self, steps: impl Into<Vec<Step>>) -> Self {
        self.with(|job| job.steps = steps.into())
    }

    /// `-` stands for a column that is not written.
    pub fn writing(self, columns: &[&str]) -> Self {
        let listed = columns.iter().map(|&name| (name != "-").then(|| name.into()));
        self.with(|job| job.writer.columns = listed.collect())
    }

    pub fn allowing(self, rows: u64) -> Self {
        self.with(|job| job.channel.dirty_limit = DirtyLimit::Rows(rows))
    }

    pub fn to(mut self, place: Place, target: Target) -> Self {
        (self.work.to, self.work.table, self.work.partition) = (place, None, Vec::new());
        self.with(|job| job.writer.target = target)
    }

    /// Writes that database's table `t`.
    pub fn into_mysql(self, source: OpenSource, pre_sql: &[&str]) -> Self {
        let (table, pre_sql) = ("t".into(), texts(pre_sql));
        let target = DatabaseTarget { source: "shop".into(), table, pre_sql, ..Default::default() };
        self.to(source.into(), Target::Mysql(target))
    }

    pub fn preview(self) -> Result<SyncPreview> {
        match self.warehouse.run(Uuid::now_v7(), Work::PreviewSync(Box::new(self.work)))? {
            Output::SyncPreview(preview) => Ok(preview),
            other => panic!("{other:?}"),
        }
    }

    /// Runs and publishes it, and checks what holds for every job.
    pub fn run(self) -> Ran {
        let Self { warehouse, work } = self;
        let (job, catalog, table) = (Uuid::now_v7(), &warehouse.catalog, work.table.clone());
        let outcome = warehouse.run(job, Work::Sync(Box::new(work)));
        let progress = std::mem::take(&mut *catalog.progress.lock().unwrap());
        let log = std::mem::take(&mut *catalog.log.lock().unwrap());
        let kept = fs::read_to_string(warehouse.storage.dirty_rows(job)).ok();
        let mut lines = kept.iter().flat_map(|text| text.lines());
        let dirty_columns = lines.next().map(|names| serde_json::from_str(names).unwrap());
        let dirty = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
        let ran = Ran { outcome, progress, log, dirty_columns, dirty };

        let [read, written, dirty, filtered] = ran.counts();
        assert_eq!((ran.dirty.len() as u64, kept.is_some()), (dirty, dirty > 0));
        assert!(ran.outcome.is_err() || read == written + dirty + filtered);
        let Some(table) = table else { return ran };
        let files = fs::read_dir(warehouse.storage.table(table.id)).into_iter().flatten();
        let prefix = Storage::file_prefix(job);
        let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
        let staged = names.filter(|name| name.starts_with(&prefix)).count();
        match &ran.outcome {
            Ok(Output::Synced { write: Some(write), .. }) => {
                assert_eq!(write.files.len(), staged);
                assert_eq!(write.files.iter().map(|file| file.rows).sum::<u64>(), written);
                warehouse.change("t", |table| publish(table, write));
            }
            _ => assert_eq!(staged, 0),
        }
        ran
    }

    #[track_caller]
    pub fn succeeds(self) -> Ran {
        let ran = self.run();
        assert_eq!(ran.outcome.as_ref().err(), None);
        ran
    }

    /// The table's rows after the job.
    #[track_caller]
    pub fn rows(self) -> Vec<String> {
        let warehouse = self.warehouse;
        self.succeeds();
        warehouse.rows()
    }

    #[track_caller]
    pub fn fails(self, field: &str, words: &str) -> Problem {
        let problem = self.run().outcome.unwrap_err();
        assert!(problem.to_string().contains(words), "`{words}` is not in: {problem}");
        assert_eq!(problem.field.as_deref(), Some(field), "{problem}");
        problem
    }
}

pub struct Ran {
    pub outcome: Result<Output>,
    pub progress: Vec<Progress>,
    pub log: Vec<LogEntry>,
    pub dirty_columns: Option<Vec<String>>,
    pub dirty: Vec<DirtyRow>,
}

impl Ran {
    /// Read, written, dirty and filtered.
    pub fn counts(&self) -> [u64; 4] {
        let last = self.progress.last().copied().unwrap_or_default();
        [last.rows_read, last.rows_written, last.rows_dirty, last.rows_filtered]
    }

    /// How many lines of the log hold these words.
    pub fn logged(&self, words: &str) -> usize {
        self.log.iter().filter(|entry| entry.message.contains(words)).count()
    }

    /// Each dirty row's position, column and value.
    pub fn faults(&self) -> Vec<String> {
        let fault = |row: &DirtyRow| {
            line(&[Some(row.position.clone()), row.column.clone(), row.value.clone()])
        };
        self.dirty.iter().map(fault).collect()
    }
}
