# The test split of sanitized MBPP (Austin et al., 2021; CC BY 4.0).
data: https://raw.githubusercontent.com/google-research/google-research/015539128d9a7dbe14b5f5308a198a15da808949/mbpp/sanitized-mbpp.json
sha256: ca95deaa9a01ef0a6f439f88bcf0dd3db3563d22f22aad6cae04ebb9a8d8c8e9
where:
  task_id: {min: 11, max: 510}
id: "{{ task_id }}"
prompt: |
  {{ prompt }}
  Reply with the Python code in one code block. It must pass these tests:

  {{ test_list | join("\n") }}
answer: code
preamble: '{{ test_imports | join("\n") }}'
tests: '{{ test_list | join("\n") }}'
sandbox:
  timeout: 60  # the reference solution of task 123 is slow in WebAssembly
