import csv
import io
import json
import re
from functools import partial

import pytest
from django.contrib.auth.models import Permission, User
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from agentgate.admin import auditing, changelist, urls
from approvals.accounts import mail
from approvals.notifications.models import Destination
from ledger.audit import checkpoints, signatures
from ledger.audit.verify_export import verify_export
from ledger.models import Event, TenantUserGrant
from ledger.security import tokens
from ledger.tenants.scope import find_tenant
from tests.support.gate import at_once
from tests.support.people import person, signed_in, visitor
from tests.support.record import lengthen, rows_read, tamper

COMMANDS = "/admin/ledger/command/"
LISTS = [
    f"/admin/ledger/{name}/" for name in ("command", "decision", "attempt", "event", "principal", "token", "pause")
]
LISTS += ["/admin/notifications/destination/"]


@pytest.fixture
def omar(gate):
    return signed_in(gate, "omar")


@pytest.fixture
def done(gate):
    proposed = gate.propose(arguments={"body": "a private word"}, key="order-7", labels=["ticket:9"])
    return gate.work_until(proposed, "succeeded")


def post(browser, gate, path, **form):
    return browser.post(path, {"tenant": gate.slug, **form})


def with_role(gate, role):
    gate.file["people"]["fay"]["roles"] = [role]
    gate.apply()
    return signed_in(gate, "fay")


def events(gate, kind):
    with gate.scope():
        return list(Event.objects.filter(kind=kind).order_by("id"))


def listed(browser, **query):
    return [str(command.id) for command in browser.get(COMMANDS, query).context["cl"].result_list]


def every_path(gate, command, name="fay", routes=urls.pages):
    things = {"object_id": command["id"], "command_id": command["id"], "name": name}
    things["hint"] = gate.token()[: tokens.HINT_LENGTH]
    for route in routes:
        if hasattr(route, "url_patterns"):
            yield from every_path(gate, command, name, route.url_patterns)
        else:
            yield reverse(f"admin:{route.name}", kwargs={part: things[part] for part in route.pattern.converters})


def test_every_route_sends_nobody_and_tokens_to_sign_in(gate, done):
    for path in every_path(gate, done):
        for method in (visitor().get, visitor().post):
            answer = method(path, headers={"Authorization": f"Bearer {gate.token('omar')}"}, follow=True)
            assert answer.request["PATH_INFO"] == "/accounts/login/", path


def test_every_route_refuses_a_person_without_a_role_even_a_superuser(gate, done):
    rita = signed_in(gate, "rita")
    User.objects.filter(id=person(gate, "rita").user_id).update(is_staff=True, is_superuser=True)
    for path in every_path(gate, done):
        assert rita.get(path, follow=True).status_code == 403, path
        assert rita.post(path, {"tenant": gate.slug}, follow=True).status_code == 403, path


def test_no_route_shows_or_changes_anything_for_another_tenants_admin(gate, done, omar, make_gate, crm):
    other = make_gate(crm)
    stranger = signed_in(other, "omar")
    gate.file["agents"]["private-bot"] = gate.file["agents"]["support-bot"]
    gate.apply()
    post(omar, gate, "/admin/pause/", subject="agent:private-bot", reason="Testing.")
    paths = list(every_path(gate, done, "private-bot"))
    of_objects = [path for path in paths if re.search(f"{done['id']}|private-bot|revoke", path)]
    for path in of_objects:  # each is there, for the tenant's own admin
        assert (post(omar, gate, path) if "payloads" in path else omar.get(path)).status_code == 200, path
    with gate.scope():
        Destination.objects.create(tenant_id=gate.id, route="private-route")
        before = Event.objects.count()
    private = f"{gate.slug}|order-7|private-bot|private-route|{gate.token()[:15]}|{done['id']}/change"
    for path in LISTS:  # each has a row that would give itself away
        assert re.search(private, re.search('id="result_list".*</table>', omar.get(path).text, re.DOTALL)[0]), path

    form = {"subject": "agent:private-bot", "reason": "Testing.", "format": "csv"}
    for path in paths:
        answers = [stranger.get(path), stranger.get(path, {"q": done["id"]}), post(stranger, other, path, **form)]
        for answer in answers:
            shown = answer.getvalue().decode().replace("person or agent as &#x27;private-bot", "")  # their own words
            assert not re.search(private, shown), path
        if path in of_objects:
            assert {answer.status_code for answer in answers} - {405} == {404}, path
        named = path.replace("/admin/", f"/admin/t/{gate.slug}/")
        assert stranger.get(path, {"tenant": gate.slug}).status_code == stranger.get(named).status_code == 404, path
        assert post(stranger, gate, path, **form).status_code == stranger.post(named, form).status_code == 403, path
    with gate.scope():
        assert Event.objects.count() == before


@pytest.fixture
def other(gate, omar, make_gate, crm):
    """A second tenant, which Omar has joined too."""
    other = make_gate(crm)
    other.file["people"]["omar"]["email"] = person(gate, "omar").user.email
    other.apply()
    assert other.slug not in omar.get("/admin/").text
    signed_in(other, "omar")
    return other


def test_every_link_and_form_keeps_to_the_tenant_in_the_address(gate, done, omar, other):
    gate.act("revise", gate.awaiting(), arguments={"credit": 1})
    post(omar, gate, "/admin/pause/", subject="tenant", reason="Testing.")
    omar.get("/admin/", {"tenant": other.slug})
    home, seen = f"/admin/t/{gate.slug}/", set()
    waiting = {home}
    while waiting:
        seen.add(address := waiting.pop())
        page = omar.get(address)
        assert page.status_code == (405 if "/payloads/" in address else 200), address
        links = set(re.findall(r'(?:href|action)="(/admin/[^"]*)"', page.text)) - {f"/admin/t/{other.slug}/"}
        assert [link for link in links if not link.startswith(home)] == [], address
        waiting |= links - seen
    assert len(seen) > 20


def test_an_address_without_a_tenant_leads_to_one_with_it(gate, done, omar, other):
    for slug in (other.slug, gate.slug):
        assert omar.get("/admin/", {"tenant": slug}).url == f"/admin/t/{slug}/"
        assert omar.get(COMMANDS, {"q": "order-7"}).url == f"/admin/t/{slug}/ledger/command/?q=order-7"
    assert done["id"] in omar.get(f"{COMMANDS}{done['id']}/change/", follow=True).text


def test_a_form_acts_in_the_tenant_that_it_names_and_never_in_a_guessed_one(gate, omar, other):
    omar.get("/admin/", {"tenant": other.slug})
    bare, named = "/admin/issue-token/support-bot/", f"/admin/t/{gate.slug}/issue-token/support-bot/"
    refused = omar.post(bare), omar.post(f"{bare}?tenant={other.slug}"), post(omar, other, named)
    assert [answer.status_code for answer in refused] == [403] * 3
    assert omar.post(named).status_code == post(omar, gate, bare).status_code == 200
    assert [len(events(each, "token.issued")) for each in (gate, other)] == [2, 0]


def test_the_admin_asks_for_a_required_second_factor(gate, omar):
    gate.apply(require_mfa=True)
    assert omar.get(COMMANDS).url.startswith("/accounts/2fa/totp/activate/")


@pytest.mark.parametrize(
    ("role", "allowed"),
    [
        ("admin", {"invite", "issue-token", "revoke-token", "pause", "resume", "ledger/principal", "ledger/token"}),
        ("operator", {"pause", "resume"}),
        ("auditor", {"payloads", "export", "verify", "ledger/principal", "ledger/token"}),
    ],
)
def test_each_role_reaches_only_its_own_pages(gate, done, role, allowed):
    gate.file["connections"]["crm"]["visible_to"] = ["leads"]
    fay = with_role(gate, role)
    allowed |= {"ledger/command", "ledger/decision", "ledger/attempt", "ledger/event", "ledger/pause", "notifications"}
    for path in set(every_path(gate, done)) - {"/admin/"}:
        answer = fay.get(path)
        assert (answer.status_code != 403) == path.removeprefix("/admin/").startswith(tuple(allowed)), path
        if path in LISTS[:4] or path.endswith("change/"):
            assert (done["id"] in answer.text) == (role == "auditor"), path


def test_nothing_on_record_can_be_edited(gate, done, omar):
    page = f"{COMMANDS}{done['id']}"
    assert [post(omar, gate, path, state="failed").status_code for path in (f"{page}/change/", COMMANDS)] == [405, 405]
    assert {omar.get(path).status_code for path in (f"{page}/delete/", f"{COMMANDS}add/", f"{page}/history/")} == {404}


def test_search_and_filters(gate, done, omar):
    waiting = gate.awaiting(labels=["order-7"], resource="43")
    for term in (
        done["id"],
        done["digest"],
        done["digest"].removeprefix("sha256:"),
        " ticket:9 ",
        f"…{done['id'][-8:]}",
        done["receipt"],
        "42",
    ):
        assert listed(omar, q=term) == [done["id"]], term
    assert listed(omar, days="1") == [waiting["id"], done["id"]]
    assert listed(omar, q="order-7") == listed(omar, q="label:ticket:9") == [done["id"]]
    assert listed(omar, q="label: order-7") == listed(omar, q="resource:43") == [waiting["id"]]
    assert 'href="?q=label%3Aorder-7"' in omar.get(COMMANDS, {"q": "order-7"}).text
    assert listed(omar, state="awaiting_approval") == listed(omar, action=waiting["action"]) == [waiting["id"]]
    assert listed(omar, agent=gate.member("rita-desktop").id) == listed(omar, q="a private word") == []
    assert {e.command_id.hex for e in omar.get(LISTS[3], {"q": "ticket:9"}).context["cl"].result_list} == {
        done["id"].replace("-", "")
    }


def test_a_search_by_id_key_digest_or_receipt_reads_no_other_command(gate, done, omar, owner_db):
    lengthen(owner_db, done, 2000)
    receipt = f"note-of-{gate.slug}"  # every test's provider gives the same first receipt
    tamper(
        owner_db, "UPDATE ledger_command SET receipt = %(receipt)s WHERE id = %(id)s", receipt=receipt, id=done["id"]
    )
    owner_db.execute("ANALYZE ledger_command")
    for term in (done["id"], "order-7", done["digest"], receipt):
        assert listed(omar, q=term) == [done["id"]]
        assert rows_read(partial(omar.get, COMMANDS, {"q": term})) < 100, term


def test_odd_queries_are_refused_without_an_error(gate, done, omar):
    for path in LISTS:
        for query in ("q=%00", "p=99999", "agent=x", "days=1e9", "o=99.-x", "tenant_id=1", "_to_field=id"):
            assert omar.get(f"{path}?{query}").status_code in (200, 302, 400), (path, query)
    assert omar.get(LISTS[4], {"user__password__startswith": "m"}).status_code == 400
    assert omar.get(f"{COMMANDS}not-an-id/change/").status_code == 404


def test_a_commands_page_has_its_parts_but_no_payload(gate, omar):
    command = gate.awaiting({"email": "private@acme.example"}, labels=["<i>\u202e"])
    gate.approve(command)
    gate.work()
    page = omar.get(f"{COMMANDS}{command['id']}/change/").text
    for part in ("edits (review)", "1 from leads", "rita", "http/1", "command.succeeded", "&lt;i&gt;", "U+202E"):
        assert part in page
    assert not re.search("private@|<i>|\u202e", page)


def test_viewing_a_payload_needs_its_permission_and_is_on_record(gate, done, omar):
    path = f"/admin/payloads/{done['id']}/"
    assert (omar.get(path).status_code, events(gate, "payload.viewed")) == (405, [])
    assert "a private word" in post(omar, gate, path).text
    assert [(str(e.command_id), e.actor) for e in events(gate, "payload.viewed")] == [(done["id"], "omar")]
    assert "The record is intact" in post(omar, gate, "/admin/verify/").text

    granted = TenantUserGrant.objects.filter(content_object_id=gate.id)
    granted.filter(
        permission__in=Permission.objects.filter(codename="view_payload", content_type__model="tenant")
    ).delete()
    assert post(omar, gate, path).status_code == 403
    assert b"private" not in post(omar, gate, "/admin/export/", format="csv", payloads="on").getvalue()


def test_an_export_follows_the_search_and_verifies(gate, done, omar):
    gate.propose()
    checkpoints.sign_now(find_tenant(gate.slug))
    for query, count in (("", 2), ("?q=order-7", 1)):
        lines = post(omar, gate, f"/admin/export/{query}", format="jsonl").getvalue().splitlines()
        assert verify_export(lines, signatures.own_public_keys()).commands == count
    assert len(post(omar, gate, "/admin/export/", format="csv", until="2001-01-01").getvalue().splitlines()) == 1
    assert b"a private word" in post(omar, gate, "/admin/export/", format="csv", payloads="on").getvalue()
    assert [event.actor for event in events(gate, "audit.payloads_exported")] == ["omar"]


def test_verifying_names_a_break_and_never_calls_a_part_the_whole(gate, done, omar, owner_db, monkeypatch):
    monkeypatch.setattr(auditing, "VERIFYING_SECONDS", -1)
    assert "too long to verify here" in post(omar, gate, "/admin/verify/").text
    owner_db.execute("SET session_replication_role = replica")
    owner_db.execute("UPDATE ledger_event SET actor = 'x' WHERE command_id = %s AND sequence = 2", [done["id"]])
    assert f"broken at command {done['id']}" in post(omar, gate, "/admin/verify/").text


def test_an_admin_issues_and_revokes_a_token(gate, omar):
    secret = post(omar, gate, "/admin/issue-token/support-bot/", days=30).context["secret"]
    assert tokens.authenticate_all([secret])[0].id == gate.member("support-bot").id
    page = omar.get(LISTS[5]).text
    assert secret not in page
    post(omar, gate, re.search(r'href="([^"]+)">Revoke', page)[1])
    assert tokens.authenticate_all([secret])[0] is None
    assert [e.actor for kind in ("token.issued", "token.revoked") for e in events(gate, kind)] == ["omar", "omar"]


def test_an_admin_never_sees_an_invitations_link(gate, omar, request):
    for page in (omar.get("/admin/invite/rita/"), post(omar, gate, "/admin/invite/rita/")):
        assert "/accounts/join/" not in page.text
        assert f"agentgate invite {gate.slug} rita" in page.text
    assert events(gate, "person.invited") == []
    mail_server = request.getfixturevalue("mail_server")
    assert "/accounts/join/" not in omar.get(post(omar, gate, "/admin/invite/rita/").url).text
    [sent] = mail_server.to(person(gate, "rita").user.email)
    assert visitor().get(re.search(r"/accounts/join/\w+", sent.text)[0]).status_code == 200


def test_an_invitation_whose_mail_fails_changes_nothing(gate, omar, mail_server):
    def links_work():
        mails = mail_server.to(person(gate, "rita").user.email)
        return [visitor().get(re.search(r"/accounts/join/\w+", each.text)[0]).status_code == 200 for each in mails]

    assert "a link is out" not in omar.get(LISTS[4]).text
    post(omar, gate, "/admin/invite/rita/")
    mail_server.answer = "550 No"
    assert "was not sent" in post(omar, gate, "/admin/invite/rita/").text
    assert (links_work(), len(events(gate, "person.invited"))) == ([True], 1)
    assert omar.get(LISTS[4]).text.count("a link is out") == 1
    mail_server.answer = "250 OK"
    post(omar, gate, "/admin/invite/rita/")
    assert (links_work(), len(events(gate, "person.invited"))) == ([False, True], 2)


def test_a_link_that_was_mailed_to_a_former_address_opens_nothing(gate, omar, mail_server, monkeypatch):
    def send_and_readdress(*message):
        send(*message)
        gate.file["people"]["rita"]["email"] = f"new@{gate.slug}.example"
        gate.apply()

    send = mail.send
    monkeypatch.setattr(mail, "send", send_and_readdress)
    assert "the link is not valid" in post(omar, gate, "/admin/invite/rita/").text
    assert visitor().get(re.search(r"/accounts/join/\w+", mail_server.messages[0].text)[0]).status_code == 404


@pytest.mark.parametrize(
    ("page", "kind"), [("issue-token/support-bot", "token.issued"), ("invite/rita", "person.invited")]
)
def test_a_form_that_arrives_several_times_at_once_is_acted_on_once(gate, omar, mail_server, page, kind):
    address = f"/admin/t/{gate.slug}/{page}/"
    form = {"csrfmiddlewaretoken": re.search(r'csrfmiddlewaretoken" value="(\w+)', omar.get(address).text)[1]}
    at_once(*[partial(omar.post, address, form)] * 4)
    omar.post(address, form)
    assert (len(events(gate, kind)), len(mail_server.messages)) == (1, int(kind == "person.invited"))


def test_an_edited_command_is_found_and_exported_whole_by_anything_that_identifies_it(gate, omar):
    first = gate.awaiting(key="order-8", evidence=[{"title": "Ticket", "text": "Charged twice."}])
    second = gate.act("revise", first, arguments={"credit": 5}).json()
    third = gate.act("revise", second, arguments={"credit": 6}).json()
    gate.act("comments", third, text="Is six enough?")
    gate.act("reject", third, comment="=Too little.")
    chain = [first["id"], second["id"], third["id"]]
    for term in ("order-8", second["id"], third["digest"]):
        assert listed(omar, q=term) == chain[::-1], term
    exported = post(omar, gate, "/admin/export/?q=order-8", format="csv", payloads="on").getvalue()
    rows = list(csv.DictReader(io.StringIO(exported.decode("utf-8-sig"))))
    assert [(row["id"], row["key"]) for row in rows] == [(each, "order-8") for each in chain]
    said = [(each["by"], each["text"]) for each in json.loads(rows[2]["comments"])]
    assert said == [("rita", "Is six enough?"), ("rita", "=Too little.")]
    assert "Charged twice." in rows[0]["evidence"]
    checkpoints.sign_now(find_tenant(gate.slug))
    lines = post(omar, gate, "/admin/export/?q=order-8", format="jsonl").getvalue()
    assert verify_export(lines.splitlines(), signatures.own_public_keys()).commands == lines.count(b'"order-8"') == 3


def test_days_in_the_wrong_order_are_refused(gate, done, omar):
    refused = post(omar, gate, "/admin/export/", format="csv", since="2030-02-01", until="2030-01-31")
    assert (refused.status_code, "cannot be before the first day" in refused.text) == (400, True)
    assert post(omar, gate, "/admin/export/", format="csv", since="2030-02-01", until="2030-02-01").streaming


def test_each_search_box_says_what_it_finds(gate, omar):
    for path in LISTS[:6]:
        hint = re.search(r'<div class="help">(.*?)</div>', omar.get(path, {"q": "x"}).text, re.DOTALL)[1]
        assert ("None" in hint, "as a <a" in hint) == (False, path in LISTS[:4]), path


def test_an_operator_pauses_and_resumes(gate):
    fay, command = with_role(gate, "operator"), gate.propose()
    assert "Say why" in post(fay, gate, "/admin/pause/", subject="connection:crm", reason=" ").text
    post(fay, gate, "/admin/pause/", subject="connection:crm", reason="Maintenance.")
    gate.work()
    assert gate.state(command) == "authorized"
    assert "connection crm" in fay.get(LISTS[6]).text
    assert "no such connection" in post(fay, gate, "/admin/pause/", subject="connection:erp", reason="Slow.").text
    assert "not paused" in post(fay, gate, "/admin/resume/", subject="tenant").text
    post(fay, gate, "/admin/resume/", subject="connection:crm")
    gate.work_until(command, "succeeded")


def test_queries_do_not_grow_with_rows_and_no_count_is_whole(gate, done, omar, monkeypatch):
    def queries():
        omar.get("/admin/")
        with CaptureQueriesContext(connection) as made:
            assert {omar.get(path).status_code for path in LISTS} == {200}
        return [query["sql"] or "" for query in made]

    few = queries()
    for number in range(6):
        gate.file["people"][f"p{number}"] = {"email": f"p{number}@{gate.slug}.example"}
        gate.apply()
        gate.token(f"p{number}")
        gate.propose()
    gate.work()
    monkeypatch.setattr(changelist, "MOST_COUNTED", 5)
    many = queries()
    assert len(many) == len(few)
    assert ["LIMIT 5" in sql for sql in many if sql.startswith("SELECT COUNT")] == [True] * len(LISTS)
    assert "These are the newest 5" in omar.get(COMMANDS).text


def test_an_admin_cannot_get_a_token_that_votes_as_someone_else(gate, omar):
    assert post(omar, gate, "/admin/issue-token/rita/").status_code == 403
    assert events(gate, "token.issued") == []
    assert re.findall(r"/issue-token/([^/]+)/", omar.get(LISTS[4]).text) == ["rita-desktop", "support-bot"]
