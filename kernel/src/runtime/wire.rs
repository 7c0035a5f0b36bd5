//! Letters and signals as bytes, for another node. A letter's content goes by its registered name.

use crate::{
    AgentId, AskError, Envelope, Exit, Kernel, LifeError, Notice, Refusal, Result, Ticket,
    Undelivered,
    codec::{decode, encode},
    error::shield,
    mail::{Item, Letter, Signal},
    payload::Payload,
};
use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

/// A letter's head is followed by the name of its type and by its content, each with its length.
#[derive(Serialize, Deserialize)]
enum Header {
    Letter(Envelope, Option<Ticket>),
    Signal(Ticket, WireSignal),
}

#[derive(Serialize, Deserialize)]
enum WireSignal {
    Watch(Ticket),
    Forget(Ticket),
    End(Exit, Ticket),
    Ended(AgentId, Exit),
    Unanswered(AgentId, AskError),
    AlreadyEnding(AgentId),
    NoSuchAgent(AgentId),
}

fn wire(why: impl std::fmt::Display) -> Undelivered {
    Undelivered::Wire(format!("{why:#}").into())
}

fn put(part: &[u8], into: &mut Vec<u8>) {
    into.extend((part.len() as u32).to_le_bytes());
    into.extend(part);
}

fn get<'a>(bytes: &mut &'a [u8]) -> Result<&'a [u8]> {
    let length = bytes.split_off(..4).and_then(|it| it.try_into().ok()).map(u32::from_le_bytes);
    length.and_then(|length| bytes.split_off(..length as usize)).context("it ends too soon")
}

/// Adds an item of up to `most` bytes, or else nothing.
pub fn write(
    kernel: &Kernel,
    item: &Item,
    into: &mut Vec<u8>,
    most: usize,
) -> Result<(), Undelivered> {
    let start = into.len();
    let written = write_any(kernel, item, into).and_then(|()| match into.len() - start {
        length if length > most => {
            Err(wire(format!("its {length} bytes are more than the limit of {most}")))
        }
        _ => Ok(()),
    });
    written.inspect_err(|_| into.truncate(start))
}

fn write_any(kernel: &Kernel, item: &Item, into: &mut Vec<u8>) -> Result<(), Undelivered> {
    let (to, word) = match item {
        Item::Letter(Letter { envelope, payload, answers }) => {
            let data = kernel.data_type(payload.as_any().type_id());
            let data = data.ok_or_else(|| Undelivered::NotData(payload.type_name().into()))?;
            encode(&Header::Letter(*envelope, answers.as_deref().copied()), into).map_err(wire)?;
            put(data.name.as_bytes(), into);
            put(&[], into);
            let start = into.len();
            shield(|| (data.encode)(payload.as_any(), into)).map_err(wire)?;
            let length = (into.len() - start) as u32;
            into[start - 4..start].copy_from_slice(&length.to_le_bytes());
            return Ok(());
        }
        Item::Signal(to, signal) => (*to, &**signal),
        Item::Order(_) => return Err(wire("it is for this node alone")),
    };
    let word = match word {
        Signal::Watch(by) => WireSignal::Watch(*by),
        Signal::Forget(ticket) => WireSignal::Forget(*ticket),
        Signal::End(exit, by) => WireSignal::End(exit.clone(), *by),
        Signal::Notice(Notice::Ended(agent, exit)) => WireSignal::Ended(*agent, exit.clone()),
        Signal::Unanswered(by, why) => WireSignal::Unanswered(*by, why.clone()),
        Signal::Refused(Refusal::Life(LifeError::AlreadyEnding(it))) => {
            WireSignal::AlreadyEnding(*it)
        }
        Signal::Refused(Refusal::Life(LifeError::NoSuchAgent(it))) => WireSignal::NoSuchAgent(*it),
        Signal::Notice(_) | Signal::Refused(_) => return Err(wire("it is for this node alone")),
    };
    encode(&Header::Signal(to, word), into).map_err(wire)
}

const MAX_EMPTY_ITEMS: usize = 1 << 16;

/// Takes an item off the front of `bytes`. A letter whose content cannot be read comes empty, with why.
pub fn read(kernel: &Kernel, bytes: &mut &[u8]) -> Result<(Item, Option<Undelivered>)> {
    let (to, word) = match decode(bytes)? {
        Header::Signal(to, word) => (to, word),
        Header::Letter(envelope, answers) => {
            let (name, mut content) = (str::from_utf8(get(bytes)?)?, get(bytes)?);
            let unknown =
                || wire(format!("the type `{name:.80}` is not registered on the receiver's node"));
            let payload = kernel.data_type_named(name).ok_or_else(unknown).and_then(|(_, data)| {
                let read = shield(|| {
                    let payload = (data.decode)(&mut content, MAX_EMPTY_ITEMS)?;
                    ensure!(content.is_empty(), "it has more fields");
                    Ok(payload)
                });
                read.map_err(|error| Undelivered::Malformed(name.into(), error.to_string().into()))
            });
            let why = payload.as_ref().err().cloned();
            let payload = payload.unwrap_or_else(|_| Payload::new(()));
            return Ok((
                Item::Letter(Letter { envelope, payload, answers: answers.map(Box::new) }),
                why,
            ));
        }
    };
    let signal = match word {
        WireSignal::Watch(by) => Signal::Watch(by),
        WireSignal::Forget(ticket) => Signal::Forget(ticket),
        WireSignal::End(exit, by) => Signal::End(exit, by),
        WireSignal::Ended(agent, exit) => Signal::Notice(Notice::Ended(agent, exit)),
        WireSignal::Unanswered(by, why) => Signal::Unanswered(by, why),
        WireSignal::AlreadyEnding(it) => Signal::Refused(LifeError::AlreadyEnding(it).into()),
        WireSignal::NoSuchAgent(it) => Signal::Refused(LifeError::NoSuchAgent(it).into()),
    };
    Ok((signal.to(to), None))
}
