//! Who is on which of some numbered sites: the cells of a grid, or the nodes of a network.
//!
//! With one to a site, the marks lie side by side, so a neighbour count reads little memory. With
//! many, each site heads a ring of its occupants, so a move is a few stores and no branch.

use crate::SpaceError;
use either::{Left, Right};
use rolecall_kernel::{AgentId, AgentMap, Claims, Rng};
use serde::{Deserialize, Serialize};

/// `P` is a site's place, kept with each agent so that finding it needs no arithmetic.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Sites<P, T> {
    size: usize,
    seats: AgentMap<Seat<P>>,
    /// By site with one to a site, and otherwise by seat number.
    agents: Vec<AgentId>,
    marks: Vec<Option<T>>,
    /// With many to a site: the heads of the rings, and after them one link for each seat.
    links: Vec<Link>,
    spare_seats: Vec<u32>,
    vacancies: Option<Vacancies>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Seat<P> {
    place: P,
    site: u32,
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
    #[inline]
    fn open(&mut self, site: usize) {
        self.ranks[site] = self.sites.len() as u32;
        self.sites.push(site as u32);
    }

    #[inline]
    fn close(&mut self, site: usize) {
        let rank = self.ranks[site];
        self.ranks[self.sites[self.sites.len() - 1] as usize] = rank;
        self.sites.swap_remove(rank as usize);
    }
}

impl<P: Copy, T> Sites<P, T> {
    pub fn new(size: usize, shared: bool) -> Self {
        let (own, heads) = if shared { (0, size as u32) } else { (size, 0) };
        Self {
            size,
            seats: AgentMap::default(),
            agents: vec![AgentId::WORLD; own],
            marks: (0..own).map(|_| None).collect(),
            links: (0..heads).map(|site| Link { previous: site, next: site }).collect(),
            spare_seats: Vec::new(),
            vacancies: None,
        }
    }

    #[inline]
    pub fn is_shared(&self) -> bool {
        !self.links.is_empty()
    }

    #[inline]
    pub fn is_vacant(&self, site: usize) -> bool {
        match self.links.get(site) {
            Some(head) => head.next as usize == site,
            None => self.marks[site].is_none(),
        }
    }

    /// By site, with one to a site.
    #[inline]
    pub fn dense(&self) -> Option<(&[AgentId], &[Option<T>])> {
        (!self.is_shared()).then_some((&self.agents, &self.marks))
    }

    #[inline]
    pub fn place(&self, agent: AgentId) -> Option<P> {
        self.seats.get(agent).map(|seat| seat.place)
    }

    #[inline]
    pub fn find(&self, agent: AgentId) -> Option<(P, &T)> {
        let seat = self.seats.get(agent)?;
        Some((seat.place, self.marks[seat.number as usize].as_ref()?))
    }

    #[inline]
    pub fn mark_mut(&mut self, agent: AgentId) -> Option<&mut T> {
        self.marks[self.seats.get(agent)?.number as usize].as_mut()
    }

    pub fn all(&self) -> impl Iterator<Item = (AgentId, P, &T)> {
        self.seats.iter().filter_map(|(agent, seat)| {
            Some((agent, seat.place, self.marks[seat.number as usize].as_ref()?))
        })
    }

    /// A site's occupants, in order of arrival.
    #[inline]
    pub fn on(&self, site: usize) -> impl Iterator<Item = (AgentId, &T)> + Clone {
        let occupant =
            move |number: usize| Some((self.agents[number], self.marks[number].as_ref()?));
        let Some(mut link) = self.links.get(site) else { return Left(occupant(site).into_iter()) };
        Right(std::iter::from_fn(move || {
            let number = (link.next as usize).checked_sub(self.size)?;
            link = &self.links[link.next as usize];
            occupant(number)
        }))
    }

    #[inline]
    fn is_barred(&self, agent: AgentId, site: usize) -> bool {
        !self.is_shared() && self.marks[site].is_some() && self.agents[site] != agent
    }

    #[inline]
    pub fn claim(&self, agent: AgentId, site: Option<usize>, claims: &mut Claims) {
        match site {
            Some(site) if self.is_barred(agent, site) => claims.deny(),
            Some(site) if !self.is_shared() => claims.claim("place", site as u64),
            _ => {}
        }
    }

    #[inline]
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
        self.take(agent);
        let number = match self.spare_seats.pop() {
            Some(number) => number as usize,
            None if self.is_shared() => {
                self.agents.push(agent);
                self.marks.push(None);
                self.links.push(Link { previous: 0, next: 0 });
                self.agents.len() - 1
            }
            None => site,
        };
        self.arrive(site, number);
        (self.agents[number], self.marks[number]) = (agent, Some(mark));
        self.seats.insert(agent, Seat { place, site: site as u32, number: number as u32 });
        if self.vacancies.is_none() && 2 * self.seats.len() > self.size {
            self.list_vacancies();
        }
        Ok(())
    }

    #[cold]
    fn list_vacancies(&mut self) {
        let mut vacancies = Vacancies { sites: Vec::new(), ranks: vec![0; self.size] };
        (0..self.size).filter(|site| self.is_vacant(*site)).for_each(|site| vacancies.open(site));
        self.vacancies = Some(vacancies);
    }

    #[inline]
    pub fn shift(&mut self, agent: AgentId, place: P, site: usize) -> Result<(), SpaceError> {
        if self.is_barred(agent, site) {
            return Err(SpaceError::Taken);
        }
        let shared = self.is_shared();
        let seat = self.seats.get_mut(agent).ok_or(SpaceError::Absent)?;
        let (from, old) = (seat.site as usize, seat.number as usize);
        let new = if shared { old } else { site };
        *seat = Seat { place, site: site as u32, number: new as u32 };
        if from != site {
            self.depart(from, old);
            self.arrive(site, new);
            if !shared {
                self.marks.swap(old, new);
                self.agents.swap(old, new);
            }
        }
        Ok(())
    }

    #[inline]
    pub fn take(&mut self, agent: AgentId) -> Option<T> {
        let Seat { site, number, .. } = self.seats.remove(agent)?;
        self.depart(site as usize, number as usize);
        if self.is_shared() {
            self.spare_seats.push(number);
        }
        if 4 * self.seats.len() < self.size {
            self.vacancies = None;
        }
        self.agents[number as usize] = AgentId::WORLD;
        self.marks[number as usize].take()
    }

    #[inline]
    fn arrive(&mut self, site: usize, number: usize) {
        let mut was_vacant = true;
        if let Some(&Link { previous, .. }) = self.links.get(site) {
            let link = self.size + number;
            self.links[link] = Link { previous, next: site as u32 };
            self.links[previous as usize].next = link as u32;
            self.links[site].previous = link as u32;
            was_vacant = previous as usize == site;
        }
        if let Some(vacancies) = &mut self.vacancies
            && was_vacant
        {
            vacancies.close(site);
        }
    }

    #[inline]
    fn depart(&mut self, site: usize, number: usize) {
        let mut is_vacant = true;
        if let Some(&Link { previous, next }) = self.links.get(self.size + number) {
            self.links[previous as usize].next = next;
            self.links[next as usize].previous = previous;
            is_vacant = previous == next;
        }
        if let Some(vacancies) = &mut self.vacancies
            && is_vacant
        {
            vacancies.open(site);
        }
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
