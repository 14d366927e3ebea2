task: sums
dataset_path: json
dataset_kwargs: {data_files: {test: sums.jsonl}}
test_split: test
output_type: generate_until
doc_to_text: "{{question}}"
doc_to_target: "{{answer}}"
repeats: SAMPLE_COUNT
generation_kwargs: {until: [], do_sample: true, temperature: 1.0}
metric_list: [{metric: exact_match}]
filter_list:
  - name: vote
    filter:
      - {function: regex, regex_pattern: '(\d+)$'}
      - {function: majority_vote}
      - {function: take_first}
