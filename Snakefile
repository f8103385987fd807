# TextGraphBench. Every study, dataset, table and figure is a target; config/README.md lists the settings.

from snakemake.utils import min_version

min_version("9.27")


configfile: Path(workflow.basedir, "config", "config.yaml")


include: "workflow/rules/common.smk"


rule all:
    input:
        REPORT_OUTPUTS,


rule prepare:
    input:
        lambda _: get_paths(get_planner().list_prepared_steps()),


for target in TARGET_NAMES:

    rule:
        name:
            target
        input:
            REPORT_OUTPUTS,


include: "workflow/rules/download.smk"
include: "workflow/rules/clean.smk"
include: "workflow/rules/graphs.smk"
include: "workflow/rules/train.smk"
include: "workflow/rules/report.smk"


onstart:
    start_workflow()


onsuccess:
    finish_workflow()


onerror:
    report_failed_workflow()
