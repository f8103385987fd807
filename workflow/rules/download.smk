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
        "{params.python:q} -P -m tgbench.job download {output:q} --manifest {params.manifest:q} 2>&1 | tee {log:q} >&2"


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
        "{params.python:q} -P -m tgbench.job download-encoder {output:q} --manifest {params.manifest:q} --log {log:q}"


PARSER_OUTPUT = "results/cache/parser/{name}-{key}"


rule parser:
    """spaCy's model, extracted from its wheel."""
    input:
        wheel=get_inputs(PARSER_OUTPUT, "download"),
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
        "{params.python:q} -P -m tgbench.job extract-parser {output:q} --manifest {params.manifest:q} --log {log:q}"


VECTORS_OUTPUT = "results/cache/vectors/{name}-{key}"


rule vectors:
    """Word vectors from any source, as one matrix."""
    input:
        source=get_inputs(VECTORS_OUTPUT, "download", "encoder"),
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
        "{params.python:q} -P -m tgbench.job convert-vectors {output:q} --manifest {params.manifest:q} --log {log:q}"


CORPUS_VECTORS_OUTPUT = "results/cache/corpus_vectors/{dataset}-{key}"


rule corpus_vectors:
    """The word vectors of one corpus's tokens, which is all that the built-in models read."""
    input:
        vectors=get_inputs(CORPUS_VECTORS_OUTPUT, "vectors"),
        tokens=get_inputs(CORPUS_VECTORS_OUTPUT, "clean"),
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
        "{params.python:q} -P -m tgbench.job select-vectors {output:q} --manifest {params.manifest:q} --log {log:q}"
