CORPUS_OUTPUT = "results/cache/corpus/{dataset}-{key}.parquet"


rule corpus:
    """A source as one table: id, text, label, shipped part."""
    input:
        get_inputs(CORPUS_OUTPUT),
    output:
        CORPUS_OUTPUT,
    log:
        "results/logs/corpus/{dataset}-{key}.log",
    conda:
        ENVIRONMENT
    params:
        python=PYTHON,
        manifest=get_manifest_path,
    shell:
        "{params.python:q} -P -m tgbench.job {params.manifest:q} --build {output:q} --log {log:q}"


SPLIT_OUTPUT = "results/cache/split/{dataset}-seed{seed}-{key}.parquet"


rule split:
    """Each row's role at one seed."""
    input:
        get_inputs(SPLIT_OUTPUT),
    output:
        SPLIT_OUTPUT,
    log:
        "results/logs/split/{dataset}-seed{seed}-{key}.log",
    conda:
        ENVIRONMENT
    params:
        python=PYTHON,
        manifest=get_manifest_path,
    shell:
        "{params.python:q} -P -m tgbench.job {params.manifest:q} --build {output:q} --log {log:q}"


CLEAN_OUTPUT = "results/cache/clean/{dataset}-{key}.parquet"


rule clean:
    """Each text's tokens, before any is removed."""
    input:
        get_inputs(CLEAN_OUTPUT),
    output:
        CLEAN_OUTPUT,
    log:
        "results/logs/clean/{dataset}-{key}.log",
    conda:
        ENVIRONMENT
    params:
        python=PYTHON,
        manifest=get_manifest_path,
    shell:
        "{params.python:q} -P -m tgbench.job {params.manifest:q} --build {output:q} --log {log:q}"


AUGMENT_OUTPUT = "results/cache/augment/{dataset}-seed{seed}-{key}.parquet"


rule augment:
    """Augmented copies of a split's training texts."""
    input:
        get_inputs(AUGMENT_OUTPUT),
    output:
        AUGMENT_OUTPUT,
    log:
        "results/logs/augment/{dataset}-seed{seed}-{key}.log",
    conda:
        ENVIRONMENT
    params:
        python=PYTHON,
        manifest=get_manifest_path,
    shell:
        "{params.python:q} -P -m tgbench.job {params.manifest:q} --build {output:q} --log {log:q}"
