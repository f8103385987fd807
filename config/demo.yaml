# Every stage and model on the bundled corpus. Downloads one small encoder.
name: demo
run: [corpora, capabilities, supervised, with_bert, layers, few_label]
datasets:
  - name: support
    title: Support messages
    path: resources/demo/support_messages.csv
    caveat: a small model-written corpus, so these scores show only that the pipeline works
    splits:
      few_label: {labels_per_class: 5, validation: 50}
seeds: 2

vectors: sentence-transformers/all-MiniLM-L6-v2
encoder: sentence-transformers/all-MiniLM-L6-v2

# Off, because they would need further downloads.
stop_words: null
wordnet: null
parser: null

# Fewer epochs and narrower layers keep it short. The papers' rates are for bert-base and many more steps.
settings:
  esgnn: &narrow {hidden: 48}
  sgnn: *narrow
  textcnn: {maps: 32}
  tensorgcn: {syntax: false}
  s-lstm: {epochs: 4}
  texting: {patience: 15}
  bert: &small {learning_rate: 0.0002, batch_size: 16, epochs: 2}
  c-bert: *small
  setfit: {max_steps: 10}
  knn-distill: {student_steps: 5, batch_size: 21}
  hgt: &short {epochs: 60}
  hgat: *short
  sthgn-style: *short
  bertgcn: {alone_epochs: 10, epochs: 2, min_steps: 3}
  dyngraph-bert: {epochs: 2, graph_learning_rate: 0.01}

studies:
  supervised: {ensemble: true}
  with_bert: {max_seeds: 1}
  layers: {models: [esgnn], max_seeds: 1, vary: {values: [0, 1, 3]}}
  few_label: {max_seeds: 1}
