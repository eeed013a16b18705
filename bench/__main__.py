"""`python -m bench`: measure, save, report."""

import shutil
import signal
import sys
import time
from pathlib import Path

from pydantic import ValidationError

from bench import machine
from bench.chart import chart_svg
from bench.options import Options, parse_options
from bench.report import PAGE, report, with_results
from bench.results import BenchError, Results, Trial
from bench.runner import Runner
from bench.servers import LLAMA_SERVER, ROOT
from bench.workloads import FOOTPRINT, WORKLOADS, Workload
from kcpp._errors import KcppError
from kcpp.models import resolve

WORK = ROOT / "build/bench"


def measure(options: Options) -> Results:
    for server in options.servers:
        if not shutil.which(program := server.command[0]):
            advice = "; `make bench` builds it" if program == str(LLAMA_SERVER) else ""
            raise BenchError(f"{server.name} needs {program}, which is missing{advice}")
    model = resolve(options.model)
    output = options.output or WORK / time.strftime("%Y%m%d-%H%M%S.json")
    for folder in (WORK, output.parent):
        folder.mkdir(parents=True, exist_ok=True)
    results = Results(
        model=model.name,
        cpu=machine.cpu_name(),
        threads=options.threads,
        rounds=options.rounds,
        servers=[server.name for server in options.servers],
        baseline=options.baseline,
        weight_bytes_per_token=machine.weight_bytes_per_token(model.path),
    )
    runner = Runner(options.servers, options.baseline, model.path, options.threads, WORK)
    print(f"Saving the raw results to {output}", flush=True)

    def compare(workload: Workload, round_number: int) -> None:
        for trial in runner.compare(workload, round_number):
            results.trials.append(trial)
            print(f"    {trial.server}: {_outcome(workload, trial)}", flush=True)
        output.write_text(results.model_dump_json(indent=1))

    for round_number in range(1, options.rounds + 1):
        print(f"Round {round_number} of {options.rounds}", flush=True)
        results.memory_bytes_per_second.append(machine.memory_bytes_per_second(options.threads))
        for name in options.workloads:
            if name in WORKLOADS:
                compare(WORKLOADS[name], round_number)
            elif round_number == 1:  # memory does not drift as speed does
                compare(FOOTPRINT, round_number)
    output.write_text(results.model_dump_json(indent=1))
    return results


def _outcome(workload: Workload, trial: Trial) -> str:
    if trial.outcome != "ok":
        return f"{trial.outcome}: {trial.message}"
    if trial.footprint:
        return f"peak {trial.footprint.peak_bytes / 1e6:.0f} MB, idle {trial.footprint.idle_core_share:.1%} of a core"
    return ", ".join(f"{each.name} {each.of(trial.timed).seconds:.2f} s" for each in workload.measures)


def load(path: Path) -> Results:
    try:
        return Results.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise BenchError(f"{path} does not hold this benchmark's results") from error


def publish(results: Results) -> None:
    chart = PAGE.with_suffix(".svg")
    picture = f"![Each server's speed against {results.baseline}'s]({chart.name})"
    page = with_results(PAGE.read_text(encoding="utf-8"), f"{picture}\n\n{report(results)}")
    chart.write_text(chart_svg(results), encoding="utf-8")
    PAGE.write_text(page, encoding="utf-8")
    print(f"Wrote {PAGE} and {chart}")


def run(options: Options) -> int:
    results = load(options.render) if options.render else measure(options)
    print(f"\n{report(results)}\n")
    if results.errors():
        print("There were errors, so the docs are unchanged.", file=sys.stderr)
        return 1
    if options.render or options.is_full_run:
        publish(results)
    return 0


def main() -> int:
    options = parse_options()
    # Each of these must unwind, to stop the running server. A background job also starts with SIGINT ignored,
    # and the servers would inherit that.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    try:
        return run(options)
    except (BenchError, KcppError, OSError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
