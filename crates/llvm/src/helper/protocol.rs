//! What a helper and its parent say to each other.
//!
//! A message is a marker, a count, and that many fields, each of which is a length and its bytes.
//! The first field is a word that says what the message is.
//!
//! The helper's standard error goes down the same connection as its messages. Whatever comes before
//! a marker is therefore something that LLVM printed, such as its last words before it aborted.

use std::io::{self, BufRead, Read, Write};

use crate::convert::Form;
use crate::job::{Job, Reply};
use crate::{Output, Target};

/// Text does not have these bytes, of which the first and the last are not even UTF-8.
const MARKER: &[u8] = b"\xfe\0spirula\0\xff";

/// What a helper says: `Hello`, then how loading the library went, then a reply to each job.
#[derive(Debug, PartialEq)]
pub(super) enum Message {
    Hello,
    Loaded { version: u32 },
    Unusable { why: String },
    Reply(Reply),
}

pub(super) fn write_job(output: &mut impl Write, job: &Job) -> io::Result<()> {
    match job {
        Job::Load => write_fields(output, &[b"load"]),
        Job::Compile {
            ir,
            target,
            output: file_type,
        } => {
            let word: &[u8] = match file_type {
                Output::Object => b"object",
                Output::Assembly => b"assembly",
            };
            let processor = target.processor.as_deref().unwrap_or_default();
            write_fields(
                output,
                &[word, ir, processor.as_bytes(), target.passes.as_bytes()],
            )
        }
        Job::Convert { input, form } => {
            let word: &[u8] = match form {
                Form::Text => b"text",
                Form::Bitcode => b"bitcode",
            };
            write_fields(output, &[word, input])
        }
    }
}

pub(super) fn read_job(input: &mut impl BufRead) -> io::Result<Job> {
    let mut fields = read_fields(input, &mut Vec::new())?.into_iter();
    let mut next = || fields.next().unwrap_or_default();
    let word = next();
    let source = next();
    let target = Target {
        processor: Some(text(next())).filter(|name| !name.is_empty()),
        passes: text(next()),
    };
    let compile = |ir, output| Job::Compile { ir, target, output };
    let convert = |input, form| Job::Convert { input, form };
    Ok(match &word[..] {
        b"load" => Job::Load,
        b"object" => compile(source, Output::Object),
        b"assembly" => compile(source, Output::Assembly),
        b"text" => convert(source, Form::Text),
        b"bitcode" => convert(source, Form::Bitcode),
        _ => return Err(io::ErrorKind::InvalidData.into()),
    })
}

pub(super) fn write_message(output: &mut impl Write, message: &Message) -> io::Result<()> {
    match message {
        Message::Hello => write_fields(output, &[b"hello"]),
        Message::Loaded { version } => {
            write_fields(output, &[b"loaded", version.to_string().as_bytes()])
        }
        Message::Unusable { why } => write_fields(output, &[b"unusable", why.as_bytes()]),
        Message::Reply(Reply::Done(bytes)) => write_fields(output, &[b"done", bytes]),
        Message::Reply(Reply::Rejected(said) | Reply::Crashed(said)) => {
            write_fields(output, &[b"rejected", said.as_bytes()])
        }
    }
}

/// Reads the next message, and adds to `printed` all that came before it.
pub(super) fn read_message(input: &mut impl BufRead, printed: &mut Vec<u8>) -> io::Result<Message> {
    let mut fields = read_fields(input, printed)?.into_iter();
    let word = fields.next().unwrap_or_default();
    let body = fields.next().unwrap_or_default();
    Ok(match &word[..] {
        b"hello" => Message::Hello,
        b"loaded" => Message::Loaded {
            version: text(body).parse().map_err(io::Error::other)?,
        },
        b"unusable" => Message::Unusable { why: text(body) },
        b"done" => Message::Reply(Reply::Done(body)),
        b"rejected" => Message::Reply(Reply::Rejected(text(body))),
        _ => return Err(io::ErrorKind::InvalidData.into()),
    })
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(&bytes).into_owned()
}

fn write_fields(output: &mut impl Write, fields: &[&[u8]]) -> io::Result<()> {
    let mut output = io::BufWriter::new(output);
    output.write_all(MARKER)?;
    output.write_all(&(fields.len() as u64).to_le_bytes())?;
    for field in fields {
        output.write_all(&(field.len() as u64).to_le_bytes())?;
        output.write_all(field)?;
    }
    output.flush()
}

fn read_fields(input: &mut impl BufRead, printed: &mut Vec<u8>) -> io::Result<Vec<Vec<u8>>> {
    while !printed.ends_with(MARKER) {
        if input.read_until(MARKER[MARKER.len() - 1], printed)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    printed.truncate(printed.len() - MARKER.len());
    let count = read_number(input)?;
    (0..count).map(|_| read_field(input)).collect()
}

fn read_field(input: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let len = read_number(input)?;
    let mut field = Vec::new();
    if (input.take(len).read_to_end(&mut field)? as u64) < len {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(field)
}

fn read_number(input: &mut impl BufRead) -> io::Result<u64> {
    let mut bytes = [0; 8];
    input.read_exact(&mut bytes)?;
    Ok(u64::from_le_bytes(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jobs_read_back() {
        let compile = |processor: Option<&str>, output| Job::Compile {
            ir: b"define void @f()".into(),
            target: Target {
                processor: processor.map(String::from),
                passes: "sroa".into(),
            },
            output,
        };
        let convert = |form| Job::Convert {
            input: MARKER.into(),
            form,
        };
        let jobs = [
            Job::Load,
            compile(None, Output::Object),
            compile(Some("x86-64"), Output::Assembly),
            convert(Form::Text),
            convert(Form::Bitcode),
        ];
        let mut bytes = Vec::new();
        for job in &jobs {
            write_job(&mut bytes, job).unwrap();
        }
        let mut input = &bytes[..];
        for job in jobs {
            assert_eq!(read_job(&mut input).unwrap(), job);
        }
    }

    #[test]
    fn a_message_is_found_after_noise_and_is_never_read_in_part() {
        let noise = b"warning: \xff\xfe\0\n";
        let message = Message::Reply(Reply::Done(MARKER.into()));
        let mut bytes = noise.to_vec();
        write_message(&mut bytes, &message).unwrap();
        let mut printed = Vec::new();
        assert_eq!(
            read_message(&mut &bytes[..], &mut printed).unwrap(),
            message
        );
        assert_eq!(printed, noise);
        for len in 0..bytes.len() {
            assert!(read_message(&mut &bytes[..len], &mut Vec::new()).is_err());
        }
    }
}
