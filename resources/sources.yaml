# Every file that is downloaded. `name` is its path under resources/downloads and in a mirror directory.
# Without a `url` it comes from https://raw.githubusercontent.com/NAME. Credit and terms: docs/datasets.md.
# `fallbacks` are equivalent files, of which one on Hugging Face is tried before `url`. A mirror may have any of them.
r8:
  - name: yao8839836/text_gcn/962223652e9bb164ac2d83cd09fc7b8845ce860b/data/R8/train.txt
    checksum: sha256:3ed60c905aaa95b96c3fc4afb6d14ad2e20106c59c5b9dda950dcb3075eecfbe
  - name: yao8839836/text_gcn/962223652e9bb164ac2d83cd09fc7b8845ce860b/data/R8/test.txt
    checksum: sha256:2ba368c42e6808bc3dc68b8f7879eb07a2810ed137f0b304e2213b689677e561
r52:
  - name: chengsen/datasets/5e79a39a037efe86977a3427d3e5d9c84012413f/r52.zip
    checksum: sha256:475a57c52e4358d026a65e56102dc3f4d2b9066cf83aa174e2ac35b5b7448851
ohsumed:
  - name: chengsen/datasets/5e79a39a037efe86977a3427d3e5d9c84012413f/ohsumed.zip
    checksum: sha256:5b2e7033c6c15938140ce0dbba207a9035923d2ed500c50fcdd1a26fa5bad498
mr:
  - name: mnqu/PTE/7e13ee54a81da64f8bc8e9c0bf36b22910eec363/data/mr/text_train.txt
    checksum: sha256:489977e84cd6d57d0ab591b2ef733705ae48a959c7c736f57baca520a0894624
  - name: mnqu/PTE/7e13ee54a81da64f8bc8e9c0bf36b22910eec363/data/mr/label_train.txt
    checksum: sha256:907aa5c98d29cb760f81077d185ef27411cb1eac58be5eb5f564f8d23339a3ca
  - name: mnqu/PTE/7e13ee54a81da64f8bc8e9c0bf36b22910eec363/data/mr/text_test.txt
    checksum: sha256:aedd6f56eb6e48ba1ca5f960fbbf3c88dde0abddfb65bae7e13e39de69856676
  - name: mnqu/PTE/7e13ee54a81da64f8bc8e9c0bf36b22910eec363/data/mr/label_test.txt
    checksum: sha256:91d53aef668fc3c7168d9a75ed0d58223c70b6fdadb10d3776f9daa3ca94e2f8
dblp:
  - name: mnqu/PTE/7e13ee54a81da64f8bc8e9c0bf36b22910eec363/data/dblp/text_train.txt
    checksum: sha256:bc56845bae8501d3a2d6806021871c400587ea2977728b4b629c1655e41d710f
  - name: mnqu/PTE/7e13ee54a81da64f8bc8e9c0bf36b22910eec363/data/dblp/label_train.txt
    checksum: sha256:a1184eb942d1bf6e23f7ea39dabe29e935f31220ac8b48087712db3c6b4f12ef
  - name: mnqu/PTE/7e13ee54a81da64f8bc8e9c0bf36b22910eec363/data/dblp/text_test.txt
    checksum: sha256:7887356edf48118b9bb47be6122226e47d55268e1fd3d40a8827f347dfd49b02
  - name: mnqu/PTE/7e13ee54a81da64f8bc8e9c0bf36b22910eec363/data/dblp/label_test.txt
    checksum: sha256:efa304a21712a9bfa6133843bce677003162d8b9da4e1e91396f83c921ae3ea2
searchsnippets:
  - name: liafacom/dyngraph/6fb780a06b11dc3b835cb9dae8e6ac5e0a94b000/datasets/data-web-snippets/train.txt
    checksum: sha256:7b7853aae8670e3abb32db2fa679b24baaf7082402e0a288f91b4c458dc6b31e
  - name: liafacom/dyngraph/6fb780a06b11dc3b835cb9dae8e6ac5e0a94b000/datasets/data-web-snippets/test.txt
    checksum: sha256:c3477fa8b18fcf619c2c8a98f135d8ba4350c2894a86940c186e71ff9802151f
sms:
  - name: justmarkham/DAT8/ff04af83e8ac1409cd86f3cb3524e4141644c5a1/data/sms.tsv
    checksum: sha256:7d039a24a6083ed9ef0f806ebad56bbb976e3aeb8de05669173bfdc4996c239d
biomedical:
  - name: jacoxu/STC2/34a28c5a8cf2d6e1db300d32f271f6522db3bde5/dataset/Biomedical.txt
    checksum: sha256:5824b74b2064a6b2940b15ab30bab8abe1bd42aa1ec4089e62a0ba28efa2ba87
  - name: jacoxu/STC2/34a28c5a8cf2d6e1db300d32f271f6522db3bde5/dataset/Biomedical_gnd.txt
    checksum: sha256:3e3d2b77aefc232661bb5b1723f123f4b23cf654c777a4a8b6d3c1ef752f836f
agnews:
  - name: mhjabreel/CharCnn_Keras/555590db4219b1243abb1918effd6a7425a2d75f/data/ag_news_csv/test.csv
    checksum: sha256:521465c2428ed7f02f8d6db6ffdd4b5447c1c701962353eb2c40d548c3c85699
  - name: mhjabreel/CharCnn_Keras/555590db4219b1243abb1918effd6a7425a2d75f/data/ag_news_csv/classes.txt
    checksum: sha256:612dbfa932f07a6ed837295a7d5746ce7412e7bb4bc32ba919fdb3cda3a1b9b5
  - name: Nickeilf/DiffuseDef/2c887134e5b516ad160802494600e01fa4ad1f98/data/agnews/dev.txt
    checksum: sha256:b08ca137c61b72f9a3ba389cbdfed142b5dab82056b42788c6584ba6d90b6720
stackoverflow:
  - name: jacoxu/STC2/34a28c5a8cf2d6e1db300d32f271f6522db3bde5/dataset/StackOverflow.txt
    checksum: sha256:56fdb3932c6a2e35c1943b8a3d3c1cf51901fc1139e51b1587091898ffb22e86
  - name: jacoxu/STC2/34a28c5a8cf2d6e1db300d32f271f6522db3bde5/dataset/StackOverflow_gnd.txt
    checksum: sha256:ac6b52afbf696611680f8ea944be682bcdf1979b62fde2b5fa2a9dcc6ab8d7d3
trec:
  - name: harvardnlp/sent-conv-torch/d61ded09c99c0199d8c5bca946cd65864de2b296/data/raw/TREC.train
    checksum: sha256:9e4c8bdcaffb96ed61041bd64b564183d52793a8e91d84fc3a8646885f466ec3
  - name: harvardnlp/sent-conv-torch/d61ded09c99c0199d8c5bca946cd65864de2b296/data/raw/TREC.test
    checksum: sha256:033f22c028c2bbba9ca682f68ffe204dc1aa6e1cf35dd6207f2d4ca67f0d0e8e
banking77:
  - name: PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b/banking_data/train.csv
    checksum: sha256:b06e26ac675513959a63135f11b94ea7786ed02da65db93a5650d8838cbc664b
  - name: PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b/banking_data/test.csv
    checksum: sha256:d12d6e3bc4c3103966ae786dc435913c0c563dfa328f5a3646d0e62cfeeb474d
tagmynews:
  - name: KEAML-JLU/MI-DELIGHT/bf4cedfc2226c3bd396685570375acfafbe39afb/original_datasets/TagMyNews/TagMyNews_split.json
    checksum: sha256:8d6f29f63e434bf9d5eafb69e8d3b25895fd49dcf95ca0182bdcd1d1df05b72d
twitter:
  - name: KEAML-JLU/MI-DELIGHT/bf4cedfc2226c3bd396685570375acfafbe39afb/original_datasets/Twitter/twitter_split.json
    checksum: sha256:5e25291f2098734e1667471c9e0b7bdefbe320c820b9b297e0fc95295e2399b1
ohsumed_titles:
  - name: KEAML-JLU/MI-DELIGHT/bf4cedfc2226c3bd396685570375acfafbe39afb/original_datasets/Ohsumed/ohsumed_split.json
    checksum: sha256:89ac7aa7884f37a3d62db6d77d1df5ef7bb9d46dab2834437415dbf8d5c81e93
stop_words:
  - name: nltk/nltk_data/5db857e6f7df11eabb5e5665836db9ec8df07e28/packages/corpora/stopwords.zip
    checksum: sha256:15c94179887425ca1bedc265608cab9f27d650211f709bb929e320990a4b01d1
wordnet:
  - name: nltk/nltk_data/5db857e6f7df11eabb5e5665836db9ec8df07e28/packages/corpora/wordnet.zip
    checksum: md5:b3f38606f626e54c6f060548546f71f0
    unpacked_key: "a9520e63f0000fef"  # The key of the local copy that the recorded runs read.
glove:
  - name: stanfordnlp/glove/glove.6B.zip
    url: https://downloads.cs.stanford.edu/nlp/data/glove.6B.zip
    checksum: sha256:617afb2fe6cbd085c235baf7a465b96f4112bd7f7ccb2b2cbd649fed9cbcf2fb
    fallbacks:
      - url: https://huggingface.co/stanfordnlp/glove/resolve/1db2080b2d94def6e5b0386a523102f9d8849e9d/glove.6B.zip
        checksum: sha256:6471382cdd837544bf3ac72497a38715e845897d265b2b424b4761832009c837
en_core_web_sm:
  - name: explosion/spacy-models/en_core_web_sm-3.8.0-py3-none-any.whl
    url: https://github.com/explosion/spacy-models/releases/download/en_core_web_sm-3.8.0/en_core_web_sm-3.8.0-py3-none-any.whl
    checksum: sha256:1932429db727d4bff3deed6b34cfc05df17794f4a52eeb26cf8928f7c1a0fb85
    unpacked_key: "b7d37e224e93099b"
