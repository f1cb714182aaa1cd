//! Statements that lose data, break running code, or lock a table that is in use.

use std::collections::HashSet;

use sqlparser::ast::{
    AlterColumnOperation, AlterTableOperation, ColumnDef, ColumnOption, ObjectName, ObjectType,
    RenameTableNameKind, Statement, TableConstraint,
};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use super::Finding;
use super::dialect::Dialect;
use super::layout::Script;

/// Defaults that differ from row to row.
const VOLATILE: &[&str] = &["random", "uuid_generate", "clock_timestamp", "nextval"];

struct Review<'a> {
    path: &'a str,
    line: u64,
    dialect: Dialect,
    /// Tables that this migration has made, and so has to itself.
    created: HashSet<String>,
    /// Tables whose name a copy takes over, which is how SQLite alters one.
    rebuilt: HashSet<String>,
    findings: Vec<Finding>,
}

pub fn check(script: &Script, dialect: Dialect) -> Vec<Finding> {
    let statements = statements(script.sql, dialect);
    let parsed = statements.iter().filter_map(|(_, it)| it.as_ref().ok());
    let mut review = Review {
        path: script.path,
        line: 0,
        dialect,
        created: HashSet::new(),
        rebuilt: rebuilt(parsed),
        findings: Vec::new(),
    };
    for (line, statement) in &statements {
        review.line = script.lines_before + line;
        match statement {
            Ok(statement) => review.statement(statement),
            Err(error) => {
                let message = format!("this statement was not checked: {error}");
                review.flag("unread", crate::text::clip(&message, 200), true);
            }
        }
    }
    review.findings
}

/// Each statement with its line. They are parsed apart, so that a strange one hides no other.
fn statements(sql: &str, dialect: Dialect) -> Vec<(u64, Result<Statement, String>)> {
    let mut tokens = match Tokenizer::new(dialect.grammar(), sql).tokenize_with_location() {
        Ok(tokens) => tokens,
        Err(error) => return vec![(error.location.line, Err(error.message))],
    };
    tokens.retain(|it| !matches!(it.token, Token::Whitespace(_)));
    let is =
        |it: &TokenWithSpan, keyword| matches!(&it.token, Token::Word(w) if w.keyword == keyword);
    let (mut statements, mut is_in_body) = (Vec::new(), false);
    for tokens in tokens.split(|it| it.token == Token::SemiColon) {
        let Some(first) = tokens.first() else {
            continue;
        };
        // The body of a trigger does not run with the migration.
        let has = |keyword| tokens.iter().any(|it| is(it, keyword));
        let routines = [Keyword::TRIGGER, Keyword::PROCEDURE, Keyword::FUNCTION];
        let is_routine = is(first, Keyword::CREATE) && routines.into_iter().any(has);
        if is_in_body || is_routine {
            let ends = is(first, Keyword::END) && tokens.len() == 1;
            is_in_body = (is_in_body || has(Keyword::BEGIN)) && !ends;
        } else if !is(first, Keyword::PRAGMA) {
            let mut parser =
                Parser::new(dialect.grammar()).with_tokens_with_locations(tokens.into());
            let parsed = parser.parse_statement().and_then(|statement| {
                parser.expect_token(&Token::EOF)?;
                Ok(statement)
            });
            statements.push((first.span.start.line, parsed.map_err(|it| it.to_string())));
        }
    }
    statements
}

/// Without its schema, quotes and case.
fn key(name: &ObjectName) -> String {
    let last = name.0.last().and_then(|part| part.as_ident());
    last.map_or(String::new(), |it| it.value.to_lowercase())
}

/// Tables that are replaced by a new one that was filled from a query.
fn rebuilt<'s>(statements: impl Iterator<Item = &'s Statement>) -> HashSet<String> {
    let (mut names, mut has_copied) = (HashSet::new(), false);
    for statement in statements {
        match statement {
            Statement::Insert(insert) => {
                let source = insert.source.as_ref();
                has_copied |= source.is_some_and(|it| it.body.as_select().is_some());
            }
            Statement::CreateTable(table) => has_copied |= table.query.is_some(),
            Statement::AlterTable(table) if has_copied => {
                for operation in &table.operations {
                    if let AlterTableOperation::RenameTable { table_name } = operation {
                        let (RenameTableNameKind::As(name) | RenameTableNameKind::To(name)) =
                            table_name;
                        names.insert(key(name));
                    }
                }
            }
            _ => {}
        }
    }
    names
}

impl Review<'_> {
    fn flag(&mut self, rule: &'static str, message: String, is_warning: bool) {
        let finding = Finding::new(self.path, self.line, rule, message);
        self.findings.push(finding.warning_if(is_warning));
    }

    fn error(&mut self, rule: &'static str, message: String) {
        self.flag(rule, message, false);
    }

    /// SQLite locks the whole file for any write, and MySQL does most of these online.
    fn postgres_lock(&mut self, rule: &'static str, message: String) {
        match self.dialect {
            Dialect::Postgres => self.error(rule, message),
            Dialect::Unknown => self.flag(rule, format!("on PostgreSQL, {message}"), true),
            Dialect::Sqlite | Dialect::Mysql => {}
        }
    }

    fn is_in_use(&self, table: &ObjectName) -> bool {
        !self.created.contains(&key(table))
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::CreateTable(table) => {
                self.created.insert(key(&table.name));
            }
            Statement::Drop {
                object_type: kind @ (ObjectType::Table | ObjectType::Schema | ObjectType::Database),
                names,
                ..
            } => {
                for name in names {
                    if self.is_in_use(name) && !self.rebuilt.contains(&key(name)) {
                        self.error("drop-table", format!("DROP {kind} {name} loses its data"));
                    }
                }
            }
            Statement::Truncate(it) if it.table_names.iter().any(|it| self.is_in_use(&it.name)) => {
                self.error("delete-all", "TRUNCATE removes every row".into());
            }
            Statement::Delete(delete) if delete.selection.is_none() => {
                self.error(
                    "delete-all",
                    "DELETE without WHERE removes every row".into(),
                );
            }
            Statement::Update(update) if update.selection.is_none() => {
                let message = "UPDATE without WHERE rewrites and locks every row; go in batches";
                self.flag("update-all", message.into(), true);
            }
            Statement::CreateIndex(it) if !it.concurrently && self.is_in_use(&it.table_name) => {
                let table = &it.table_name;
                let message = format!("the index blocks writes to {table}; add CONCURRENTLY");
                self.postgres_lock("blocking-index", message);
            }
            Statement::Lock(_) | Statement::LockTables { .. } => {
                self.error("lock", "LOCK blocks the table's other users".into());
            }
            Statement::Vacuum(vacuum) if vacuum.full => {
                self.error(
                    "lock",
                    "VACUUM FULL locks the table while it is rewritten".into(),
                );
            }
            Statement::RenameTable(renames) => {
                for it in renames {
                    if self.is_in_use(&it.old_name) {
                        self.renamed(it.old_name.to_string());
                    }
                }
            }
            Statement::AlterTable(table) if self.is_in_use(&table.name) => {
                for operation in &table.operations {
                    self.alteration(&table.name, operation);
                }
            }
            _ => {}
        }
    }

    fn renamed(&mut self, name: String) {
        let message = format!("renaming {name} breaks the code that is still running");
        self.error("rename", message);
    }

    fn alteration(&mut self, table: &ObjectName, operation: &AlterTableOperation) {
        use AlterTableOperation as Op;
        match operation {
            Op::DropColumn { column_names, .. } => {
                for column in column_names {
                    self.error("drop-column", format!("dropping {table}.{column} loses its data"));
                }
            }
            Op::DropPartitions { .. } => {
                self.error("delete-all", format!("dropping a partition of {table} loses its rows"));
            }
            Op::RenameTable { .. } => self.renamed(table.to_string()),
            Op::RenameColumn {
                old_column_name, ..
            } => self.renamed(format!("{table}.{old_column_name}")),
            Op::ChangeColumn {
                old_name, new_name, ..
            } if old_name != new_name => self.renamed(format!("{table}.{old_name}")),
            Op::ChangeColumn { old_name: name, .. }
            | Op::ModifyColumn { col_name: name, .. }
            | Op::AlterColumn {
                column_name: name,
                op: AlterColumnOperation::SetDataType { .. },
            } => self.error(
                "change-type",
                format!("a new type for {table}.{name} can lose data, and locks the table; add a column and copy to it"),
            ),
            Op::AlterColumn {
                column_name,
                op: AlterColumnOperation::SetNotNull,
            } => self.postgres_lock(
                "blocking-constraint",
                format!("SET NOT NULL locks {table} while it reads {column_name}; add a CHECK that is NOT VALID, and validate it later"),
            ),
            Op::AddColumn { column_def, .. } => self.new_column(table, column_def),
            Op::AddConstraint {
                constraint,
                not_valid,
            } => match constraint {
                TableConstraint::ForeignKey(_) | TableConstraint::Check(_) if !not_valid => self.postgres_lock(
                    "blocking-constraint",
                    format!("the constraint locks {table} while it checks each row; add it NOT VALID, and validate it later"),
                ),
                TableConstraint::Unique(_) | TableConstraint::PrimaryKey(_) => self.postgres_lock(
                    "blocking-constraint",
                    format!("the constraint locks {table} while its index is built; build one CONCURRENTLY, and add it USING INDEX"),
                ),
                _ => {}
            },
            _ => {}
        }
    }

    fn new_column(&mut self, table: &ObjectName, column: &ColumnDef) {
        let (name, mut is_required) = (&column.name, false);
        let is_serial = column
            .data_type
            .to_string()
            .to_lowercase()
            .ends_with("serial");
        let (mut has_value, mut is_volatile) = (is_serial, is_serial);
        for option in &column.options {
            match &option.option {
                ColumnOption::NotNull => is_required = true,
                ColumnOption::Generated { .. } => has_value = true,
                ColumnOption::Default(value) => {
                    let value = value.to_string().to_lowercase();
                    is_volatile |=
                        value.contains('(') && VOLATILE.iter().any(|it| value.contains(it));
                    has_value = true;
                }
                _ => {}
            }
        }
        // MySQL fills in a default of its own.
        if is_required && !has_value && self.dialect != Dialect::Mysql {
            let message = format!(
                "{table}.{name} is NOT NULL with no default, which fails if the table has rows"
            );
            self.error("required-column", message);
        }
        if is_volatile {
            let message = format!(
                "the default of {name} locks {table} while each row is rewritten; set it in a second statement"
            );
            self.postgres_lock("table-rewrite", message);
        }
    }
}
