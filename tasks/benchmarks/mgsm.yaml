# MGSM (Shi et al., 2022; CC BY 4.0). For some of the languages: -p parts.language=de,ja
data: https://raw.githubusercontent.com/google-research/url-nlp/452a21ad3dae5668c06ceeac21ff073e1e40f9be/mgsm/mgsm_{language}.tsv
parts:
  language: [bn, de, en, es, fr, ja, ru, sw, te, th, zh]
sha256:  # `auto` is the hash of the first download
  de: 4dfea30fede44b813e2e496f5f0534049e83c7cc8aed6e00600b30ec62053626
  ja: 59a2b50debe77981fd784cb3b2bef1505e3abf2a37116dc9d7a366ab029b4637
  bn: auto
  en: auto
  es: auto
  fr: auto
  ru: auto
  sw: auto
  te: auto
  th: auto
  zh: auto
columns: [question, answer]
prompt: |
  {{ question }}
  Think step by step, then end with "Answer:" and the number.
gold: "{{ answer }}"
answer: number
decimal: none  # every gold is an integer, so 70.000 and 70,000 are equal
by: [language]
