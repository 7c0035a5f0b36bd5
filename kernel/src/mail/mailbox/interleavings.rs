//! The mailbox's wake-ups and the changes of custody, with their threads interleaved by loom.
//!
//! In the crate's own tests a mailbox has loom's lock and atomics, so it works only within a model.
//! A lost wake-up shows as a deadlock.

pub use loom::sync::atomic::{AtomicBool, AtomicUsize};

use super::*;
use crate::{
    Envelope, Ticket,
    id::Issuer,
    mail::{Letter, Origin},
    payload::Payload,
};
use loom::{future::block_on, thread};
use std::{future::poll_fn, sync::mpsc};

pub struct Mutex<T>(loom::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }

    pub fn lock(&self) -> loom::sync::MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }
}

const OWNER: AgentId = Issuer::KERNEL.agent(0);
/// Stands for the agent itself, on its way to a stage.
const ARRIVAL: u64 = 0;

fn letter(number: u64) -> Item {
    let origin = Origin::new(AgentId::HOST, None);
    let envelope = Envelope::new(Issuer::KERNEL.mail(number), &origin, OWNER, [None; 2]);
    Item::Letter(Letter { envelope, payload: Payload::new(number), answers: None })
}

fn numbers(items: impl IntoIterator<Item = Item>) -> Vec<u64> {
    let number = |item| if let Item::Letter(it) = item { it.payload.open() } else { None };
    items.into_iter().filter_map(number).collect()
}

fn mailboxes(capacity: usize) -> [Arc<Mailbox>; 2] {
    [Mailbox::new(Owner::Steppable(0), capacity), Mailbox::new(Owner::Stage(0), 9)]
}

fn spawn<T: 'static>(
    mailbox: &Arc<Mailbox>,
    work: impl FnOnce(Arc<Mailbox>) -> T + 'static,
) -> thread::JoinHandle<T> {
    let mailbox = mailbox.clone();
    thread::spawn(move || work(mailbox))
}

/// Waits for room, as an async sender does. False if the letter came back.
fn send(mailbox: &Mailbox, number: u64) -> bool {
    block_on(poll_fn(|cx| match mailbox.push(letter(number), Some(cx.waker())) {
        Err((_, Undelivered::MailboxFull)) => Poll::Pending,
        pushed => Poll::Ready(pushed.is_ok()),
    }))
}

/// Reads as a free agent's task does, until it has `count` letters or is summoned.
fn read(mailbox: &Mailbox, count: usize) -> (Vec<u64>, Next) {
    let (mut hand, mut read, mut next) = (VecDeque::new(), Vec::new(), Next::Read);
    while read.len() < count {
        if hand.is_empty() || mailbox.is_urgent() {
            next = block_on(poll_fn(|cx| mailbox.poll(&mut hand, cx.waker())));
        }
        let Next::Read = next else { break };
        read.extend(numbers(hand.pop_front()));
        mailbox.note_read();
    }
    mailbox.put_back(&mut hand);
    (read, next)
}

/// Says when a task is started for it.
struct Sleeper(mpsc::Sender<()>);

impl Parked for Sleeper {
    fn call(&self) {
        self.0.send(()).unwrap();
    }

    fn resume(self: Box<Self>, _: VecDeque<Item>) {
        unreachable!("the tests take it from the heir");
    }
}

#[test]
fn an_agent_that_parks_while_mail_comes_is_run_by_exactly_one_task() {
    model(|| {
        let ([mailbox, _], (sleeper, calls)) = (mailboxes(9), mpsc::channel());
        let plain = spawn(&mailbox, |it| send(&it, 1));
        let inheriting = spawn(&mailbox, |it| {
            let mut next_agent = NextAgent::new(it.owner);
            assert!(it.offer_all(1, &mut next_agent, |queue| queue.push_back(letter(2))));
            (next_agent.agent.take(), take(&mut next_agent.hand))
        });
        let staying = mailbox.park(Box::new(Sleeper(sleeper)));
        let (_, (inherited, hand)) = (plain.join().unwrap(), inheriting.join().unwrap());
        let called = calls.try_iter().filter(|()| mailbox.unpark().is_some()).count();
        assert_eq!(usize::from(staying.is_some()) + usize::from(inherited.is_some()) + called, 1);
        assert_eq!(mailbox.waiting(), 2);
        assert_eq!(numbers(hand.into_iter().chain(mailbox.take_all())).iter().sum::<u64>(), 3);
    });
}

#[test]
fn a_sender_that_waits_for_room_and_a_reader_that_waits_for_mail_wake_each_other() {
    for capacity in [1, 2] {
        model(move || {
            let [mailbox, _] = mailboxes(capacity);
            let sender = spawn(&mailbox, |it| (1..=3).all(|number| send(&it, number)));
            assert_eq!(read(&mailbox, 3).0, [1, 2, 3]);
            assert!(sender.join().unwrap() && mailbox.waiting() == 0);
        });
    }
}

#[test]
fn a_kill_reaches_the_reader_and_each_letter_is_read_or_left_or_returned() {
    model(|| {
        let [mailbox, _] = mailboxes(1);
        let sender =
            spawn(&mailbox, |it| Vec::from_iter((1..=2).filter(|number| send(&it, *number))));
        let kill = Signal::End(Exit::Killed, Ticket::of(AgentId::NOBODY)).for_agent(OWNER);
        let killer = spawn(&mailbox, |it| it.push(kill, None).is_ok());
        let (read, Next::End) = read(&mailbox, 9) else { panic!("it was not told to end") };
        let left = numbers(mailbox.close());
        assert_eq!([read, left].concat(), sender.join().unwrap());
        assert!(killer.join().unwrap() && mailbox.waiting() == 0);
    });
}

#[test]
fn mail_keeps_its_order_while_a_stage_takes_the_agent() {
    model(|| {
        let [mailbox, inbox] = mailboxes(1);
        assert!(send(&mailbox, 1));
        let sender = spawn(&mailbox, |it| send(&it, 2));
        let theirs = inbox.clone();
        let stage = spawn(&mailbox, move |it| {
            assert!(matches!(it.claim(&theirs, true), Claim::Made));
            block_on(poll_fn(|cx| theirs.poll_filled(cx.waker())));
        });
        let (read, Next::Hold) = read(&mailbox, 9) else { panic!("it was not told to go") };
        mailbox.hand_over(|| letter(ARRIVAL));
        assert!(sender.join().unwrap() && stage.join().is_ok());
        let held = numbers(inbox.take_all());
        assert_eq!((held[0], [&read, &held[1..]].concat()), (ARRIVAL, vec![1, 2]));
    });
}

#[test]
fn mail_keeps_its_order_while_a_stage_lets_the_agent_go() {
    model(|| {
        let [mailbox, inbox] = mailboxes(9);
        mailbox.claim(&inbox, true);
        mailbox.hand_over(|| letter(ARRIVAL));
        assert_eq!(numbers(inbox.take_all()), [ARRIVAL]);
        let sender = spawn(&mailbox, |it| (1..=3).all(|number| send(&it, number)));
        mailbox.take_back();
        inbox.extract(|_| true).into_iter().rev().for_each(|item| mailbox.push_front(item));
        assert_eq!(read(&mailbox, 3).0, [1, 2, 3]);
        assert!(sender.join().unwrap() && inbox.waiting() + mailbox.waiting() == 0);
    });
}

#[test]
fn an_agent_stays_free_or_arrives_with_its_mail_when_its_stage_closes() {
    model(|| {
        let [mailbox, inbox] = mailboxes(9);
        mailbox.claim(&inbox, true);
        let (sender, stage) = (spawn(&mailbox, |it| send(&it, 1)), spawn(&inbox, |it| it.close()));
        let mut has_left = false;
        mailbox.hand_over(|| {
            has_left = true;
            letter(ARRIVAL)
        });
        let (is_sent, held) = (sender.join().unwrap(), numbers(stage.join().unwrap()));
        let sent = Vec::from_iter(is_sent.then_some(1));
        let expected =
            if has_left { ([&[ARRIVAL], &sent[..]].concat(), vec![]) } else { (vec![], vec![1]) };
        assert_eq!((held, numbers(mailbox.take_all())), expected);
    });
}

/// Tries the orders with up to two pre-emptions, or as many as `LOOM_MAX_PREEMPTIONS` says.
fn model(test: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(2);
    builder.check(test);
}
