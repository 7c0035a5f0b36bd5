//! Reading goals and their plans.

use super::{Goal, OPEN, Path, Plan, Spec, TOP, params::Values, read::names};
use rolecall_input::{Fields, Given, Node, Result};
use std::collections::BTreeSet;

const PLAN_KEYS: [&str; 4] = ["group", "parallel", "sequence", "choice"];
/// The most composites of all plans together.
const MAX_COMPOSITES: usize = 20_000;

impl Spec {
    pub(super) fn goal_named(&self, name: &Given) -> Result<usize> {
        name.one_of("goal", &names(&self.goals, |goal| &goal.name))
    }

    pub(super) fn read_goals(&mut self, goals: &[(Given, Node)], values: &Values) -> Result<()> {
        let known = names(goals, |(name, _)| &name.text);
        for (name, node) in goals {
            let keys = ["needs", "level", "priority", "duration", "deadline", "plans"];
            let fields = node.fields(&[&keys[..], &PLAN_KEYS].concat())?;
            let mut plans = self.read_plans(&fields, &known, values)?;
            for plan in fields.list("plans") {
                plans.extend(self.read_plans(&plan.fields(&PLAN_KEYS)?, &known, values)?);
            }
            if plans.is_empty() {
                return Err(node
                    .at
                    .error(format!("a goal needs `plans`, or one of {}", PLAN_KEYS.join(", "))));
            }
            self.goals.push(Goal {
                name: name.text.clone(),
                level: fields.value("level")?.map_or(Ok(0), |level| self.level_named(level))?,
                needs: self.amounts(&fields, "needs", values)?,
                priority: fields
                    .value("priority")?
                    .map_or(Ok(0), |it| it.number(-1_000_000..=1_000_000))?,
                duration: values.time_at(&fields, "duration")?.unwrap_or_default(),
                deadline: values.time_at(&fields, "deadline")?,
                plans,
            });
        }
        let mut sizes = vec![0; goals.len()];
        (0..goals.len()).try_for_each(|goal| self.settle(&mut vec![goal], &mut sizes, goals))
    }

    fn read_plans(&self, fields: &Fields, goals: &[&str], values: &Values) -> Result<Vec<Plan>> {
        let list =
            |key| fields.get(key).map_or(Ok(Vec::new()), |node| subgoals(node, goals, values));
        let groups = names(&self.groups[1..], |group| &group.name);
        let group = fields
            .value("group")?
            .map(|name| name.one_of("group", &groups).map(|at| at + 1))
            .transpose()?;
        let (parallel, sequence, choice) = (list("parallel")?, list("sequence")?, list("choice")?);
        let side_by_side =
            |subgoals| Plan { group: group.unwrap_or(OPEN), is_sequence: false, subgoals };
        if !sequence.is_empty() {
            return match (group, parallel.len() + choice.len()) {
                (None, 0) => Ok(vec![Plan { group: OPEN, is_sequence: true, subgoals: sequence }]),
                _ => Err(fields.need("sequence")?.at.error(
                    "a sequence stands alone; give its steps their own groups and subgoals",
                )),
            };
        }
        if let Some((_, twice)) = choice.iter().find(|option| parallel.contains(option)) {
            return Err(fields
                .need("choice")?
                .at
                .error(format!("`{twice}` is also among the parallel subgoals")));
        } else if choice.len() * (parallel.len() + 1) > MAX_COMPOSITES {
            return Err(fields.need("choice")?.at.error(too_many()));
        }
        Ok(match choice.is_empty() {
            true if group.is_none() && parallel.is_empty() => Vec::new(),
            true => vec![side_by_side(parallel)],
            false => choice
                .into_iter()
                .map(|option| side_by_side([&parallel[..], &[option]].concat()))
                .collect(),
        })
    }

    /// Gives the last goal of `chain` its level, after its subgoals, and counts its composites.
    fn settle(
        &mut self,
        chain: &mut Vec<usize>,
        sizes: &mut [usize],
        given: &[(Given, Node)],
    ) -> Result<()> {
        let (goal, earlier) = (chain[chain.len() - 1], &chain[..chain.len() - 1]);
        let at = &given[goal].1.at;
        if let Some(first) = earlier.iter().position(|other| *other == goal) {
            let cycle = names(&self.goals, |goal| &goal.name);
            let cycle: Vec<_> = chain[first..].iter().map(|goal| cycle[*goal]).collect();
            return Err(at.error(format!("a cycle of inclusions: {}", cycle.join(" includes "))));
        } else if sizes[goal] > 0 {
            return Ok(());
        }
        let (plans, mut size) = (self.goals[goal].plans.clone(), 1);
        for (subgoal, _) in plans.iter().flat_map(|plan| &plan.subgoals) {
            chain.push(*subgoal);
            self.settle(chain, sizes, given)?;
            chain.pop();
            size += sizes[*subgoal];
            if size > MAX_COMPOSITES {
                return Err(at.error(too_many()));
            }
        }
        let subgoals =
            plans.iter().flat_map(|plan| &plan.subgoals).map(|(goal, _)| &self.goals[*goal]);
        let highest = subgoals.max_by_key(|goal| goal.level);
        let least = highest.map_or(1, |goal| goal.level + 1);
        let declared = plans
            .iter()
            .map(|plan| self.groups[plan.group].level)
            .fold(self.goals[goal].level, usize::max);
        let level = if declared == 0 { least } else { declared };
        if let Some(subgoal) = highest.filter(|_| level < least || level >= self.levels.len()) {
            let (name, level) = (&subgoal.name, &self.levels[subgoal.level].0);
            return Err(at.error(format!(
                "it must be at a level above its subgoal `{name}`, which is at `{level}`"
            )));
        }
        (self.goals[goal].level, sizes[goal]) = (level, size);
        Ok(())
    }

    /// The path of every composite that could ever be formed, the top's too.
    pub(super) fn all_places(&self, file: &Fields) -> Result<Vec<Path>> {
        let later = file.list("disturbances").iter().filter_map(|node| node.get("goal"));
        let mut open = vec![(self.goal, Path::from(TOP))];
        for goal in later {
            open.push((self.goal_named(goal.value()?)?, TOP.into()));
        }
        let (mut seen, mut places, mut next) = (BTreeSet::new(), Vec::new(), 0);
        while let Some((goal, path)) = open.get(next).cloned() {
            next += 1;
            let is_new = seen.insert((goal, path.clone()));
            open.extend(
                self.goals[goal]
                    .plans
                    .iter()
                    .filter(|_| is_new)
                    .flat_map(|plan| plan.children(&path)),
            );
            places.extend((is_new && (next == 1 || &*path != TOP)).then_some(path));
        }
        Ok(places)
    }
}

fn too_many() -> String {
    format!("its plans have more than the limit of {MAX_COMPOSITES} composites")
}

/// Reads a list of goals, or a table of how many of each. A goal that is there twice is numbered.
fn subgoals(node: &Node, goals: &[&str], values: &Values) -> Result<Vec<(usize, String)>> {
    let mut all = Vec::new();
    let counted = match node.is_table() {
        true => node
            .entries()?
            .iter()
            .map(|(name, count)| Ok((name.clone(), values.count(count.value()?, MAX_COMPOSITES)?)))
            .collect(),
        false => {
            node.values().map(|names| names.into_iter().map(|name| (name, 1)).collect::<Vec<_>>())
        }
    };
    for (name, count) in counted? {
        all.extend(std::iter::repeat_n(name.one_of("goal", goals)?, count));
        if all.len() > MAX_COMPOSITES {
            return Err(node.at.error(too_many()));
        }
    }
    let (mut totals, mut seen) = (vec![0; goals.len()], vec![0; goals.len()]);
    all.iter().for_each(|goal| totals[*goal] += 1);
    let part = |goal: usize| {
        seen[goal] += 1;
        (
            goal,
            if totals[goal] > 1 {
                format!("{}#{}", goals[goal], seen[goal])
            } else {
                goals[goal].into()
            },
        )
    };
    Ok(all.into_iter().map(part).collect())
}
