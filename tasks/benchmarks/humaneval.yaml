# HumanEval (Chen et al., 2021; MIT licence).
data: https://raw.githubusercontent.com/openai/human-eval/6d43fb980f9fee3c892a914eda09951f772ad10d/data/HumanEval.jsonl.gz
sha256: b796127e635a67f93fb35c04f4cb03cf06f38c8072ee7cee8833d7bee06979ef
id: "{{ task_id }}"
prompt: |
  Complete this Python function. Reply with the complete function in one code block.

  ```python
  {{ prompt }}
  ```
answer: code
preamble: "{{ prompt }}"
tests: |
  {{ test }}
  check({{ entry_point }})
sandbox:
  timeout: 20
