WINDOW_GRAPHS_OUTPUT = "results/cache/window_graphs/{dataset}-{key}.parquet"


rule window_graphs:
    """Each text's word nodes, and the positions that give their edges."""
    input:
        get_inputs(WINDOW_GRAPHS_OUTPUT),
    output:
        WINDOW_GRAPHS_OUTPUT,
    log:
        "results/logs/window_graphs/{dataset}-{key}.log",
    conda:
        ENVIRONMENT
    params:
        python=PYTHON,
        manifest=get_manifest_path,
    shell:
        "{params.python:q} -P -m tgbench.job {params.manifest:q} --build {output:q} --log {log:q}"


DEPENDENCIES_OUTPUT = "results/cache/dependencies/{dataset}-{key}.parquet"


rule dependencies:
    """Each text's syntactic edges."""
    input:
        get_inputs(DEPENDENCIES_OUTPUT),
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
        "{params.python:q} -P -m tgbench.job {params.manifest:q} --build {output:q} --log {log:q}"


EMBEDDINGS_OUTPUT = "results/cache/embeddings/{dataset}-{key}.safetensors"


rule embeddings:
    """Each text's sentence embedding, from which the neighbour graphs are built."""
    input:
        get_inputs(EMBEDDINGS_OUTPUT),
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
        "{params.python:q} -P -m tgbench.job {params.manifest:q} --build {output:q} --threads {threads} --log {log:q}"


TEXT_GRAPH_OUTPUT = "results/cache/text_graph/{name}-{key}.npz"


rule text_graph:
    """The nodes and edges of one kind of graph, from which its PyTorch Geometric objects are made."""
    input:
        get_inputs(TEXT_GRAPH_OUTPUT),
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
        "{params.python:q} -P -m tgbench.job {params.manifest:q} --build {output:q} --log {log:q}"


rule graphs:
    """Every kind of graph for each of the config's datasets, and a table of their statistics."""
    input:
        get_graph_table_inputs,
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
        "{params.python:q} -P -m tgbench.job {params.manifest:q} --graph-table --log {log:q}"
