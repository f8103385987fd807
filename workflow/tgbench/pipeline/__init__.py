"""The Snakemake interface: the jobs that targets need, their manifest, and the progress shown in the terminal."""
