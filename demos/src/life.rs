//! Conway's Game of Life, with an agent on every cell.

mod pattern;
mod rle;

use pattern::Pattern;
use rolecall::prelude::*;
use serde::{Deserialize, Serialize};

const CELL: Role = Role::new("board/cell");

/// Each cell shows whether it is alive.
type Board = Grid<bool>;

#[derive(Serialize, Deserialize)]
struct Automaton;

impl Agent<Board> for Automaton {
    type Mail = ();

    fn step(&mut self, cx: &mut Context<(), Board>) -> Result {
        let board = cx.world();
        let alive = board.mark(cx.id()) == Some(&true);
        let lives = matches!((alive, board.count(cx.id(), 1, |alive| *alive)), (true, 2) | (_, 3));
        if lives != alive {
            cx.influence(Act::Show(lives));
        }
        Ok(())
    }
}

pub struct Life {
    width: u32,
    height: u32,
    wrap: bool,
    pattern: Option<Pattern>,
}

impl Model for Life {
    type World = Board;
    const NAME: &str = "life";
    const ABOUT: &str = "Conway's Game of Life, from a pattern file or a random soup";

    fn new(p: &mut Params) -> Result<Self> {
        let file = p.file(
            "pattern",
            "An RLE or .cells file, whose grid sets the other defaults; without one, a random soup",
        );
        let pattern = file.as_ref().map(Pattern::read).transpose()?;
        let usual = pattern::Board { width: 64, height: 64, wrap: true };
        let board = pattern.as_ref().and_then(|it| it.board).unwrap_or(usual);
        let width = p.number("width", board.width, 1..=1_000_000, "cells", "The board's width");
        let height = p.number("height", board.height, 1..=1_000_000, "cells", "The board's height");
        let most = crate::MOST as u32 / width;
        p.require(
            "height",
            height <= most,
            format!("at most {most}, for a limit of {} cells", crate::MOST),
        );
        let wrap = p.flag("wrap", board.wrap, "Whether opposite edges meet");
        let pattern =
            pattern.map(|it| it.place(pattern::Board { width, height, wrap })).transpose()?;
        Ok(Self { width, height, wrap, pattern })
    }

    fn declare(&self, plan: &mut Plan<Board>) {
        plan.register::<Board>("board");
        plan.agent_type::<Automaton>("cell");
        plan.schedule(Activator::new(CELL, Policy::buffered()));
        let alive = |board: &Board| board.all().filter(|cell| *cell.mark).count() as f64;
        plan.metric("alive", "Living cells", Probe::world(alive));
    }

    fn world(&self, _: &mut Rng) -> Result<Board> {
        let lattice = if self.wrap { Lattice::wrapped } else { Lattice::bounded };
        Ok(Grid::new(lattice(self.width, self.height)?))
    }

    fn populate(&self, scheduler: &mut Scheduler<Board>, rng: &mut Rng) -> Result {
        for cell in scheduler.view().world().lattice().cells() {
            let alive =
                self.pattern.as_ref().map_or_else(|| rng.chance(0.5), |it| it.is_alive(cell));
            scheduler
                .launch_at(CELL, Automaton, |board, it| Ok(board.put(it.id(), cell, alive)?))?;
        }
        Ok(())
    }
}
