//! Turning untyped mail into typed mail, and back, on delivery.

use super::office::Office;
use crate::{
    AgentId, Data, Exit, Kernel, Ticket, Undelivered,
    mail::{Letter, Signal},
    payload::{MailKind, Payload},
};

impl Letter {
    /// Makes the content readable for an agent that wants `mail`, if either of the two is data.
    #[inline]
    pub fn translate(
        &mut self,
        mail: &MailKind,
        office: &mut (impl Office + ?Sized),
    ) -> Result<(), Undelivered> {
        match (self.payload.as_any().is::<Data>(), mail.is_data()) {
            (false, true) => self.untype(office.kernel()),
            (true, false) => self.retype(mail, office),
            _ => Ok(()),
        }
    }

    fn untype(&mut self, kernel: &Kernel) -> Result<(), Undelivered> {
        let data = kernel.to_data(self.payload.as_any());
        let (kind, value) =
            data.ok_or_else(|| Undelivered::NotData(self.payload.type_name().into()))?;
        self.payload = Payload::new(Data::new(value).sent_as(kind));
        Ok(())
    }

    fn retype(
        &mut self,
        mail: &MailKind,
        office: &mut (impl Office + ?Sized),
    ) -> Result<(), Undelivered> {
        let (kernel, data) = (office.kernel(), self.payload.as_any().downcast_ref::<Data>());
        let data = data.expect("the caller has looked");
        let role = self.envelope.to_role.filter(|_| self.answers.is_none());
        let of_role = role.and_then(|role| Some(*kernel.core.role_mail.get(&(role, mail.id))?));
        let mut why = None;
        for wanted in of_role.into_iter().chain([mail.id]).filter_map(|id| kernel.data_type(id)) {
            match (wanted.from_value)(data.value()) {
                Ok(payload) => {
                    self.payload = payload;
                    return Ok(());
                }
                Err(error) => {
                    _ = why.get_or_insert(Undelivered::Malformed(
                        wanted.name.into(),
                        format!("{:.300}", error.to_string()).into(),
                    ))
                }
            }
        }
        let why = why.unwrap_or(Undelivered::NotData((mail.name)().into()));
        if let Some(place) = &data.written_at {
            let end =
                Signal::End(Exit::Failed(format!("{place}: {why}")), Ticket::of(AgentId::NOBODY));
            office.post(end.for_agent(self.envelope.from));
        }
        Err(why)
    }
}
