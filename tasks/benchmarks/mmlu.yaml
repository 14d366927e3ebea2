# MMLU (Hendrycks et al., 2021; MIT licence), with five examples from the item's own subject.
data: hf:cais/mmlu:all:test
examples:
  data: hf:cais/mmlu:all:dev
  group_by: subject
system: >-
  The following are multiple choice questions (with answers) about
  {{ subject | replace("_", " ") }}.
prompt: |
  {{ question | trim }}
  {{ choices }}
  Answer:
choices: "{{ choices }}"
gold: "{{ answer | letter }}"
answer: choice
continuation: letter
by: [subject]
