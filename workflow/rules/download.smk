DOWNLOAD_OUTPUT = "resources/downloads/{file}"


rule download:
    """A pinned file, from the mirror or the network. Its progress bar also goes to the terminal."""
    output:
        DOWNLOAD_OUTPUT,
    log:
        "results/logs/download/{file}.log",
    conda:
        ENVIRONMENT
    params:
        python=PYTHON,
        manifest=get_manifest_path,
    shell:
        "{params.python:q} -P -m tgbench.job {params.manifest:q} --build {output:q} 2>&1 | tee {log:q} >&2"


ENCODER_OUTPUT = "results/cache/encoder/{name}-{key}"


rule encoder:
    """One commit of an encoder from the hub."""
    output:
        directory(ENCODER_OUTPUT),
    log:
        "results/logs/encoder/{name}-{key}.log",
    conda:
        ENVIRONMENT
    params:
        python=PYTHON,
        manifest=get_manifest_path,
    shell:
        "{params.python:q} -P -m tgbench.job {params.manifest:q} --build {output:q} --log {log:q}"


PARSER_OUTPUT = "results/cache/parser/{name}-{key}"


rule parser:
    """spaCy's model, extracted from its wheel."""
    input:
        get_inputs(PARSER_OUTPUT),
    output:
        directory(PARSER_OUTPUT),
    log:
        "results/logs/parser/{name}-{key}.log",
    conda:
        ENVIRONMENT
    params:
        python=PYTHON,
        manifest=get_manifest_path,
    shell:
        "{params.python:q} -P -m tgbench.job {params.manifest:q} --build {output:q} --log {log:q}"


VECTORS_OUTPUT = "results/cache/vectors/{name}-{key}"


rule vectors:
    """Word vectors from any source, as one matrix."""
    input:
        get_inputs(VECTORS_OUTPUT),
    output:
        directory(VECTORS_OUTPUT),
    log:
        "results/logs/vectors/{name}-{key}.log",
    conda:
        ENVIRONMENT
    resources:
        **get_resources(VECTORS_OUTPUT),
    params:
        python=PYTHON,
        manifest=get_manifest_path,
    shell:
        "{params.python:q} -P -m tgbench.job {params.manifest:q} --build {output:q} --log {log:q}"


CORPUS_VECTORS_OUTPUT = "results/cache/corpus_vectors/{dataset}-{key}"


rule corpus_vectors:
    """The word vectors of one corpus's tokens, which is all that the built-in models read."""
    input:
        get_inputs(CORPUS_VECTORS_OUTPUT),
    output:
        directory(CORPUS_VECTORS_OUTPUT),
    log:
        "results/logs/corpus_vectors/{dataset}-{key}.log",
    conda:
        ENVIRONMENT
    params:
        python=PYTHON,
        manifest=get_manifest_path,
    shell:
        "{params.python:q} -P -m tgbench.job {params.manifest:q} --build {output:q} --log {log:q}"
