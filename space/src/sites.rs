//! Who is on which of some numbered sites: the cells of a grid, or the nodes of a network.
//!
//! With one to a site, the marks lie side by side, so a neighbour count reads little memory. With
//! many, each site heads a ring of its occupants, so a move is a few stores and no branch.

use crate::SpaceError;

use rolecall_engine::Claims;
use rolecall_kernel::{AgentId, AgentMap, Rng};
use serde::{Deserialize, Serialize};

/// The marks of this many sites are read at once, so the last site has spare ones after it.
pub(crate) const WINDOW: usize = 16;

/// `P` is a site's place, kept with each agent so that finding it needs no arithmetic.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Sites<P, T> {
    size: usize,
    seats: AgentMap<Seat<P>>,
    /// By seat number, which with one to a site is the site's. An empty seat has the default mark.
    pub agents: Vec<AgentId>,
    pub marks: Vec<T>,
    /// With one to a site: 1 where somebody is, and 0 elsewhere.
    pub taken: Vec<u8>,
    /// With many to a site: the heads of the rings, and after them one link for each seat.
    links: Vec<Link>,
    spare_seats: Vec<u32>,
    vacancies: Option<Vacancies>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Seat<P> {
    place: P,
    number: u32,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Link {
    previous: u32,
    next: u32,
}

/// Kept only while the sites are crowded. Otherwise a few random tries find a vacancy, and moves
/// need not keep a list in order.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Vacancies {
    sites: Vec<u32>,
    /// Where each vacant site is in that list.
    ranks: Vec<u32>,
}

impl Vacancies {
    #[inline(never)]
    fn open(&mut self, site: usize, is_vacant: bool) {
        if is_vacant {
            self.ranks[site] = self.sites.len() as u32;
            self.sites.push(site as u32);
        }
    }

    #[inline(never)]
    fn close(&mut self, site: usize, was_vacant: bool) {
        if was_vacant {
            let rank = self.ranks[site];
            self.ranks[self.sites[self.sites.len() - 1] as usize] = rank;
            self.sites.swap_remove(rank as usize);
        }
    }
}

/// Puts a link at the end of a site's ring.
#[inline(always)]
fn link(links: &mut [Link], link: usize, site: usize, vacancies: &mut Option<Vacancies>) {
    let previous = std::mem::replace(&mut links[site].previous, link as u32);
    links[link] = Link { previous, next: site as u32 };
    links[previous as usize].next = link as u32;
    if let Some(vacancies) = vacancies {
        vacancies.close(site, previous as usize == site);
    }
}

#[inline(always)]
fn unlink(links: &mut [Link], link: usize, vacancies: &mut Option<Vacancies>) {
    let Link { previous, next } = links[link];
    links[previous as usize].next = next;
    links[next as usize].previous = previous;
    if let Some(vacancies) = vacancies {
        vacancies.open(previous as usize, previous == next);
    }
}

impl<P: Copy, T: Default> Sites<P, T> {
    pub fn new(size: usize, shared: bool) -> Self {
        let (own, heads) = if shared { (0, size as u32) } else { (size + WINDOW, 0) };
        Self {
            size,
            seats: AgentMap::default(),
            agents: vec![AgentId::WORLD; own],
            marks: (0..own).map(|_| T::default()).collect(),
            taken: vec![0; own],
            links: (0..heads).map(|site| Link { previous: site, next: site }).collect(),
            spare_seats: Vec::new(),
            vacancies: None,
        }
    }

    #[inline(always)]
    pub fn is_shared(&self) -> bool {
        self.taken.is_empty()
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.seats.len()
    }

    #[inline]
    pub fn is_vacant(&self, site: usize) -> bool {
        match self.links.get(site) {
            Some(head) => head.next as usize == site,
            None => self.taken[site] == 0,
        }
    }

    #[inline(always)]
    pub fn place(&self, agent: AgentId) -> Option<P> {
        self.seats.get(agent).map(|seat| seat.place)
    }

    #[inline(always)]
    pub fn find(&self, agent: AgentId) -> Option<(P, &T)> {
        self.seats.get(agent).map(|seat| (seat.place, &self.marks[seat.number as usize]))
    }

    #[inline]
    pub fn mark_mut(&mut self, agent: AgentId) -> Option<&mut T> {
        Some(&mut self.marks[self.seats.get(agent)?.number as usize])
    }

    pub fn all(&self) -> impl Iterator<Item = (AgentId, P, &T)> {
        self.seats
            .iter()
            .map(|(agent, seat)| (agent, seat.place, &self.marks[seat.number as usize]))
    }

    /// A site's occupants, in order of arrival.
    #[inline(always)]
    pub fn on(&self, site: Option<usize>) -> impl Iterator<Item = (AgentId, &T)> + Clone {
        let after = |link: &Link| (link.next as usize).checked_sub(self.size);
        let mut next = site.and_then(|site| match self.links.get(site) {
            Some(head) => after(head),
            None => (self.taken[site] != 0).then_some(site),
        });
        std::iter::from_fn(move || {
            let number = next?;
            next = self.links.get(self.size + number).and_then(after);
            Some((self.agents[number], &self.marks[number]))
        })
    }

    #[inline(always)]
    fn is_barred(&self, agent: AgentId, site: usize) -> bool {
        self.taken.get(site) == Some(&1) && self.agents[site] != agent
    }

    #[inline]
    pub fn claim(&self, agent: AgentId, site: Option<usize>, claims: &mut Claims) {
        match site {
            Some(site) if self.is_barred(agent, site) => claims.deny(),
            Some(site) if !self.is_shared() => claims.claim("place", site as u64),
            _ => {}
        }
    }

    #[inline(always)]
    pub fn put(
        &mut self,
        agent: AgentId,
        place: P,
        site: usize,
        mark: T,
    ) -> Result<(), SpaceError> {
        if self.is_barred(agent, site) {
            return Err(SpaceError::Taken);
        }
        if self.seats.get(agent).is_some() {
            self.evict(agent);
        }
        let mut number = site;
        if self.is_shared() {
            number = self.spare_seats.pop().map_or_else(|| self.add_seat(), |spare| spare as usize);
            link(&mut self.links, self.size + number, site, &mut self.vacancies);
        } else {
            self.set_taken(site, true);
        }
        (self.agents[number], self.marks[number]) = (agent, mark);
        self.seats.insert(agent, Seat { place, number: number as u32 });
        if 4 * self.seats.len() > 3 * self.size && self.vacancies.is_none() {
            self.list_vacancies();
        }
        Ok(())
    }

    /// With one to a site.
    pub fn add_site(&mut self) {
        self.size += 1;
        self.agents.push(AgentId::WORLD);
        self.marks.push(T::default());
        self.taken.push(0);
        if let Some(vacancies) = &mut self.vacancies {
            vacancies.ranks.push(0);
            vacancies.open(self.size - 1, true);
        }
    }

    fn add_seat(&mut self) -> usize {
        self.agents.push(AgentId::WORLD);
        self.marks.push(T::default());
        self.links.push(Link { previous: 0, next: 0 });
        self.agents.len() - 1
    }

    #[inline(always)]
    fn set_taken(&mut self, site: usize, taken: bool) {
        self.taken[site] = taken.into();
        match &mut self.vacancies {
            Some(vacancies) if taken => vacancies.close(site, true),
            Some(vacancies) => vacancies.open(site, true),
            None => {}
        }
    }

    #[cold]
    fn list_vacancies(&mut self) {
        let mut vacancies = Vacancies { sites: Vec::new(), ranks: vec![0; self.size] };
        (0..self.size).for_each(|site| vacancies.open(site, self.is_vacant(site)));
        self.vacancies = Some(vacancies);
    }

    #[inline(always)]
    pub fn shift(&mut self, agent: AgentId, place: P, site: usize) -> Result<(), SpaceError> {
        if !self.is_shared() {
            return self.shift_alone(agent, place, site);
        }
        let Some(seat) = self.seats.get_mut(agent) else { return Err(SpaceError::Absent) };
        let (links, own) = (&mut self.links[..], self.size + seat.number as usize);
        seat.place = place;
        unlink(links, own, &mut self.vacancies);
        link(links, own, site, &mut self.vacancies);
        Ok(())
    }

    #[inline(never)]
    fn shift_alone(&mut self, agent: AgentId, place: P, site: usize) -> Result<(), SpaceError> {
        if self.is_barred(agent, site) {
            return Err(SpaceError::Taken);
        }
        let Some(seat) = self.seats.get_mut(agent) else { return Err(SpaceError::Absent) };
        let from = std::mem::replace(seat, Seat { place, number: site as u32 }).number as usize;
        self.set_taken(from, false);
        self.set_taken(site, true);
        self.marks.swap(from, site);
        self.agents.swap(from, site);
        Ok(())
    }

    #[cold]
    fn evict(&mut self, agent: AgentId) {
        self.take(agent);
    }

    #[inline(always)]
    pub fn take(&mut self, agent: AgentId) -> Option<T> {
        let number = self.seats.remove(agent)?.number as usize;
        if self.is_shared() {
            unlink(&mut self.links, self.size + number, &mut self.vacancies);
            self.spare_seats.push(number as u32);
        } else {
            self.set_taken(number, false);
        }
        if self.vacancies.is_some() && 2 * self.seats.len() < self.size {
            self.vacancies = None;
        }
        Some(std::mem::take(&mut self.marks[number]))
    }

    #[inline]
    pub fn random_vacancy(&self, rng: &mut Rng) -> Option<usize> {
        match &self.vacancies {
            Some(Vacancies { sites, .. }) => {
                sites.get(rng.below(sites.len())).map(|site| *site as usize)
            }
            None => {
                std::iter::repeat_with(|| rng.below(self.size)).find(|site| self.is_vacant(*site))
            }
        }
    }
}
