import re
import signal

import httpx2
import pytest

from tests.support.running import Running, agentgate, bare_environment

pytestmark = pytest.mark.slow

UPDATE = {"email": "billing@northwind.example", "credit": 900}


def get(url, **options):
    return httpx2.get(url, trust_env=False, **options).raise_for_status()


def told(demo):
    demo.said("Ctrl-C stops it")
    return re.findall(r"AgentGate: (\w+)\.", demo.output)[:6]


def provider(demo, title):
    return demo.said(rf"{title}: (http\S+)")[1]


def effects(demo, title):
    return [(effect["kind"], effect["contact"]) for effect in get(f"{provider(demo, title)}/effects").json()]


def test_the_demo_tells_its_story_once(tmp_path):
    environment = bare_environment(tmp_path / "home", AGENTGATE_CHROMIUM=str(tmp_path / "not-needed"))
    real = {"DATABASE_URL": "postgresql:///real?host=/not/for/the/demo"}

    with Running("demo", "--port", "0", env=environment | real, log=tmp_path / "first") as demo:
        assert told(demo) == ["succeeded", "awaiting_approval", "denied", "succeeded", "unknown", "awaiting_approval"]
        assert effects(demo, "Practice CRM") == [("note", "42"), ("note", "43")]
        assert effects(demo, "Legacy CRM") == [("note", "44")]
        password = demo.said(r"Password: (\S+)")[1]
        pages = re.findall(rf"{demo.address}(/\S+)", demo.output)[:6]
        assert demo.stop(signal.SIGINT) == 0

    with Running("demo", "--port", "0", env=environment, log=tmp_path / "second") as demo:
        assert told(demo) == ["succeeded", "awaiting_approval", "denied", "succeeded", "unknown", "awaiting_approval"]
        assert re.findall(rf"{demo.address}(/\S+)", demo.output)[:6] == pages
        assert demo.said(r"Password: (\S+)")[1] == password
        assert effects(demo, "Practice CRM") == [("note", "42"), ("note", "43")]
        assert effects(demo, "Legacy CRM") == [("note", "44")]

        token = agentgate("token", "acme", "support-bot", env=environment).stdout.strip()
        headers = {"Authorization": f"Bearer {token}"}
        waiting = get(f"{demo.address}/api/v1/commands?state=awaiting_approval", headers=headers).json()["results"]
        assert UPDATE in [command["arguments"] for command in waiting]
        assert demo.stop() == 0
        assert "Traceback" not in demo.output
