# Follows priorities strictly, so that every cell gets its first seed early.
scheduler: tgbench
keep-going: true
show-failed-logs: true
# A file appears only once it is complete, and its name holds all that determines it. So one that exists is right.
ignore-incomplete: true
rerun-triggers: mtime
