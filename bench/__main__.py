"""python -m bench [NAME…] prints a table, and exits 1 if a goal is missed."""

import sys

from bench import accounts, commands, daemon, elevenlabs, history, settings, specs

BENCHMARKS = {
    **commands.BENCHMARKS,
    "large_spec": specs.large_spec,
    "elevenlabs": elevenlabs.against_elevenlabs_cli,
    "agent_settings": settings.agent_settings,
    "lasting_drift": accounts.lasting_drift,
    "push_to_live": daemon.push_to_live,
    "long_history": history.long_history,
    "slow_uploads": daemon.slow_uploads,
    "growth": daemon.growth,
}

if unknown := set(sys.argv[1:]) - BENCHMARKS.keys():
    sys.exit(f"no benchmark {', '.join(unknown)}; choose from {', '.join(BENCHMARKS)}")
missed = False
print("| Work | Measured | Goal |\n|---|---|---|")
for name in sys.argv[1:] or BENCHMARKS:
    for work, figures, reached in BENCHMARKS[name]():
        print(f"| {work} | {figures} | {'reached' if reached else 'MISSED'} |", flush=True)
        missed |= not reached
sys.exit(missed)
