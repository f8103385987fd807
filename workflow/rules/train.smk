TRAIN_OUTPUT = "results/cache/train/{dataset}/{models}/seeds{seeds}-{key}.done"
CHOICE_OUTPUT = "results/cache/choose_setting/{name}-{key}.json"


rule train:
    """Runs on one dataset, with their splits, filtered words and augmented texts. Each run is saved as it finishes."""
    input:
        corpus=get_inputs(TRAIN_OUTPUT, "corpus"),
        tokens=get_inputs(TRAIN_OUTPUT, "clean"),
        word_lists=get_inputs(TRAIN_OUTPUT, "download"),
        vectors=get_inputs(TRAIN_OUTPUT, "vectors", "corpus_vectors"),
        encoder=get_inputs(TRAIN_OUTPUT, "encoder"),
        embeddings=get_inputs(TRAIN_OUTPUT, "embeddings"),
        dependencies=get_inputs(TRAIN_OUTPUT, "dependencies"),
        graphs=get_inputs(TRAIN_OUTPUT, "text_graph"),
        choice=get_inputs(TRAIN_OUTPUT, "choose_setting"),
    output:
        TRAIN_OUTPUT,
    log:
        "results/logs/train/{dataset}/{models}/seeds{seeds}-{key}.log",
    priority: lambda wildcards: get_job(TRAIN_OUTPUT, wildcards).priority
    conda:
        ENVIRONMENT
    threads: get_threads(TRAIN_OUTPUT)
    resources:
        **get_resources(TRAIN_OUTPUT),
    params:
        python=PYTHON,
        manifest=get_manifest_path,
        # A timing reserves every core, and uses one.
        threads=lambda wildcards, threads: 1 if get_job(TRAIN_OUTPUT, wildcards).is_timed else threads,
    shell:
        "{params.python:q} -P -m tgbench.job train {output:q} --manifest {params.manifest:q} --threads {params.threads} --log {log:q}"


rule choose_setting:
    """The validation scores of a tuned model's trials. The jobs of its remaining seeds train the best setting."""
    input:
        trials=get_inputs(CHOICE_OUTPUT, "train"),
        corpus=get_inputs(CHOICE_OUTPUT, "corpus"),
    output:
        CHOICE_OUTPUT,
    log:
        "results/logs/choose_setting/{name}-{key}.log",
    conda:
        ENVIRONMENT
    params:
        python=PYTHON,
        manifest=get_manifest_path,
    shell:
        "{params.python:q} -P -m tgbench.job choose-setting {output:q} --manifest {params.manifest:q} --log {log:q}"
