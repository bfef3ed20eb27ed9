"""The quickstart's second half, typed into a shell as it stands, with a real FastAPI app and the filesystem server."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect
from ruamel.yaml import YAML

from agentgate.ops.embedded.ports import free_port
from tests.support.gate import wait_for
from tests.support.live import examples
from tests.support.mcp_servers import reference_server
from tests.support.people import PASSWORD
from tests.support.third_party import HttpServer

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400)]


def block(language, word):
    [found] = [each for each in examples("quickstart.md", language) if word in each]
    return found


class Orders(HttpServer):
    health = "/openapi.json"

    def __init__(self, folder):
        (folder / "orders.py").write_text(block("python", "FastAPI"))
        port = free_port()
        super().__init__("orders", [sys.executable, "-m", "uvicorn", "orders:app", f"--port={port}"], folder, port)


@pytest.fixture
def follow(tmp_path, web, processes):
    """Runs the page's commands for one file, and gives the link that they print last."""
    processes.worker()
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"

    def follow(file, old, new):
        script = "".join(block("sh", f"agentgate {verb} {file}") for verb in ("init", "apply")).replace(old, new)
        environment = os.environ | {"PATH": path, "AGENTGATE_URL": web.url, "no_proxy": "127.0.0.1"}
        done = subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert (done.returncode, "Warning" in done.stderr) == (0, False), done.stderr
        written, shown = (tmp_path / file).read_text(), block("yaml", f"tenant: {Path(file).stem}").replace(old, new)
        assert YAML().load(written) == YAML().load(shown)
        assert len([line for line in written.splitlines() if not line.lstrip().startswith("#")]) < 20
        return done.stdout.splitlines()[-1]

    return follow


def expect_diff(page, before, after):
    expect(page.locator(".row .old")).to_have_text([re.compile(before)])
    expect(page.locator(".row .new")).to_have_text([re.compile(after)])


def approve(page):
    page.get_by_role("button", name=re.compile("^Approve")).click()


def test_an_api_and_an_mcp_server_each_have_a_write_approved_from_its_diff(follow, browse, tmp_path):
    page = browse()
    with Orders(tmp_path) as orders:
        page.goto(follow("shop.yaml", "http://127.0.0.1:9000", orders.url))
        page.get_by_label("Password", exact=True).fill(PASSWORD)
        page.get_by_label("Password (again)").fill(PASSWORD)
        page.get_by_role("button", name="join").click()
        page.get_by_role("link", name="Update Order").click()
        expect_diff(page, "1 Old Road", "2 New Street")
        assert json.loads(orders.get("/orders/1"))["address"] == "1 Old Road"
        approve(page)
        wait_for(lambda: json.loads(orders.get("/orders/1")) == {"address": "2 New Street", "quantity": 2})

    (tmp_path / "node_modules").symlink_to(Path(reference_server("filesystem")).parents[1])
    page.goto(follow("office.yaml", "/home/you/first-gate", str(tmp_path)))
    page.get_by_role("button", name="Join").click()
    page.get_by_role("link", name="write_file").click()
    expect_diff(page, "Lunch is at noon", "Lunch is at one")
    note = tmp_path / "notes/today.txt"
    note.write_text("Lunch is off.\n")
    with page.expect_navigation():
        approve(page)
    page.locator("#tabs").get_by_role("link", name="Inbox").click()  # a quick worker's successor is shown at once
    expect(page).to_have_title(re.compile(r"^\(1\) Inbox"))
    assert note.read_text() == "Lunch is off.\n"
    page.locator("[data-item]").click()
    expect_diff(page, "Lunch is off", "Lunch is at one")
    approve(page)
    wait_for(lambda: note.read_text() == "Lunch is at one.\n")
