//! A walk-in clinic. Patients come at a rate that follows the hour, see a nurse for triage, and wait
//! for a doctor. Urgent cases go first, and the others leave when their patience runs out.

use rolecall::prelude::*;

const PATIENT: Role = Role::new("clinic/patient");
const NURSES: Resource = Resource::new("clinic/nurses");
const DOCTORS: Resource = Resource::new("clinic/doctors");
const DAY: u32 = 24 * 60;
/// From each of these hours on, so many patients come in an hour.
const ARRIVALS: [(u32, f64); 5] = [(0, 2.0), (8, 12.0), (12, 9.0), (17, 11.0), (21, 4.0)];

/// Patients are triaged, and wait for doctors on shifts or leave
#[derive(Params)]
pub struct Clinic {
    /// The patients, as a multiple of the usual number
    #[param(1.0, 0.0..=1000.0)]
    demand: f64,
    /// Nurses for triage
    #[param(2, 0..=10_000)]
    nurses: u32,
    /// Doctors from 8:00 to 22:00
    #[param(4, 0..=10_000)]
    day_doctors: u32,
    /// Doctors from 22:00 to 8:00
    #[param(1, 0..=10_000)]
    night_doctors: u32,
    /// The share of urgent cases
    #[param(0.15, 0.0..=1.0, live)]
    urgent: f64,
    /// How long triage takes
    #[param("triangular(2, 4, 9)", unit = "min", live)]
    triage: Distribution,
    /// How long a doctor takes
    #[param("lognormal(mean=20, sd=10)", unit = "min", live)]
    treatment: Distribution,
    /// How long others wait for a doctor
    #[param("gamma(mean=60, sd=25)", unit = "min", live)]
    patience: Distribution,
}

async fn patient(cx: AsyncContext) -> Result {
    let (arrived, mut rng) = (cx.now(), cx.rng());
    let (is_urgent, [triage, treatment, patience]) = cx.params(|it: &Clinic| {
        let is_urgent = rng.chance(it.urgent);
        (is_urgent, [&it.triage, &it.treatment, &it.patience].map(|it| it.draw(&mut cx.rng())))
    });
    NURSES.serve(triage).wait(&cx).await?;
    let claim = DOCTORS.acquire();
    let claim = if is_urgent { claim.priority(1) } else { claim.patience(patience) };
    if let Some(_doctor) = claim.wait(&cx).await? {
        cx.sleep(treatment).await;
        cx.observe("stay", (cx.now() - arrived).as_f64());
    }
    Ok(())
}

impl Model for Clinic {
    type World = ();

    fn declare(&self, plan: &mut Plan<()>) {
        let daily = |steps: &[(u32, f64)]| {
            let timetable = Timetable::new(steps.iter().map(|(hour, value)| (60 * hour, *value)));
            timetable.and_then(|it| it.every(DAY)).expect("the hours are of one day")
        };
        let shifts = daily(&[(8, self.day_doctors.into()), (22, self.night_doctors.into())]);
        plan.in_minutes();
        plan.arrivals("patient", PATIENT, daily(&ARRIVALS).scaled(self.demand / 60.0), patient);
        plan.resource(DOCTORS, Servers::new(shifts));
        plan.resource(NURSES, Servers::new(self.nurses));
        plan.observed("stay", "The time from arrival to the end of treatment");
        plan.unit_of(&["stay_mean", "stay_p50", "stay_p90", "stay_max"], "min");
        plan.main_metrics(&["doctors_wait", "doctors_waiting", "doctors_utilisation"]);
        plan.until(7 * DAY);
        plan.every(60);
    }

    fn world(&self, _: &mut Rng) -> Result<()> {
        Ok(())
    }
}
