# Fails a pull request whose accuracy is significantly more than 2 points below the baseline.
# Copy it to .github/workflows/ in a uv project that has the harness as a dependency, and replace
# the task and the baseline's path with your own. To make a run the new baseline:
#   harness export run.db --brief > examples/gate/baseline.jsonl
name: Evaluation

on: pull_request

permissions:
  contents: read

jobs:
  evaluate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: astral-sh/setup-uv@v8.2.0

      # For a real model, add --model PROVIDER/MODEL and --max-cost, and give this step the key:
      #   env:
      #     OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      - name: Run the task
        run: uv run harness run tariff -n 9 --out run.db --markdown >> "$GITHUB_STEP_SUMMARY"

      - name: Export a test case for each item
        run: uv run harness export run.db --junit > junit.xml

      - name: Compare with the baseline
        run: >-
          uv run harness compare examples/gate/baseline.jsonl run.db --fail-if-worse 0.02
          --markdown >> "$GITHUB_STEP_SUMMARY"

      # The run file has every reply, and `harness resume` can finish an incomplete run from it.
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: evaluation
          path: |
            run.db*
            junit.xml
