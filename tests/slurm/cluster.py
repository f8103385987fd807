"""A real SLURM of one node, which listens on loopback alone and leaves nothing behind."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

# Snakemake's plugin drops SLURM_CONF before it calls srun, so the file must be where SLURM looks by itself.
CONFIG = Path("/etc/slurm/slurm.conf")
OTHER_CONFIGS = [
    Path("/etc/slurm-llnl/slurm.conf"),
    Path("/run/slurm/conf/slurm.conf"),
    Path("/usr/local/etc/slurm.conf"),
]
PROGRAMS = ["munged", "slurmctld", "slurmd", "sbatch"]
SETTINGS = """
ClusterName=tgbench
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={directory}/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherFrequency=1
JobAcctGatherParams=OverMemoryKill
AccountingStorageType=accounting_storage/none
SlurmdParameters=config_overrides
ReturnToService=2
StateSaveLocation={directory}
SlurmdSpoolDir={directory}/spool
SlurmctldPidFile={directory}/slurmctld.pid
SlurmdPidFile={directory}/slurmd.pid
NodeName={host} NodeAddr=127.0.0.1 CPUs=3 RealMemory=32000
PartitionName=main Nodes=ALL Default=YES MaxTime=INFINITE State=UP
"""


def get_skip_reason():
    """Return the reason why no cluster may be started on this machine, or None."""
    if os.environ.get("SLURM_CONF") or any(map(os.path.lexists, [CONFIG, *OTHER_CONFIGS])):
        return "This machine already has a SLURM configuration, which this test will not touch."
    if not all(map(shutil.which, PROGRAMS)):
        return "Install SLURM first. On Debian: apt-get install munge slurmctld slurmd slurm-client"
    return "Starting SLURM needs root. Use a container or a machine that you can discard." if os.geteuid() else None


def run_command(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=60).stdout.strip()


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"The condition was not met within timeout={timeout} seconds."
        time.sleep(0.3)
    return result


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def run_one_node_cluster(directory):
    with ExitStack() as cleanup:

        def start_daemon(*command):
            log = cleanup.enter_context((directory / f"{command[0]}.log").open("w"))
            daemon = cleanup.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
            cleanup.callback(daemon.terminate)

        (directory / "spool").mkdir()
        (directory / "munge.key").touch(0o600)
        (directory / "munge.key").write_bytes(os.urandom(128))
        host = socket.gethostname().partition(".")[0]
        (directory / "slurm.conf").write_text(
            SETTINGS.format(host=host, directory=directory, ports=[find_free_port(), find_free_port()])
        )
        CONFIG.symlink_to(directory / "slurm.conf")
        cleanup.callback(CONFIG.unlink)

        files = [f"--{kind}-file={directory}/munge.{kind}" for kind in ("key", "pid", "seed")]
        start_daemon("munged", "--foreground", "--force", f"--socket={directory}/munge.socket", *files)
        wait_until((directory / "munge.socket").exists)
        start_daemon("slurmctld", "-D")
        start_daemon("slurmd", "-D")
        wait_until(lambda: run_command("sinfo", "--noheader", "--format=%t") == "idle")
        cleanup.callback(wait_until, lambda: not run_command("squeue", "--noheader"))
        cleanup.callback(run_command, "scancel", "--partition=main")
        yield
