# Every table and figure of both papers, on the whole corpora, in one night on eight cores.
# First install the word vectors: python -m spacy download en_core_web_lg
name: cpu
vectors: en_core_web_lg  # A stand-in for GloVe, which the recorded results use.

# The cells beside a published headline keep bert-base. Those that cost too much on it use MiniLM, and say so.
studies:
  supervised:
    max_seeds: 3
    rows:
      esgnn: &five {max_seeds: 5}
      texting: *five
      tfidf-svm: *five
      tensorgcn: &one {max_seeds: 1}
      s-lstm: *one
  epoch_time: *one
  with_bert:
    max_seeds: 1
    rows: {esgnn: *five}
  layers:
    max_seeds: 3
    rows: {"* layers=[01]": *five}
  window: &three {max_seeds: 3}
  alpha: *three
  train_share: *three

  few_label:
    max_seeds: 3
    rows:
      tfidf-svm: &ten {max_seeds: 10}
      linear-probe: *ten
      knn-smooth: *ten
      dyngraph-bert inductive: {max_seeds: {ohsumed: 1, r8: 1}}
      dyngraph-bert transductive: &one_small {max_seeds: 1, encoder: &small sentence-transformers/all-MiniLM-L6-v2}
      bertgcn: *one_small
      setfit: &long_texts {max_seeds: {ohsumed: 1, r8: 1}}
      sthgn-style: *long_texts
      knn-distill: {settings: {student_encoder: *small}}
  label_budget:
    max_seeds: 3
    rows:
      textcnn: *one
      sthgn-style: *one
      dyngraph-bert: *one_small
      # An epoch has 2 to 40 times as many steps here. With the paper's 20, this line would cost 30 core-hours.
      dyngraph-bert label_share=0.*: {settings: {epochs: 4}}
  ablation:
    max_seeds: 1
    rows:
      dyngraph-bert: {encoder: *small}
      dyngraph-bert full: &claimed {max_seeds: {agnews: 3, dblp: 3}}
      dyngraph-bert v1: *claimed
  neighbours: &three_small
    max_seeds: 3
    rows: {dyngraph-bert: {encoder: *small}}
  threshold: *three_small
  mixing: *three_small
