# The pre-flight check for config.yaml: every study and model, with the same downloads, on samples of the corpora.
# One seed, two epochs and a small encoder. Its scores are not results.
name: small
seeds: 1
encoder: sentence-transformers/all-MiniLM-L6-v2

# Each has `rows_per_class` rows of each class in each shipped part.
datasets:
  - name: r8
    title: R8 sample
    rows_per_class: 20
    caveat: &caveat {supervised: &sample "a pre-flight check on a small sample, for two epochs. These scores are not results", few_label: *sample}
    settings: &short {epochs: 2, max_tokens: 32, max_words: 40}
    splits: {few_label: &few {labels_per_class: 3, validation: 30, total: null}}
  - {name: r52, title: R52 sample, rows_per_class: 3, caveat: *caveat, settings: *short}
  - name: agnews
    title: AG News sample
    rows_per_class: 30
    caveat: *caveat
    settings: *short
    splits: {supervised: {sample_per_class: null, test: 0.3}, few_label: *few}
  - {name: mr, title: MR sample, rows_per_class: 100, caveat: *caveat, settings: *short}
  - name: searchsnippets
    title: SearchSnippets sample
    rows_per_class: 15
    caveat: *caveat
    settings: *short
    splits: {supervised: {test: 0.3}, few_label: *few}
  - {name: searchsnippets_shipped, title: Shipped SearchSnippets sample, rows_per_class: 15, caveat: *caveat, settings: *short}
  - {name: sms, title: SMS sample, rows_per_class: 200, caveat: *caveat, settings: *short, splits: {supervised: {test: 0.3}}}
  - {name: biomedical, title: Biomedical sample, rows_per_class: 15, caveat: *caveat, settings: *short, splits: {supervised: {test: 0.3}}}
  - {name: biomedical_ordered, title: Ordered Biomedical sample, rows_per_class: 15, caveat: *caveat, settings: *short}
  - {name: ohsumed, title: Ohsumed sample, rows_per_class: 5, caveat: *caveat, settings: *short, splits: {few_label: *few}}
  - {name: dblp, title: DBLP sample, rows_per_class: 25, caveat: *caveat, settings: *short, splits: {few_label: *few}}
  - {name: trec, rows_per_class: 20, caveat: *caveat}
  - {name: stackoverflow, rows_per_class: 20, caveat: *caveat}
  - {name: banking77, rows_per_class: 5, caveat: *caveat}

settings:
  tensorgcn: {lstm_epochs: 1}
  bert: &truncated {max_tokens: 10}
  c-bert: *truncated
  dyngraph-bert: *truncated
  bertgcn: {<<: *truncated, alone_epochs: 1, min_steps: 2}
  knn-distill: {student_steps: 2}
  setfit: {<<: *truncated, max_steps: 4}

studies:
  supervised: {open: false}
  epoch_time: {settings: {epochs: 2}}
  few_label: {settings: &textcnn {textcnn: {epochs: 2}}}
  label_budget: {settings: *textcnn, vary: {values: [0, 0.35]}}
  # The first and last values of each sweep, and those that its claims name.
  layers: {vary: {values: [0, 1, 5]}}
  window: {vary: {values: [2, 4, 8]}}
  alpha: {vary: {values: [0.1, 0.2, 0.9]}}
  train_share: {vary: {values: [0.05, 0.2]}}
  neighbours: {vary: {values: [1, 10]}}
  threshold: {vary: {values: [0.5, 0.95]}}
  mixing: {vary: {values: [0.1, 0.9]}}
