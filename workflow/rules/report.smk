rule report:
    """Scores, tables, figures and the page, from every finished run, once the targets' runs are finished."""
    input:
        results=get_report_inputs,
    output:
        REPORT_OUTPUTS,
    log:
        f"results/logs/report/{Path(REPORT_DIRECTORY).name}.log",
    conda:
        ENVIRONMENT
    params:
        python=PYTHON,
        manifest=get_manifest_path,
    shell:
        "{params.python:q} -P -m tgbench.job write-report --manifest {params.manifest:q} --log {log:q}"


rule preview_report:
    """The same, early in a long workflow: as soon as every cell has its first seed."""
    input:
        first_seeds=lambda _: get_paths(get_planner().list_preview_inputs()),
    output:
        temp(touch(PREVIEW)),
    log:
        f"results/logs/report/{Path(REPORT_DIRECTORY).name}.preview.log",
    conda:
        ENVIRONMENT
    params:
        python=PYTHON,
        manifest=get_manifest_path,
    shell:
        "{params.python:q} -P -m tgbench.job write-report --manifest {params.manifest:q} --log {log:q}"


rule unselected_study:
    """A table or figure of a study that `run` does not list. From then on it is an output of `report`."""
    input:
        results=get_report_inputs,
    output:
        f"{REPORT_DIRECTORY}/{{directory}}/{{study}}.{{suffix}}",
    log:
        f"results/logs/report/{Path(REPORT_DIRECTORY).name}.{{directory}}.{{study}}.{{suffix}}.log",
    wildcard_constraints:
        directory="tables|figures",
        study="|".join(UNSELECTED_STUDIES) or "(?!)",
    conda:
        ENVIRONMENT
    params:
        python=PYTHON,
        manifest=get_manifest_path,
    shell:
        "{params.python:q} -P -m tgbench.job write-report --manifest {params.manifest:q} --log {log:q}"


rule unknown_target:
    """Never runs: it turns a misspelt target into a message with the nearest real one."""
    input:
        reject_target,
    output:
        "{name}",
    log:
        "results/logs/{name}.log",
