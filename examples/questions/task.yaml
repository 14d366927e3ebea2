# yaml-language-server: $schema=../../docs/task.schema.json
data: questions.csv
prompt: |
  {{ question }}
  Think step by step, then end with "Answer:" and the number.
gold: "{{ answer }}"
answer: number
by: [topic]
