"""A real Slurm of one node, in namespaces of its own: it sees no network but its loopback, and ends as a whole."""

import getpass
import os
import secrets
import shlex
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

SEARCH_PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"
AS_USER = os.getuid() != 0
UNSHARE = ["unshare", *["--map-current-user", "--keep-caps"] * AS_USER, "--net", "--uts", "--pid", "--mount-proc"]
UNSHARE += ["--kill-child"]

# Nothing else is in the namespace, so Slurm's usual ports are free. The node claims more cores than it has.
CONFIG = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
PlugStackConfig=/dev/null
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerType=sched/builtin
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
SlurmdParameters=config_overrides
MpiDefault=pmix
MessageTimeout=60
ReturnToService=2
EnforcePartLimits=ALL
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8 State=UNKNOWN
PartitionName=all Nodes=localhost Default=YES State=UP
PartitionName=closed Nodes=localhost State=DOWN
"""

# getaddrinfo gives Slurm no IPv4 address where 127.0.0.1 is the only one.
START = """
ip link set lo up
ip address add 127.0.0.2/8 dev lo
hostname localhost
munged --foreground --force --key-file=munge.key --socket="$PWD/munge.socket" --pid-file=pid --seed-file=seed &
until [ -S munge.socket ]; do sleep 0.05; done
slurmctld -D &
slurmd -D -N localhost &
touch started
wait
"""


def obstacle():
    """Why this machine cannot have such a Slurm, or None."""
    for name in ["munged", "slurmctld", "slurmd", "sbatch", "unshare", "nsenter", "ip"]:
        if not shutil.which(name, path=SEARCH_PATH):
            return f"there is no {name}"
    return subprocess.run([*UNSHARE, "true"], capture_output=True, text=True).stderr or None


def write_clients(folder, holder):
    """Slurm's own commands, each entering the namespaces first."""
    [first] = Path(f"/proc/{holder}/task/{holder}/children").read_text().split()
    enter = ["nsenter", f"--target={first}", "--net", "--uts", *["--user", "--preserve-credentials"] * AS_USER]
    (folder / "bin").mkdir()
    for name in ["sbatch", "squeue", "scancel", "scontrol", "sinfo"]:
        line = shlex.join(["env", f"SLURM_CONF={folder}/slurm.conf", *enter, shutil.which(name)])
        (folder / "bin" / name).write_text(f'#!/bin/sh\nexec {line} "$@"\n')
        (folder / "bin" / name).chmod(0o755)


@contextmanager
def slurm_cluster():
    """Gives the folder of its commands."""
    with tempfile.TemporaryDirectory(prefix="slurm-") as name:  # short, for the sockets in it
        folder = Path(name)
        (folder / "slurm.conf").write_text(CONFIG.format(folder=folder, user=getpass.getuser()))
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(secrets.token_bytes(128))
        line = [*UNSHARE, "sh", "-ec", START]
        environment = {"PATH": SEARCH_PATH, "SLURM_CONF": str(folder / "slurm.conf")}
        with (folder / "log").open("w") as log:
            holder = subprocess.Popen(line, cwd=folder, env=environment, stdout=log, stderr=log)

        def wait_until(condition):
            end = time.monotonic() + 90
            while not condition():
                assert holder.poll() is None, (folder / "log").read_text()
                assert time.monotonic() < end, (folder / "log").read_text()
                time.sleep(0.1)

        try:
            wait_until((folder / "started").exists)
            write_clients(folder, holder.pid)
            state = [folder / "bin" / "sinfo", "--noheader", "--format=%t", "--partition=all"]
            wait_until(lambda: subprocess.run(state, capture_output=True, text=True).stdout.strip() == "idle")
            yield folder / "bin"
        finally:
            holder.kill()
            holder.wait()
