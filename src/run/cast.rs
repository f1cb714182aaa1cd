//! Chooses the agents of a run, and finds out whether they can work.

use anyhow::Result;

use crate::backlog::{Backlog, Mark, Task};
use crate::engine::{self, Agent, LoggedOut, Payer};
use crate::text;

/// What the command line and the config ask for.
#[derive(Default)]
pub struct Wishes {
    /// `None` takes the first engine that is ready.
    pub agent: Option<Agent>,
    pub model: Option<String>,
    pub arguments: Vec<String>,
    pub fallbacks: Vec<String>,
    pub review_engine: Option<String>,
    pub review_model: Option<String>,
}

pub struct Cast {
    pub agent: Agent,
    pub reviewer: Agent,
    pub fallbacks: Vec<Agent>,
    /// `agent` takes the place of the one that the user's model names are for.
    pub is_stand_in: bool,
    /// The agent in words, with its model and who pays.
    pub description: String,
    pub warnings: Vec<String>,
    /// Why no agent can start, with the next step. It matters only if there is work.
    pub unready: Option<String>,
}

impl Cast {
    /// An error is a name that Ralph does not know.
    pub fn choose(wishes: Wishes, backlog: Option<&Backlog>) -> Result<Cast> {
        let mut fallbacks: Vec<_> = wishes
            .fallbacks
            .iter()
            .map(|name| Agent::named(name.trim()))
            .collect::<Result<_>>()?;
        let mut others = Vec::from_iter(
            wishes
                .review_engine
                .as_deref()
                .map(Agent::named)
                .transpose()?,
        );
        for task in backlog
            .iter()
            .flat_map(|backlog| &backlog.tasks)
            .filter(|task| task.mark == Mark::Open)
        {
            let own = own_engine(task)?
                .filter(|own| others.iter().all(|other| other.engine() != own.engine()));
            others.extend(own);
        }
        let mut warnings = Vec::new();
        let (mut agent, mut readiness) = match wishes.agent.map_or_else(engine::first_available, Ok)
        {
            Ok(agent) => (agent.clone(), agent.preflight()),
            Err(error) => (Agent::named(engine::names()[0])?, Err(error)),
        };
        agent = agent
            .with_model(wishes.model)
            .with_arguments(wishes.arguments);

        fallbacks.retain(|fallback| match fallback.preflight() {
            Ok(_) => fallback.engine() != agent.engine(),
            Err(error) => {
                warnings.push(format!(
                    "the fallback cannot be used: {}",
                    text::explain(&error)
                ));
                false
            }
        });
        let mut is_stand_in = false;
        if let Err(error) = &readiness {
            // OpenCode can use the same OpenAI account.
            let is_codex = error
                .downcast_ref::<LoggedOut>()
                .is_some_and(|error| error.engine == "codex");
            let implied = Agent::named("opencode").ok().filter(|_| is_codex);
            let mut stand_ins = fallbacks.iter().cloned().chain(implied);
            if let Some((stand_in, ready)) =
                stand_ins.find_map(|other| other.preflight().ok().map(|ready| (other, ready)))
            {
                warnings.push(format!(
                    "{} takes over, because {}",
                    stand_in.engine(),
                    text::explain(error)
                ));
                (agent, readiness, is_stand_in) = (stand_in, Ok(ready), true);
            }
        }
        for other in others
            .iter()
            .filter(|other| other.engine() != agent.engine())
        {
            readiness = readiness.and_then(|ready| other.preflight().map(|_| ready));
        }

        let reviewer = match (wishes.review_engine, wishes.review_model) {
            (Some(name), model) => Agent::named(&name)?.with_model(model),
            (None, Some(model)) if !is_stand_in => agent.clone().with_model(Some(model)),
            (None, _) => agent.clone(),
        };
        let mut description = agent.name();
        if description == agent.engine() && engine::names().contains(&agent.engine()) {
            description += " (its default model)";
        }
        if let Ok(ready) = &readiness {
            warnings.extend(ready.notes.iter().cloned());
            if ready.payer != Payer::Unknown {
                description += &format!(", paid by {}", ready.payer);
            }
        }
        let unready = readiness.err().map(|error| text::explain(&error));
        Ok(Cast {
            agent,
            reviewer,
            fallbacks,
            is_stand_in,
            description,
            warnings,
            unready,
        })
    }

    /// The agent for `task`, which may name its own engine or model.
    pub fn agent_for(&self, task: &Task) -> Result<Agent> {
        let own = own_engine(task)?.filter(|own| own.engine() != self.agent.engine());
        let agent = own.unwrap_or_else(|| self.agent.clone());
        Ok(match &task.model {
            Some(model) if task.engine.is_some() || !self.is_stand_in => {
                agent.with_model(Some(model.clone()))
            }
            _ => agent,
        })
    }
}

fn own_engine(task: &Task) -> Result<Option<Agent>> {
    let agent = task.engine.as_deref().map(Agent::named).transpose();
    agent.map_err(|error| error.context(format!("task {} on line {}", task.id, task.line)))
}
