# Scores retrieval and generation separately, so that a failure shows which one to improve:
#   harness run examples/retrieval/task.yaml --backend examples/retrieval/app.py:answer
data: questions.csv
prompt: "{{ question }}"
scorers:
  retrieved: {type: python, function: "checks.py:check_retrieval"}
  correct: {type: contains, value: "{{ answer }}"}
  cites: {type: regex, pattern: '\[\d+\]'}
  valid_citations: {type: python, function: "checks.py:check_citations"}
  short: {type: expression, value: "reply | wordcount <= 30"}
