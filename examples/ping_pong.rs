//! Two free agents return a ball until it has been hit ten times.

use rolecall::prelude::*;

const PLAYER: Role<u32> = Role::new("table/player");

struct Player;

impl Agent for Player {
    type Mail = u32;

    fn receive(&mut self, hits: u32, cx: &mut Context<u32>) -> Result {
        println!("hit {hits}");
        if hits < 10 {
            cx.send(PLAYER, hits + 1)
        } else {
            cx.stop()
        }
        Ok(())
    }
}

#[tokio::main]
async fn main() -> Result {
    let kernel = Kernel::new();
    let (ping, pong) = (kernel.launch(PLAYER, Player).await?, kernel.launch(PLAYER, Player).await?);
    kernel.send(ping, 1).await?;
    kernel.watch(pong).await;
    Ok(())
}
