"""Each probe aims at a file or a server that its test made, and each hog stops by itself."""

import json
import os
import socket
import stat
import subprocess
import sys
import textwrap
import uuid

import psutil
import pytest

from connectors.contract import Done, File, Refused
from connectors.sandbox import SandboxConnector
from tests.support.gate import wait_for
from tests.support.running import alive

pytestmark = pytest.mark.usefixtures("bubblewrap")

WORKER = """
import asyncio, sys
from connectors.sandbox.cell import Cell, Limits
asyncio.run(Cell(script=sys.argv[1], limits=Limits(seconds=60, memory=2**28, processes=8, output=1)).run())
"""
PROBES = """
import json, os, socket
def works(action):
    try:
        action()
        return True
    except OSError:
        return False
"""


@pytest.fixture
def run(connect):
    def run(source, files=(), seconds=60, **config):
        sandbox = connect(SandboxConnector, **{"time": "50s", **config})
        arguments = {"source": PROBES + textwrap.dedent(source), "inputs": [{}] * len(files)}
        return sandbox.send("code.run", "", arguments, files={"inputs": files}, seconds=seconds)

    return run


def printed(outcome):
    assert isinstance(outcome, Done) and outcome.result["exit_code"] == 0, outcome
    return json.loads(outcome.result["stdout"])


def test_code_reads_its_inputs_and_leaves_outputs(run):
    done = run(
        """
        import multiprocessing, sqlite3, subprocess, sys, zoneinfo
        with multiprocessing.get_context("fork").Pool(2) as pool:
            total = sum(pool.map(int, open("/inputs/prix é.csv").read().split()))
        subprocess.run([sys.executable, "-c", f"open('total.txt', 'w').write('{total}')"], check=True)
        print("€", total)
        """,
        [File("prix é.csv", "text/csv", b"40\n2\n")],
    )
    assert done.result == {"exit_code": 0, "stdout": "€ 42\n", "stderr": "", "truncated": False, "artifacts": []}
    assert [(file.name, file.content) for file in done.files] == [("total.txt", b"42")]


def test_code_that_fails_shows_why_and_leaves_nothing(run):
    done = run("open('half.txt', 'w').write('x'); 1 / 0")
    assert (done.result["exit_code"], done.files) == (1, [])
    assert done.result["stderr"].endswith("ZeroDivisionError: division by zero\n")
    assert "warden" not in done.result["stderr"]
    assert run("raise SystemExit(7)").result["exit_code"] == 7


def test_it_sees_no_profile_key_socket_or_other_runs_file(run, tmp_path, services):
    profile = tmp_path / ".config/chromium/Default/Cookies"
    profile.parent.mkdir(parents=True)
    profile.write_text("session")
    run("open('/tmp/left.txt', 'w'); open('/dev/shm/left', 'w'); open('kept.txt', 'w')", [File("a.txt", "", b"a")])
    [database] = (services.home.path / "postgres").glob(".s.PGSQL.*[0-9]")
    outside = [str(profile), services.environment["AGENTGATE_PAYLOAD_KEY_FILE"], str(database), __file__]
    assert all(map(os.path.exists, outside))
    paths = [*outside, "/tmp/left.txt", "/dev/shm/left", "/outputs/kept.txt", "/inputs/a.txt"]

    assert printed(run(f"print(json.dumps([path for path in {paths} if os.path.lexists(path)]))")) == []


def test_it_sees_no_environment_process_or_descriptor_of_the_workers(run, monkeypatch):
    monkeypatch.setenv("PROVIDER_TOKEN", secret := uuid.uuid4().hex)
    seen = printed(
        run("""
        pids = sorted(name for name in os.listdir("/proc") if name.isdigit())
        open_files = [fd for fd in range(3, 256) if works(lambda: os.fstat(fd))]
        started_with = []
        for pid in pids:
            works(lambda: started_with.append(open(f"/proc/{pid}/environ").read()))
        capabilities = [line.split()[1] for line in open("/proc/self/status") if line.startswith("CapEff")]
        print(json.dumps([dict(os.environ), pids, open_files, int(*capabilities, 16), os.getuid(), started_with]))
        """)
    )
    assert seen[:4] == [{}, ["1", "2"], [], 0]
    assert seen[4] != 0 and secret not in str(seen)


def test_it_reaches_no_server_on_loopback(run):
    abstract = f"\0{uuid.uuid4().hex}"
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(abstract)
        unix.listen()
        source = f"""
        print(json.dumps([
            works(lambda: socket.create_connection({tcp.getsockname()}, 5)),
            works(lambda: socket.socket(socket.AF_UNIX).connect({abstract!r})),
        ]))
        """
        assert printed(run(source)) == [False, False]
        for server in (tcp, unix):
            server.setblocking(False)
            with pytest.raises(BlockingIOError):
                server.accept()


def test_it_writes_only_to_its_own_folders(run):
    paths = ["/inputs/a.txt", "/inputs/b", "/code/main.py", "/new", "/dev/new", "/tmp/new", "/outputs/new.txt"]
    source = f"print(json.dumps([path for path in {paths} if works(lambda: open(path, 'w'))]))"
    assert printed(run(source, [File("a.txt", "", b"a")])) == ["/tmp/new", "/outputs/new.txt"]
    assert printed(run("print(json.dumps(bool(os.statvfs(os.__file__).f_flag & os.ST_RDONLY)))")) is True


def test_it_gets_no_new_namespace_and_no_uncounted_memory(run):
    source = """
    import ctypes
    print(json.dumps([ctypes.CDLL(None).unshare(0x10000000), works(lambda: os.memfd_create("x"))]))
    """
    assert printed(run(source)) == [-1, False]


def descendants():
    """Without those of the tests' PostgreSQL, which starts processes when it likes."""
    children = [child for child in psutil.Process().children() if child.name() != "postgres"]
    return {each for child in children for each in (child, *child.children(recursive=True))}


def test_an_endless_loop_is_ended_with_its_children(run):
    before = descendants()
    source = """
    import signal
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if os.fork() == 0:
        os.setsid()
    os.close(1), os.close(2)
    signal.alarm(30)
    while True: pass
    """
    assert run(source, time="500ms") == Refused("The code ran past its limit of 0.5 seconds; nothing of it was kept.")
    assert descendants() <= before


def test_a_child_does_not_outlive_the_code(run):
    marker = f"30.{uuid.uuid4().int % 10**9}"
    assert run(f"import subprocess; subprocess.Popen(['/bin/sleep', '{marker}'])", time="20s").result["exit_code"] == 0
    assert not [each for each in psutil.process_iter(["cmdline"]) if marker in (each.info["cmdline"] or ())]


def test_the_code_dies_with_its_worker():
    worker = subprocess.Popen([sys.executable, "-c", WORKER, "import time; time.sleep(60)"])
    try:
        family = wait_for(lambda: (found := psutil.Process(worker.pid).children(recursive=True))[2:] and found)
    finally:
        worker.kill()
        worker.wait()
    wait_for(lambda: not any(map(alive, family)), 30)


def test_a_memory_hog_is_ended(run):
    alone = run("hoard = [b'x' * 2**20 for _ in range(300)]", memory_mib=128)
    assert alone.result["exit_code"] == 1 and "MemoryError" in alone.result["stderr"]

    together = "import time; os.fork(); os.fork(); hoard = b'x' * 70 * 2**20; time.sleep(30)"
    assert "more than its limit of 128 MiB of memory" in run(together, memory_mib=128).reason


def test_processes_are_limited_even_for_root(run):
    source = """
    import time
    print(sum(works(lambda: os.fork() or (time.sleep(30), os._exit(0))) for _ in range(40)))
    """
    assert 0 < printed(run(source, processes=8)) < 8


def test_output_is_bounded_while_it_is_written(run):
    source = """
    def fill(path):
        with open(path, "wb", buffering=0) as file:
            works(lambda: [file.write(b"x" * 2**20) for _ in range(80)])
        size = os.path.getsize(path)
        os.remove(path)
        return size // 2**20
    print([fill("big.txt"), fill("/tmp/big")])
    """
    assert printed(run(source, output_mib=2)) == [2, 64]
    flood = run("print('x' * 5_000_000)").result
    assert (flood["stdout"], flood["truncated"], flood["exit_code"]) == ("x" * 2**16, True, 0)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("os.symlink('/inputs/a.txt', 'a.txt')", "'a.txt' as a link"),
        ("open('a.txt', 'w'); os.link('a.txt', 'b.txt')", "'a.txt' as a link"),
        ("os.mkfifo('pipe.txt')", "special file"),
        ("socket.socket(socket.AF_UNIX).bind('socket.txt')", "special file"),
        ("os.mkdir('more')", "a folder"),
        ("open('sparse.txt', 'w').truncate(60 * 2**20)", "50 MiB of outputs"),
        ("[open(f'{n}.txt', 'w') for n in range(21)]", "the limit is 20"),
        ("import time; [os.mknod(f'/tmp/{n}') for n in range(11000)]; time.sleep(30)", "10000 files"),
    ],
)
def test_unfit_outputs_are_refused(run, source, reason):
    assert reason in run(source, [File("a.txt", "", b"a")]).reason


def test_without_a_sandbox_nothing_runs(run, monkeypatch, tmp_path):
    source = f"open({str(tmp_path / 'ran')!r}, 'w')"
    monkeypatch.setenv("AGENTGATE_BUBBLEWRAP", str(program := tmp_path / "bwrap"))
    assert "bubblewrap is not installed" in run(source).reason

    program.write_text("#!/bin/sh\necho 'bwrap: No permissions to create a new namespace' >&2; exit 1")
    program.chmod(stat.S_IRWXU)
    assert run(source) == Refused(
        "The sandbox is not available, so nothing was run: bwrap: No permissions to create a new namespace."
    )
    assert not (tmp_path / "ran").exists()
