# GSM8K's test set (Cobbe et al., 2021; MIT licence).
data: https://raw.githubusercontent.com/openai/grade-school-math/3101c7d5072418e28b9008a6636bde82a006892c/grade_school_math/data/test.jsonl
sha256: 3730d312f6e3440559ace48831e51066acaca737f6eabec99bccb9e4b3c39d14
prompt: |
  {{ question }}
  Think step by step, then end with "Answer:" and the number.
gold: "{{ answer }}"
answer: number
