//! Talks to Perfetto's trace processor, which `cargo xtask test` installs as `perfetto-rpc`.

use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use prost::Message;

const APPEND: i32 = 1;
const FINALIZE: i32 = 2;
const QUERY: i32 = 3;

/// Joins a row's columns, so that every result is one column of text.
const SEPARATOR: char = '\u{1f}';

#[derive(Message)]
struct Stream {
    #[prost(message, repeated, tag = "1")]
    messages: Vec<Rpc>,
}

#[derive(Message)]
struct Rpc {
    #[prost(int64, optional, tag = "1")]
    number: Option<i64>,
    #[prost(int32, tag = "2")]
    request: i32,
    #[prost(string, tag = "5")]
    fatal_error: String,
    #[prost(bytes, tag = "101")]
    trace: Vec<u8>,
    #[prost(message, optional, tag = "103")]
    query: Option<Query>,
    #[prost(message, optional, tag = "201")]
    appended: Option<Appended>,
    #[prost(message, optional, tag = "203")]
    answer: Option<Answer>,
}

#[derive(Message)]
struct Query {
    #[prost(string, tag = "1")]
    sql: String,
}

#[derive(Message)]
struct Appended {
    #[prost(string, tag = "2")]
    error: String,
}

#[derive(Message)]
struct Answer {
    #[prost(string, tag = "2")]
    error: String,
    #[prost(message, repeated, tag = "3")]
    batches: Vec<Batch>,
}

#[derive(Message)]
struct Batch {
    /// Each ends in a NUL.
    #[prost(string, tag = "5")]
    texts: String,
    #[prost(bool, tag = "6")]
    is_last: bool,
}

/// Imports `trace`, and answers each query, given as its columns and what follows `from`. Values
/// come as text, and NULL is empty.
#[track_caller]
pub fn select<const N: usize>(
    trace: &Path,
    queries: [(&[&str], &str); N],
) -> [Vec<Vec<String>>; N] {
    let bytes = std::fs::read(trace).unwrap();
    let appends = bytes.chunks(8 << 20).map(|part| Rpc {
        request: APPEND,
        trace: part.to_vec(),
        ..Rpc::default()
    });
    let asks = queries.map(|(columns, from)| {
        let columns: Vec<_> =
            columns.iter().map(|column| format!("ifnull({column}, '')")).collect();
        let sql =
            format!("select '' || {} from {from}", columns.join(&format!(" || '{SEPARATOR}' || ")));
        Rpc { request: QUERY, query: Some(Query { sql }), ..Rpc::default() }
    });
    let requests = appends.chain([Rpc { request: FINALIZE, ..Rpc::default() }]).chain(asks);
    let messages = (0..).zip(requests).map(|(number, rpc)| Rpc { number: Some(number), ..rpc });
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(&Stream { messages: messages.collect() }.encode_to_vec()).unwrap();
    input.rewind().unwrap();

    let output = Command::new("perfetto-rpc").stdin(input).output();
    let output = output.expect("`cargo xtask test` installs perfetto-rpc");
    // Node quotes the line that failed, and the whole engine is on one line.
    let stderr = String::from_utf8_lossy(&output.stderr);
    let stderr: Vec<_> = stderr.lines().filter(|line| line.len() < 1000).collect();
    assert!(output.status.success(), "{}", stderr.join("\n"));
    let (mut tables, mut rows) = (Vec::new(), Vec::new());
    for reply in Stream::decode(&*output.stdout).unwrap().messages {
        let answer = reply.answer.unwrap_or_default();
        let errors = [reply.fatal_error, reply.appended.unwrap_or_default().error, answer.error];
        assert_eq!(errors.concat(), "", "Perfetto failed on {}", trace.display());
        for batch in answer.batches {
            let texts = batch.texts.split_terminator('\0');
            rows.extend(texts.map(|row| row.split(SEPARATOR).map(str::to_owned).collect()));
            if batch.is_last {
                tables.push(std::mem::take(&mut rows));
            }
        }
    }
    tables.try_into().unwrap()
}
