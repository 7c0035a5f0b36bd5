//! Timers, watches and open questions in a checkpoint.

use crate::{Loader, Saver};
use anyhow::Context;
use rolecall_kernel::{
    Kernel, Result,
    custody::{AnswerKind, Links, MailKind, OpenQuestion, Timer, Timers},
};

/// What a checkpoint calls a type of mail, and the type that it is turned into.
pub fn mail_names(kernel: &Kernel, mail: &MailKind) -> [&'static str; 2] {
    [kernel.type_name(mail.id, (mail.name)()), kernel.type_name(mail.into, (mail.into_name)())]
}

fn answer_names(kernel: &Kernel, kind: &AnswerKind) -> [&'static str; 3] {
    let [answer, mail] = mail_names(kernel, kind.answer);
    [answer.split('<').next().unwrap_or_default(), mail_names(kernel, kind.reply)[0], mail]
}

pub fn save_links(links: &Links, to: &mut Saver) -> Result {
    to.put(&(&links.watched_roles, &links.watchers, &links.owed, links.questions.len()))?;
    for (OpenQuestion { ticket, awaited, replies, failed }, kind) in links.questions.values() {
        to.put(&(answer_names(&to.kernel, kind), ticket, awaited, failed, replies.len()))?;
        for (from, reply) in replies {
            to.put(from).and_then(|()| to.any(reply.as_any(), reply.type_name()))?;
        }
    }
    Ok(())
}

pub fn load_links(from: &mut Loader, known: &[AnswerKind]) -> Result<Links> {
    let (watched_roles, watchers, owed, open): (_, _, _, usize) = from.get()?;
    let mut links = Links { watched_roles, watchers, owed, ..Links::default() };
    for _ in 0..open {
        let (names, ticket, awaited, failed, replies): ([String; 3], _, _, _, usize) =
            from.get()?;
        let kind = known.iter().find(|it| answer_names(&from.kernel, it) == names).with_context(|| {
            let [kind, reply, mail] = &names;
            crate::Undeclared(format!("a `{mail}` waits for its `{kind}<{reply}>`; declare that with `plan.asks` or `plan.asks_all`"))
        })?;
        let replies =
            (0..replies).map(|_| Ok((from.get()?, from.any()?))).collect::<Result<_>>()?;
        links.questions.insert(ticket, (OpenQuestion { ticket, awaited, replies, failed }, *kind));
    }
    Ok(links)
}

pub fn save_timers(timers: &Timers, to: &mut Saver) -> Result {
    to.put(&timers.iter().count())?;
    timers.iter().try_for_each(|(at, Timer { ticket, origin, mail })| {
        to.put(&(at, ticket, origin, mail.is_some()))?;
        mail.iter().try_for_each(|mail| to.any(mail.as_any(), mail.type_name()))
    })
}

pub fn load_timers(from: &mut Loader) -> Result<Timers> {
    let mut timers = Timers::default();
    for _ in 0..from.get::<usize>()? {
        let (at, ticket, origin, has_mail): (_, _, _, bool) = from.get()?;
        timers.set(at, Timer { ticket, origin, mail: has_mail.then(|| from.any()).transpose()? });
    }
    Ok(timers)
}
