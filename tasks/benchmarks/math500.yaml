# MATH-500: problems of Hendrycks et al. (2021), chosen by Lightman et al. (2023; MIT licence).
data: https://media.githubusercontent.com/media/openai/prm800k/7ecc794703b2877f63226f2477a49b34f9b25163/prm800k/math_splits/test.jsonl
sha256: 35dc41080a3680858b27fa7e0533d2d547825316fc5dafe5d316f4ccc5a06132
prompt: |
  {{ problem }}
  Think step by step, then put the answer in \boxed{}.
gold: "{{ answer }}"
answer: math
by: [subject, level]
