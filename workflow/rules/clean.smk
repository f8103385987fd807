CORPUS_OUTPUT = "results/cache/corpus/{dataset}-{key}.parquet"


rule corpus:
    """A source as one table: id, text, label, shipped part."""
    input:
        files=get_inputs(CORPUS_OUTPUT, "download"),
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
        "{params.python:q} -P -m tgbench.job read-corpus {output:q} --manifest {params.manifest:q} --log {log:q}"


CLEAN_OUTPUT = "results/cache/clean/{dataset}-{key}.parquet"


rule clean:
    """Each text's tokens, before any is removed."""
    input:
        corpus=get_inputs(CLEAN_OUTPUT, "corpus"),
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
        "{params.python:q} -P -m tgbench.job tokenise {output:q} --manifest {params.manifest:q} --log {log:q}"
