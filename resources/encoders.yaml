# The commit of each hub model that a default or a shipped config names. Changing one retrains the runs that use it.
answerdotai/ModernBERT-base: 8949b909ec900327062f0ebf497f51aef5e6f0c8
google-bert/bert-base-uncased: 86b5e0934494bd15c9632b12f734a8a67f723594
intfloat/e5-small-v2: ffb93f3bd4047442299a41ebb6fa998a38507c52
sentence-transformers/all-MiniLM-L6-v2: 1110a243fdf4706b3f48f1d95db1a4f5529b4d41
sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2: e8f8c211226b894fcb81acc59f3b34ba3efd5f42
