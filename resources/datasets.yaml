# How each published corpus is cleaned and split. `source` names its files in sources.yaml.
# `settings` go to every model that has them, or to the one that they name.
# `supervised` splits follow Zhao et al. 2021, `few_label` ones Perin et al. 2025, and `short_text` ones Liu et al. 2025.
r8:
  title: R8
  source: r8
  cleaning: &filtered {tokeniser: paper, drop_stop_words: true, min_count: 5, count_on: corpus}
  settings: &reuters
    max_words: 100
    max_tokens: 256
    # Its released code's recipe. On validation that is the better one for R8, and the worse for MR.
    tensorgcn: {normalise: false, learning_rate: 0.0002, patience: 1000, watch: loss}
  caveat: {few_label: &drawn 'a random draw at the sizes of Perin et al. 2025, not their rows'}
  splits:
    supervised: &shipped {test: shipped, keep_repeats_together: false}
    few_label: {<<: *shipped, labels_per_class: 10, validation: 1000}
r52:
  title: R52
  source: r52
  cleaning: *filtered
  settings: *reuters
  splits:
    supervised: *shipped
agnews:
  title: AG News
  source: agnews
  cleaning: *filtered
  settings: {max_words: 50, max_tokens: 64}
  caveat: a seeded sample of 19,600 of the articles, not the papers' rows
  splits:
    supervised: {sample_per_class: 4000, test: 4800, keep_repeats_together: false}
    few_label: {<<: *shipped, labels_per_class: 10, validation: 1000, total: 8000}
mr:
  title: MR
  source: mr
  cleaning: &unfiltered {tokeniser: paper}
  splits:
    supervised: *shipped
    short_text: &twenty {test: 0, labels_per_class: 20, validation_per_class: 20, keep_repeats_together: false}
searchsnippets:
  title: SearchSnippets
  source: searchsnippets
  cleaning: *unfiltered
  settings: {max_tokens: 64}
  caveat:
    supervised: a random split at the sizes of Zhao et al. 2021; the paper does not identify its split, and the split decides the score
    few_label: *drawn
  splits:
    supervised: {test: 3704, keep_repeats_together: false}
    few_label: {<<: *shipped, labels_per_class: 8, validation: 1000}
    short_text: *twenty
searchsnippets_shipped:
  title: SearchSnippets (shipped)
  source: searchsnippets
  cleaning: *unfiltered
  caveat: the corpus's own split, which is much harder than a random one
  splits:
    supervised: *shipped
sms:
  title: SMS
  source: sms
  cleaning: *unfiltered
  settings: {max_words: 50}
  caveat: a random split at the sizes of Zhao et al. 2021, with copies of some messages on both sides
  splits:
    supervised: {test: 1674, keep_repeats_together: false}
biomedical:
  title: Biomedical
  source: biomedical
  cleaning: *unfiltered
  caveat: a random split at the sizes of Zhao et al. 2021, not the paper's rows
  splits:
    supervised: {test: 6000, keep_repeats_together: false}
biomedical_ordered:
  title: Biomedical (ordered)
  source: biomedical
  cleaning: *unfiltered
  caveat: >-
    tests on the last 30% of each class in file order, which is our inference of the split of Zhao et al. 2021, and was
    found from test scores
  splits:
    supervised: {test: 0.3, test_from_end: true, keep_repeats_together: false}
ohsumed:
  title: Ohsumed
  source: ohsumed
  cleaning: {<<: *filtered, count_on: training}
  settings: {max_tokens: 288}
  caveat: {few_label: *drawn}
  splits:
    supervised: *shipped
    few_label: {<<: *shipped, labels_per_class: 9, validation: 1000}
dblp:
  title: DBLP
  source: dblp
  cleaning: *unfiltered
  settings: {max_tokens: 32}
  caveat: {few_label: *drawn}
  splits:
    supervised: *shipped
    few_label: {<<: *shipped, labels_per_class: 20, validation: 1000, total: 24000}
trec:
  title: TREC
  source: trec
  cleaning: *unfiltered
  splits:
    supervised: *shipped
stackoverflow:
  title: StackOverflow
  source: stackoverflow
  cleaning: *unfiltered
banking77:
  title: Banking77
  source: banking77
  cleaning: *unfiltered
  splits:
    supervised: *shipped
tagmynews:
  title: TagMyNews
  source: tagmynews
  cleaning: *unfiltered
  splits:
    supervised: *shipped
    short_text: *twenty
twitter:
  title: Twitter
  source: twitter
  cleaning: *unfiltered
  settings:
    simstc: {min_count: 1, drop_stop_words: false}  # As in its released code.
  caveat: an emoticon in the text gives away the label
  splits:
    supervised: *shipped
    short_text: *twenty
ohsumed_titles:
  title: Ohsumed (titles)
  source: ohsumed_titles
  cleaning: *unfiltered
  caveat: {short_text: '460 training and 460 validation labels, about in proportion to class size, since a class has only 19 rows'}
  splits:
    supervised: *shipped
    short_text: {test: 6481, validation: 460, keep_repeats_together: false}
