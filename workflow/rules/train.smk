TRAIN_OUTPUT = "results/cache/train/{dataset}/{model}/seeds{seeds}-{key}.done"
CHOICE_OUTPUT = "results/cache/choose_setting/{name}-{key}.json"


rule train:
    """Runs of one model on one dataset. Each goes to results/runs as it finishes, and is never repeated."""
    input:
        get_inputs(TRAIN_OUTPUT),
    output:
        TRAIN_OUTPUT,
    log:
        "results/logs/train/{dataset}/{model}/seeds{seeds}-{key}.log",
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
        "{params.python:q} -P -m tgbench.job {params.manifest:q} --build {output:q} --threads {params.threads} --log {log:q}"


rule choose_setting:
    """The validation scores of a tuned model's trials. The jobs of its remaining seeds train the best setting."""
    input:
        get_inputs(CHOICE_OUTPUT),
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
        "{params.python:q} -P -m tgbench.job {params.manifest:q} --build {output:q} --log {log:q}"
