# MMLU-Pro (Wang et al., 2024; MIT licence), without examples.
data: hf:TIGER-Lab/MMLU-Pro:test
id: "{{ question_id }}"
system: The following are multiple choice questions (with answers) about {{ category }}.
prompt: |
  {{ question | trim }}
  {{ choices }}
  Think step by step, then end with "Answer:" and the letter.
context: |
  {{ question | trim }}
  {{ choices }}
  Answer:
choices: "{{ options }}"
gold: "{{ answer }}"
answer: choice
continuation: letter
by: [category]
