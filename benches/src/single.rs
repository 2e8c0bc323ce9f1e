//! One cell in the foreground, with no warm-up, floor or child process to blur a profile.

use anyhow::{Result, bail, ensure};
use clap::{Args, value_parser};

use crate::allocator::Allocator;
use crate::erlang;
use crate::markdown::figure;
use crate::runtime::Runtime;
use crate::trial::{Run, Sample};
use crate::work::Workload;

#[derive(Args)]
#[command(after_help = "Set QB_BENCH_MIMALLOC=1 to run with mimalloc.")]
pub struct SingleCell {
    #[arg(ignore_case = true)]
    runtime: Runtime,

    #[arg(ignore_case = true)]
    workload: Workload,

    /// [default: the least that the workload has]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=64))]
    cores: Option<u8>,

    /// The size of a run [default: the workload's standard size]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=1_000_000_000))]
    units: Option<u64>,

    /// Runs, each on a new engine
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    repeat: u32,
}

impl SingleCell {
    pub fn run(&self) -> Result<()> {
        let Self {
            runtime, workload, ..
        } = *self;
        let cores = self.cores.map_or(workload.cores()[0], usize::from);
        let is_defined = workload.cores().contains(&cores) || workload.uses_every_core();
        ensure!(
            is_defined && runtime.supports(workload, cores),
            "{runtime} has no {workload} with --cores {cores}"
        );
        if let Some(cause) = runtime.absence() {
            bail!("cannot run {runtime}: {cause}");
        }
        if runtime == Runtime::Erlang {
            erlang::compile()?;
        }
        let units = workload.fit(self.units.unwrap_or(workload.size()) as f64);
        let run = Run {
            runtime,
            workload,
            cores,
            units,
        };
        let allocator = Allocator::in_use();
        println!("{runtime}, {workload}, cores: {cores}, units: {units}, allocator: {allocator}");
        for _ in 0..self.repeat {
            let sample = Sample::new(run, &[run.execute()?]);
            print!("{} {}", figure(sample.figure), workload.unit());
            if let Some(cpu) = sample.cpu {
                print!("; CPU {} ns per unit", figure(cpu));
            }
            if let Some(times) = sample.percentiles {
                print!("; p50 {}, p99 {}", figure(times.p50), figure(times.p99));
            }
            println!();
        }
        Ok(())
    }
}
