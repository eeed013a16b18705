"""`make fuzz`: runs libFuzzer on each of our parsers. Inputs that it learns stay in build/fuzz/corpus for next time."""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from tests.fuzz import seeds
from tests.support.scripted import BUILD

FOLDER = BUILD / "fuzz"
NATIVE = ("abi", "ban_lists", "grammars", "cache_files")
IN_PYTHON = ("old_files", "safetensors", "cards", "saves", "configs")
LIMITS = ("-timeout=20", "-rss_limit_mb=2048", "-malloc_limit_mb=512")


def fuzz(name, seconds):
    corpus, log = FOLDER / "corpus" / name, FOLDER / f"{name}.log"
    corpus.mkdir(parents=True, exist_ok=True)
    environment = os.environ | {"KCPP_FUZZ_TARGET": name, "OMP_NUM_THREADS": "1"}
    if name == "cache_files":
        writing = environment | {"KCPP_FUZZ_WRITE_CACHE_FILES": str(corpus)}
        subprocess.run([FOLDER / "fuzzer", "-runs=1"], env=writing, capture_output=True, check=True)
    else:
        for number, seed in enumerate(getattr(seeds, name)()):
            (corpus / f"seed-{number}").write_bytes(seed)
    program = [FOLDER / "fuzzer"] if name in NATIVE else [sys.executable, "-m", "tests.fuzz.targets"]
    options = [f"-max_total_time={seconds}", f"-artifact_prefix={FOLDER}/{name}-", "-print_final_stats=1", *LIMITS]
    options.append(f"-max_len={max(4096, *(2 * path.stat().st_size for path in corpus.glob('seed-*')), 0)}")
    with log.open("w") as output:
        ended = subprocess.run([*program, *options, corpus], env=environment, stdout=output, stderr=output, check=False)
    text = log.read_text(errors="replace")
    inputs = int([0, *re.findall(r"number_of_executed_units: (\d+)", text)][-1])
    edges = int([0, *re.findall(r"cov: (\d+)", text)][-1])
    is_clean = ended.returncode == 0 and inputs > 0 and edges > 0
    print(f"{name}: {inputs:,} inputs, {edges:,} edges, {'no finding' if is_clean else f'see {log}'}", flush=True)
    return is_clean


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NATIVE + IN_PYTHON)}; default: all")
    parser.add_argument("--seconds", type=int, default=300)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    if unknown := set(options.names) - {*NATIVE, *IN_PYTHON}:
        parser.error(f"there is no parser {min(unknown)}")
    with ThreadPoolExecutor(options.jobs) as threads:
        outcomes = list(threads.map(lambda name: fuzz(name, options.seconds), options.names or NATIVE + IN_PYTHON))
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
