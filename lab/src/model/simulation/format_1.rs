//! The migration from checkpoints of format 1. They hold guests' programs and states, their systems
//! have no monitor and messages of text alone, and their digest is of another kind.

use super::Simulation;
use rolecall_engine::{Custom, Loader};
use rolecall_hosts::Program;
use rolecall_kernel::Result;
use rolecall_sos::System;

impl Simulation {
    pub fn restore_format_1(&mut self, state: &[u8], former_types: &[Custom]) -> Result {
        let (customs, guests) = (
            [former_types, &[self.typed.guest_loader(), System::format_1()]].concat(),
            self.typed.guest_types(),
        );
        let mut from = Loader::new(self.stage().kernel(), &customs, state);
        guests.clear();
        for (file, bytes) in from.get::<Vec<(String, Vec<u8>)>>()? {
            let program = Program::new(&file, bytes);
            match self.model.declarations.programs.iter().any(|(own, ..)| *own == program) {
                true => guests.declare(&program)?,
                false => guests.inject_and(&program, || Ok(()))?,
            }
        }
        (self.launched, self.stream) = from.get()?;
        self.install(self.stage().read_format_1(&mut from)?, from)
    }
}
