# BIG-Bench Hard (Suzgun et al., 2022; MIT licence). For one task: -p parts.task=navigate
data: https://raw.githubusercontent.com/suzgunmirac/BIG-Bench-Hard/9ee07bd481feebf959a6b59d61ea57bdcf30964d/bbh/{task}.json
parts:
  task: [
    boolean_expressions, causal_judgement, date_understanding, disambiguation_qa, dyck_languages,
    formal_fallacies, geometric_shapes, hyperbaton, logical_deduction_five_objects,
    logical_deduction_seven_objects, logical_deduction_three_objects, movie_recommendation,
    multistep_arithmetic_two, navigate, object_counting, penguins_in_a_table,
    reasoning_about_colored_objects, ruin_names, salient_translation_error_detection, snarks,
    sports_understanding, temporal_sequences, tracking_shuffled_objects_five_objects,
    tracking_shuffled_objects_seven_objects, tracking_shuffled_objects_three_objects, web_of_lies,
    word_sorting]
sha256: auto  # cached by the hash of the first download
prompt: |
  {{ input }}
  Think step by step, then end with "So the answer is" and the answer alone.
gold: "{{ target if target is defined else gold }}"
answer: text
by: [task]
