# ARC-Challenge (Clark et al., 2018; CC BY-SA 4.0). MosaicML's copy has the columns query and gold.
data: hf:allenai/ai2_arc:ARC-Challenge:test
prompt: |
  {{ query if query is defined else "Question: " ~ question }}
  {{ choices }}
  Think step by step, then end with "Answer:" and the letter.
context: |
  {{ query if query is defined else "Question: " ~ question }}
  Answer:
choices: "{{ choices }}"
gold: "{{ (gold if gold is defined else choices.label.index(answerKey)) | letter }}"
answer: choice
