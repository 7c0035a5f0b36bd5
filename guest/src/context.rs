//! What a guest can perceive and do.

use crate::boundary;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

/// An agent's way to its run. Roles are written `group/role`, and times are in the model's unit.
pub struct Context(pub(crate) Vec<u8>);

pub(crate) const NOTHING: &[(); 0] = &[];

impl Context {
    /// Returns the length of the answer.
    #[track_caller]
    pub(crate) fn request(&mut self, verb: &str, arguments: &impl Serialize) -> u32 {
        boundary::request(std::panic::Location::caller(), verb, arguments, &mut self.0)
    }

    #[track_caller]
    fn call<T: DeserializeOwned>(&mut self, verb: &str, arguments: &impl Serialize) -> T {
        boundary::receive(self.request(verb, arguments), &mut self.0);
        let mut from = rmp_serde::Deserializer::from_read_ref(&self.0).with_human_readable();
        match T::deserialize(&mut from) {
            Ok(answer) => answer,
            Err(error) => panic!("the host's answer does not fit: {error}"),
        }
    }

    /// Its identity.
    #[track_caller]
    pub fn id(&mut self) -> u64 {
        self.call("id", NOTHING)
    }

    /// The agent that launched it.
    #[track_caller]
    pub fn parent(&mut self) -> Option<u64> {
        self.call("parent", NOTHING)
    }

    /// The time.
    #[track_caller]
    pub fn now(&mut self) -> f64 {
        self.call("now", NOTHING)
    }

    /// In `finish`, whether it has lived to the end of the run.
    #[track_caller]
    pub fn is_run_over(&mut self) -> bool {
        self.call("is_run_over", NOTHING)
    }

    /// The role in which it acts.
    #[track_caller]
    pub fn acting_role(&mut self) -> Option<String> {
        self.call("acting_role", NOTHING)
    }

    /// The `from`, `from_role`, `to_role`, `conversation` and `type` of the mail in hand.
    #[track_caller]
    pub fn envelope(&mut self) -> Value {
        self.call("envelope", NOTHING)
    }

    /// The model's parameters.
    #[track_caller]
    pub fn params(&mut self) -> Value {
        self.call("params", NOTHING)
    }

    /// A number from 0 up to 1, from its own stream.
    #[track_caller]
    pub fn random(&mut self) -> f64 {
        self.call("random", NOTHING)
    }

    /// Writes a line to the run's log.
    #[track_caller]
    pub fn log(&mut self, text: &str) {
        self.request("log", &[text]);
    }

    /// Asks the world, as in `cx.query("count", 2)`.
    #[track_caller]
    pub fn query<T: DeserializeOwned>(&mut self, name: &str, argument: impl Serialize) -> T {
        self.call("query", &(name, argument))
    }

    /// Tries something in the world.
    #[track_caller]
    pub fn influence(&mut self, influence: impl Serialize) {
        self.request("influence", &[influence]);
    }

    /// Writes to a role's name, an identity, or an object with both `agent` and `role`.
    #[track_caller]
    pub fn send(&mut self, to: impl Serialize, mail: impl Serialize) {
        self.request("send", &(to, mail));
    }

    /// Writes to every player of a role.
    #[track_caller]
    pub fn broadcast(&mut self, role: &str, mail: impl Serialize) {
        self.request("broadcast", &(role, mail));
    }

    /// Answers the mail in hand.
    #[track_caller]
    pub fn reply(&mut self, mail: impl Serialize) {
        self.request("reply", &[mail]);
    }

    /// Returns a ticket. The answer has that `ticket`, and a `reply` or an `error`.
    #[track_caller]
    pub fn ask(&mut self, to: impl Serialize, question: impl Serialize, timeout: f64) -> String {
        self.call("ask", &(to, question, timeout))
    }

    /// Returns a ticket. The answer has that `ticket`, the `replies` and the `missing`.
    #[track_caller]
    pub fn ask_all(&mut self, role: &str, question: impl Serialize, timeout: f64) -> String {
        self.call("ask_all", &(role, question, timeout))
    }

    /// Sets a timer, and returns its ticket.
    #[track_caller]
    pub fn after(&mut self, delay: f64, mail: impl Serialize) -> String {
        self.call("after", &(delay, mail))
    }

    /// Cancels a timer or a question.
    #[track_caller]
    pub fn cancel(&mut self, ticket: &str) {
        self.request("cancel", &[ticket]);
    }

    /// Asks for its next turn after a delay, and for none before.
    #[track_caller]
    pub fn wake_in(&mut self, delay: f64) {
        self.request("wake_in", &[delay]);
    }

    /// Asks for no more turns.
    #[track_caller]
    pub fn sleep(&mut self) {
        self.request("sleep", NOTHING);
    }

    /// Joins a role.
    #[track_caller]
    pub fn join(&mut self, role: &str) {
        self.request("join", &[role]);
    }

    /// Leaves a role.
    #[track_caller]
    pub fn leave(&mut self, role: &str) {
        self.request("leave", &[role]);
    }

    /// Launches an agent of a type, or else of its own.
    #[track_caller]
    pub fn launch(&mut self, role: &str, state: impl Serialize, type_name: Option<&str>) {
        self.request("launch", &(role, state, type_name));
    }

    /// Kills an agent.
    #[track_caller]
    pub fn kill(&mut self, agent: u64) {
        self.request("kill", &[agent]);
    }

    /// Ends this agent.
    #[track_caller]
    pub fn stop(&mut self) {
        self.request("stop", NOTHING);
    }
}
