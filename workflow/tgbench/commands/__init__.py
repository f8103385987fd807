"""One module for each subcommand, and the modules that they share. `tgbench.cli` declares the options."""
