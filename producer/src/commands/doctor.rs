//! `producer doctor`: tries each configured service, and says how to mend it.

use std::time::Duration;

use anyhow::{bail, ensure};
use serde_json::json;
use slipway_recipes::plan::{BuildPlan, Step, WORKSPACE};
use slipway_recipes::runtime;
use slipway_recipes::task::config::Resources;
use slipway_recipes::text::{printable, tail};
use slipway_recipes::tree::{File, FileTree};
use slipway_recipes::vocabulary::{ChangeId, SetupNetwork, Skip, SkipReason};
use slipway_shared::campaign_file::Draft;
use slipway_shared::data::{Campaign, SandboxKind, Settings, Stage};
use slipway_shared::fleet;
use slipway_shared::queue::broker::Broker;
use slipway_shared::queue::machine::{Machine, Offer};
use slipway_shared::support::{fault, http};
use slipway_worker::model;
use slipway_worker::sandbox::{self, Build, Exec, Provider, Tenant, User};

use super::rehearsal::{self, Rehearsal};
use crate::cli::{self, DoctorArguments};
use crate::exit::{Exit, usage};
use crate::ui::{Style, one_line};

const PATIENCE: Duration = Duration::from_secs(300);

struct Doctor {
    style: Style,
    exit: Exit,
}

/// What works but should be looked at; empty if all is well.
type Warnings = Vec<String>;

pub async fn run(
    arguments: DoctorArguments,
    settings: Settings,
    style: Style,
) -> anyhow::Result<Exit> {
    let draft = arguments.config.map(|path| Draft::read(&path)).transpose().map_err(usage)?;
    let campaign = match draft {
        Some(draft) => {
            Some(cli::with_repos(cli::check(&draft, &settings)?, &settings).await?.campaign)
        }
        None => None,
    };
    let own = campaign.as_ref().map(|campaign| campaign.sandbox);
    let kind = arguments.sandbox.or(own).unwrap_or(settings.sandbox);
    let base_image =
        campaign.as_ref().and_then(|campaign| campaign.rules.profile.base_image.as_deref());

    let mut doctor = Doctor { style, exit: Exit::Success };
    doctor.check("git", async { git() }).await;
    let try_sandbox = async {
        let provider = sandbox::connect(kind, &settings)?;
        tiny_job(&*provider, kind, base_image, &settings).await?;
        Ok(Vec::from_iter(about_harbor(&*provider, campaign.as_ref()).await))
    };
    let has_sandbox = doctor.check(&format!("{kind} sandbox"), try_sandbox).await;
    if let Some(campaign) = &campaign {
        let connect =
            async { Ok(model::connect(&campaign.llm, &http::client()?).map(|_| Vec::new())?) };
        doctor.check("author's key", connect).await;
    }
    let urls = [&settings.amqp_url, &settings.redis_url, &settings.artifacts_url];
    if urls.iter().any(|url| url.is_some()) {
        let reached = [
            doctor.check("RabbitMQ", broker(&settings)).await,
            doctor.check("Redis", ledger(&settings)).await,
            doctor.check("artifact store", artifacts(&settings)).await,
        ];
        if reached == [true; 3] {
            let is_audited = campaign.as_ref().is_some_and(|own| own.rules.audit.is_some());
            let workers = async {
                Ok(missing_offers(&fleet::connect(&settings)?.0, is_audited, kind).await?)
            };
            doctor.check("workers", workers).await;
        }
    }
    if let Some(campaign) = campaign.filter(|_| has_sandbox) {
        doctor.environment(Campaign { sandbox: kind, ..campaign }, settings).await;
    }
    Ok(doctor.exit)
}

impl Doctor {
    /// Builds the newest candidate's environment, and prints it as options for the campaign file.
    async fn environment(&mut self, campaign: Campaign, settings: Settings) {
        let Rehearsal { pr, found, skip } = match rehearsal::run(campaign, settings).await {
            Ok(Some(rehearsal)) => rehearsal,
            other => {
                let advice = "there is no candidate to build; `producer plan` says why";
                self.check("environment", async { other.map(|_| vec![advice.into()]) }).await;
                return;
            }
        };
        let verdict = match skip {
            Some(Skip { reason: SkipReason::BootstrapFailed, detail }) => {
                Err(anyhow::anyhow!(printable(&detail)))
            }
            skip => Ok(Vec::from_iter(
                skip.map(|skip| format!("{}: {}", skip.reason, printable(&skip.detail))),
            )),
        };
        self.check(&format!("environment of {}", ChangeId(pr)), async { verdict }).await;
        if let Some((spec, repairs)) = found {
            let notes = repairs.iter().map(|repair| format!("# {}\n", one_line(repair)));
            let profile: String = notes.chain([spec.as_profile()]).collect();
            let lines: String = profile.lines().map(|line| format!("\n    {line}")).collect();
            self.style.emit(
                format!("\npipeline:\n  options:{lines}"),
                json!({"event": "environment", "pr": ChangeId(pr).number(), "spec": spec, "repairs": repairs, "profile": profile}),
            );
        }
    }

    async fn check(
        &mut self,
        name: &str,
        check: impl Future<Output = anyhow::Result<Warnings>>,
    ) -> bool {
        let outcome = tokio::time::timeout(PATIENCE, check)
            .await
            .unwrap_or_else(|_| Err(anyhow::anyhow!("no answer")));
        let (state, notes) = match &outcome {
            Ok(warnings) if warnings.is_empty() => ("ok", Vec::new()),
            Ok(warnings) => ("warning", warnings.clone()),
            Err(error) => ("failed", vec![error.to_string()]),
        };
        let lines = notes.iter().flat_map(|note| note.lines());
        let text = String::from_iter(lines.map(|line| format!("\n         {line}")));
        self.style.emit(
            format!("{state:<8} {name}{text}"),
            json!({"event": "checked", "check": name, "state": state, "notes": notes}),
        );
        if outcome.is_err() {
            self.exit = Exit::SomethingFailed;
        }
        outcome.is_ok()
    }
}

fn git() -> anyhow::Result<Warnings> {
    let found = std::process::Command::new("git").arg("--version").output();
    ensure!(
        found.is_ok_and(|output| output.status.success()),
        "git is not installed, or not on PATH"
    );
    Ok(Vec::new())
}

/// Builds, starts, writes, runs, reads and deletes, as every stage does.
async fn tiny_job(
    provider: &dyn Provider,
    kind: SandboxKind,
    base_image: Option<&str>,
    settings: &Settings,
) -> anyhow::Result<()> {
    provider.check(base_image).await?;
    provider.check_for_campaigns().await?;
    let base_image = match base_image {
        Some(image) => image.into(),
        None => sandbox::default_base_image(kind, settings)?,
    };
    let files: FileTree = [("word", File::regular("slip"))].into_iter().collect();
    let steps = vec![
        Step::Copy { from: "source".into(), to: WORKSPACE.into(), files },
        Step::Run { command: format!("cp {WORKSPACE}/word {WORKSPACE}/built"), network: false },
    ];
    let image = match provider.ensure_image(&BuildPlan::on(&base_image).then(steps)).await? {
        Build::Ready(image) => image,
        Build::Failed(log) | Build::Lacking { log, .. } => {
            bail!("a trivial image does not build: {}", tail(&log, 500))
        }
    };
    let minute = Duration::from_secs(60);
    let sandbox =
        Tenant::default().start(&*image, Resources { cpus: 1, memory_mb: 512 }, minute).await?;
    let job = async {
        sandbox.put(WORKSPACE, &[("given", File::regular("way"))].into_iter().collect()).await?;
        let join = [
            runtime::PROGRAM,
            "-c",
            "open('made', 'w').write(open('built').read() + open('given').read())",
        ];
        let ran = sandbox.exec(Exec::new(User::Trusted, &join, minute)).await?;
        let made = sandbox.get(WORKSPACE, &["made"]).await?;
        ensure!(
            made.text("made").as_deref() == Some("slipway"),
            "a trivial job went wrong: {}",
            ran.log()
        );
        Ok(())
    };
    sandbox.until(job).await
}

/// Why Harbor could not run the campaign's tasks with this provider's account. That stops no
/// campaign, as its tasks may be meant for somewhere else.
pub async fn about_harbor(provider: &dyn Provider, campaign: Option<&Campaign>) -> Option<String> {
    if campaign.is_some_and(|own| own.rules.agent_setup_network == SetupNetwork::None) {
        return None;
    }
    provider.obstacle_to_harbor().await.unwrap_or_else(|fault| {
        Some(format!("it is unknown whether Harbor can cut an agent's network here: {fault}"))
    })
}

async fn broker(settings: &Settings) -> anyhow::Result<Warnings> {
    let broker = fleet::broker(settings)?;
    broker.depth(Stage::Dispatch).await?;
    let (count, namespace) = (broker.dead_letters().await?, &settings.namespace);
    let warning =
        format!("{count} messages were set aside; read and purge the queue {namespace}.dead");
    Ok((count > 0).then_some(warning).into_iter().collect())
}

async fn ledger(settings: &Settings) -> anyhow::Result<Warnings> {
    Ok(fleet::ledger(settings)?.unsafe_settings().await?.into_iter().map(String::from).collect())
}

async fn artifacts(settings: &Settings) -> anyhow::Result<Warnings> {
    // No campaign can have this name.
    let (artifacts, scope) = (fleet::artifacts(settings)?, "_doctor");
    let round_trip = async {
        artifacts.get::<String>(scope, artifacts.put(scope, &"probe").await?).await?;
        artifacts.remove(scope).await
    };
    let advice = "check SLIPWAY_ARTIFACTS_URL, and for S3 that the bucket exists and the AWS_* variables are set";
    round_trip.await.map(|()| Vec::new()).map_err(|fault| anyhow::anyhow!("{fault}\n{advice}"))
}

/// Says which of a campaign's needs no live process meets.
pub async fn missing_offers(
    machine: &Machine,
    is_audited: bool,
    sandbox: SandboxKind,
) -> fault::Result<Warnings> {
    let needs = Stage::pipeline(is_audited).chain([Stage::Export]).map(Offer::Stage);
    let (mut warnings, mut stages) = (Vec::new(), Vec::new());
    for need in needs.chain([Offer::Sandbox(sandbox)]) {
        match need {
            _ if machine.limits().offers(need).await? > 0 => {}
            Offer::Stage(Stage::Export) => warnings.push("no collector is running".into()),
            Offer::Stage(stage) => stages.push(stage.to_string()),
            Offer::Sandbox(kind) => {
                warnings.push(format!("no live worker offers the {kind} sandbox"))
            }
            Offer::Slot => {}
        }
    }
    warnings
        .extend((!stages.is_empty()).then(|| format!("no live worker does {}", stages.join(", "))));
    Ok(warnings)
}
