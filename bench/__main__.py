"""python -m bench [NAME…] prints the rows of docs/development/performance.md, and exits 1 if a goal is missed."""

import sys

from bench import accounts, commands, daemon, elevenlabs, history, prompts, settings, specs

# Each yields rows: the work, what was measured, the goal, and whether it was reached.
BENCHMARKS = {
    each.__name__: each
    for each in (
        commands.first_and_idle,
        commands.large_account,
        commands.throttled,
        elevenlabs.elevenlabs,
        commands.scaling,
        specs.large_spec,
        prompts.shared_prompt,
        settings.agent_settings,
        history.long_history,
        accounts.hotfix,
        accounts.idle_passes,
        accounts.lasting_drift,
        daemon.push_to_live,
        daemon.slow_uploads,
        daemon.growth,
    )
}

if unknown := set(sys.argv[1:]) - BENCHMARKS.keys():
    sys.exit(f"no benchmark {', '.join(unknown)}; choose from {', '.join(BENCHMARKS)}")
missed = False
print("| Work | Measured | Goal |\n|---|---|---|")
for name in sys.argv[1:] or BENCHMARKS:
    for work, figures, goal, reached in BENCHMARKS[name]():
        print(f"| {work} | {figures} | {'' if reached else '**Missed:** '}{goal} |", flush=True)
        missed |= not reached
sys.exit(missed)
