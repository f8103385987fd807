DEPENDENCIES_OUTPUT = "results/cache/dependencies/{dataset}-{key}.parquet"


rule dependencies:
    """Each text's syntactic edges."""
    input:
        corpus=get_inputs(DEPENDENCIES_OUTPUT, "corpus"),
        parser=get_inputs(DEPENDENCIES_OUTPUT, "parser"),
    output:
        DEPENDENCIES_OUTPUT,
    log:
        "results/logs/dependencies/{dataset}-{key}.log",
    conda:
        ENVIRONMENT
    resources:
        **get_resources(DEPENDENCIES_OUTPUT),
    params:
        python=PYTHON,
        manifest=get_manifest_path,
    shell:
        "{params.python:q} -P -m tgbench.job parse {output:q} --manifest {params.manifest:q} --log {log:q}"


EMBEDDINGS_OUTPUT = "results/cache/embeddings/{dataset}-{key}.safetensors"


rule embeddings:
    """Each text's sentence embedding, from which the neighbour graphs are built."""
    input:
        corpus=get_inputs(EMBEDDINGS_OUTPUT, "corpus"),
        encoder=get_inputs(EMBEDDINGS_OUTPUT, "encoder"),
    output:
        EMBEDDINGS_OUTPUT,
    log:
        "results/logs/embeddings/{dataset}-{key}.log",
    conda:
        ENVIRONMENT
    threads: get_threads(EMBEDDINGS_OUTPUT)
    resources:
        **get_resources(EMBEDDINGS_OUTPUT),
    params:
        python=PYTHON,
        manifest=get_manifest_path,
    shell:
        "{params.python:q} -P -m tgbench.job embed {output:q} --manifest {params.manifest:q} --threads {threads} --log {log:q}"


TEXT_GRAPH_OUTPUT = "results/cache/text_graph/{name}-{key}.npz"


rule text_graph:
    """The nodes and edges of one kind of graph, from which its PyTorch Geometric objects are made."""
    input:
        corpus=get_inputs(TEXT_GRAPH_OUTPUT, "corpus"),
        tokens=get_inputs(TEXT_GRAPH_OUTPUT, "clean"),
        stop_words=get_inputs(TEXT_GRAPH_OUTPUT, "download"),
        dependencies=get_inputs(TEXT_GRAPH_OUTPUT, "dependencies"),
        embeddings=get_inputs(TEXT_GRAPH_OUTPUT, "embeddings"),
    output:
        TEXT_GRAPH_OUTPUT,
    log:
        "results/logs/text_graph/{name}-{key}.log",
    conda:
        ENVIRONMENT
    resources:
        **get_resources(TEXT_GRAPH_OUTPUT),
    params:
        python=PYTHON,
        manifest=get_manifest_path,
    shell:
        "{params.python:q} -P -m tgbench.job build-graph {output:q} --manifest {params.manifest:q} --log {log:q}"


rule graphs:
    """Every kind of graph for each of the config's datasets, and a table of their statistics."""
    input:
        graphs=get_graph_table_inputs,
    output:
        GRAPH_TABLE_OUTPUTS,
    log:
        f"results/logs/graphs/{Path(REPORT_DIRECTORY).name}.log",
    conda:
        ENVIRONMENT
    params:
        python=PYTHON,
        manifest=get_manifest_path,
    shell:
        "{params.python:q} -P -m tgbench.job write-graph-table --manifest {params.manifest:q} --log {log:q}"
