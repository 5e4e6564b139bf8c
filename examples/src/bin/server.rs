//! A tokio program: clients ask a server, over in-memory pipes, how many primes lie below a limit.
//!
//! A task's span shows as a range for each poll, on whichever worker polls it, and as a start/end
//! range for its whole life.

use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, Result};
use tracing::{info, instrument};
use tracing_subscriber::prelude::*;

#[tokio::main(worker_threads = 2)]
async fn main() -> Result<()> {
    tracing_subscriber::registry().with(rangemark_tracing::layer().with_lifetimes(true)).init();

    let clients = (1..=8).map(|id| {
        let (near, far) = tokio::io::duplex(64);
        tokio::spawn(serve(far));
        tokio::spawn(client(id, near))
    });
    let mut primes = 0;
    for client in clients.collect::<Vec<_>>() {
        primes += client.await??;
    }
    println!("the server counted {primes} primes");
    Ok(())
}

#[instrument(skip_all, fields(color = "green", payload = id))]
async fn client(id: u32, mut server: DuplexStream) -> Result<u32> {
    let mut primes = 0;
    for request in 1..=4 {
        server.write_u32(id * request * 10_000).await?;
        primes += server.read_u32().await?;
    }
    info!("client {id} is done");
    Ok(primes)
}

#[instrument(skip_all, fields(color = "blue"))]
async fn serve(mut client: DuplexStream) -> Result<()> {
    while let Ok(limit) = client.read_u32().await {
        client.write_u32(sieve(limit as usize)).await?;
    }
    Ok(())
}

#[instrument(skip_all, fields(category = "compute", payload = limit))]
fn sieve(limit: usize) -> u32 {
    let mut is_composite = vec![false; limit];
    let mut primes = 0;
    for n in 2..limit {
        if !is_composite[n] {
            primes += 1;
            (n * n..limit).step_by(n).for_each(|multiple| is_composite[multiple] = true);
        }
    }
    primes
}
