#!/bin/sh
# A regression gate for CI. It exits with code 1 if the comparison shows that the accuracy is more
# than 2 points below the committed baseline. Its arguments are passed to `harness run`.
# To make a run the new baseline:
#   harness export RUN --brief > baseline.jsonl
set -e
baseline_path="$(dirname "$0")/baseline.jsonl"
run_path="$(mktemp -d)/new.db"
harness run tariff -n 9 --out "$run_path" "$@"
harness compare "$baseline_path" "$run_path" --fail-if-worse 0.02
