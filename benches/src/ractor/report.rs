use ractor::{ActorRef, RpcReplyPort};

use super::wiring::{Behaviour, answer, ask, spawn, tell};
use crate::on_tokio::reports::request_reports;
use crate::work::Job;
use crate::work::report::{calculate, plot, render};

struct Generate(u64, RpcReplyPort<u64>);

enum Task {
    Calculate(u64, RpcReplyPort<u64>),
    Plot(u64, RpcReplyPort<u64>),
    Render(u64, u64, RpcReplyPort<u64>),
}

struct Generator {
    calculator: ActorRef<Task>,
    plotter: ActorRef<Task>,
    renderer: ActorRef<Task>,
}

impl Behaviour for Generator {
    type Message = Generate;

    async fn handle(&mut self, Generate(request, asker): Generate, _: ActorRef<Generate>) {
        // Both are sent here, so awaiting them in turn is a join.
        let parameters = ask(&self.calculator, move |port| Task::Calculate(request, port));
        let trajectory = ask(&self.plotter, move |port| Task::Plot(request, port));
        let renderer = self.renderer.clone();
        tokio::spawn(async move {
            let render = Task::Render(parameters.await, trajectory.await, asker);
            tell(&renderer, render);
        });
    }
}

/// The calculator, the plotter or the renderer.
struct Service;

impl Behaviour for Service {
    type Message = Task;

    async fn handle(&mut self, task: Task, _: ActorRef<Task>) {
        match task {
            Task::Calculate(request, port) => answer(port, calculate(request)),
            Task::Plot(request, port) => answer(port, plot(request)),
            Task::Render(parameters, trajectory, port) => {
                answer(port, render(parameters, trajectory))
            }
        }
    }
}

pub async fn start(job: &Job) {
    let generator = spawn(Generator {
        calculator: spawn(Service).await,
        plotter: spawn(Service).await,
        renderer: spawn(Service).await,
    })
    .await;
    let generate = move |request| ask(&generator, move |port| Generate(request, port));
    tokio::spawn(request_reports(job.clone(), generate));
}
