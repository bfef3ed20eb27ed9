"""Slips of the hand, old pages and lost sessions decide nothing, and lose nothing that was typed."""

import re

import pytest
from playwright.sync_api import expect

from approvals.accounts import admit
from ledger.models import Token
from tests.approvals.review.test_conversation import say
from tests.browser.checks import PHONE
from tests.support import files
from tests.support.console import lose, page_of, review_notes
from tests.support.gate import NOTE
from tests.support.people import PASSWORD, person

pytestmark = pytest.mark.slow

APPROVE, WAITING = re.compile("^Approve"), "awaiting_approval"


@pytest.fixture
def notes(gate):
    review_notes(gate)
    return lambda count: [gate.propose() for _ in range(count)]


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_in_a_batch_the_letters_of_a_reason_are_not_keys(gate, browse, notes):
    by_key, by_mouse, approved, left = notes(4)
    page = browse(gate, "rita")
    page.goto(f"/t/{gate.slug}/review")
    press(page, "j", "r", *"bad", "Escape")
    page.get_by_role("article").nth(1).get_by_label("Reject").click()
    press(page, *"a hoax", "Enter", "j", "a", "Control+Enter")
    expect(page.get_by_text("You approved 1 and rejected 2.")).to_be_visible()
    assert gate.get(by_key)["detail"].endswith("The reason given: bad")
    assert gate.get(by_mouse)["detail"].endswith("The reason given: a hoax")
    assert [gate.state(each) for each in (approved, left)] == ["authorized", WAITING]


def test_without_scripts_enter_on_a_choice_submits_no_batch(gate, browse, notes):
    [command] = notes(1)
    page = browse(gate, "rita", java_script_enabled=False)
    page.goto(f"/t/{gate.slug}/review")
    page.get_by_label("Approve").check()
    press(page, "Enter")
    page.get_by_label("Reject").check()
    page.get_by_role("button", name="Submit my decisions").click()
    expect(page.get_by_text("You rejected")).to_be_visible()
    assert gate.state(command) == "rejected"


def test_no_way_of_typing_turns_a_rejection_into_an_approval(gate, browse, notes):
    page = browse(gate, "rita")
    for keys in (
        ["a", *"no", "Tab", "Tab", "Control+Enter"],
        ["a", "Tab", "Tab", *"bad", "Control+Enter"],
        ["r", *"no", "Tab", "Enter"],
    ):
        [command] = notes(1)
        page.goto(page_of(command))
        press(page, *keys)
        expect(page.get_by_text("You rejected")).to_be_visible()
        assert gate.state(command) == "rejected"

    page.goto(page_of(notes(1)[0]))
    # Outside the field, and in one step, so that no pause splits the word.
    page.evaluate("""() => {
        for (const key of "bad") document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
    }""")
    expect(page.locator("#decision [data-submit]")).to_have_count(0)


@pytest.mark.parametrize("scripts", [True, False])
def test_a_second_click_does_not_land_on_the_next_command(gate, browse, notes, scripts):
    first, second = notes(2)
    page = browse(gate, "rita", java_script_enabled=scripts, viewport={"width": 1280, "height": 1400})
    browser, approve = page.context.new_cdp_session(page), page.get_by_role("button", name=APPROVE)
    browser.send("Animation.enable")
    browser.send("Animation.setPlaybackRate", {"playbackRate": 0})  # the next page stays in its first moment
    page.goto(page_of(first))
    approve.click()
    page.wait_for_url(f"**{page_of(second)}")
    approve.click(force=True)
    page.get_by_label("Comment").fill("Read now.")
    assert [gate.state(first), gate.state(second)] == ["authorized", WAITING]
    browser.send("Animation.setPlaybackRate", {"playbackRate": 1})
    approve.click()
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()


def test_a_double_click_and_a_reload_issue_one_token(gate, browse):
    page = browse(gate, "omar")
    page.goto(f"/t/{gate.slug}/agents")
    page.get_by_role("button", name="Issue").first.dblclick()
    expect(page.locator(".secret")).to_be_visible()
    page.reload()
    expect(page.get_by_text("That form had been sent already")).to_be_visible()
    with gate.scope():
        assert Token.objects.filter(tenant_id=gate.id).count() == 1


def test_an_approval_from_before_a_twin_was_paid_is_asked_again(gate, crm, browse):
    review_notes(gate)
    earlier = gate.propose(NOTE, {"body": "Refund"})
    page = browse(gate, "rita")
    page.goto(page_of(earlier))
    gate.work_until(gate.approve(gate.propose(NOTE, {"body": "Refund"}), by="omar"), "succeeded")
    expect(page.get_by_text("There is news of an identical command.")).to_be_visible()
    page.get_by_label("Comment").fill("Looks right.")
    page.get_by_role("button", name=APPROVE).click()
    expect(page.get_by_role("alert")).to_contain_text("No vote was cast")
    expect(page.locator("#decision")).to_contain_text("That command has succeeded.")
    expect(page.get_by_label("Comment")).to_have_value("Looks right.")
    gate.work()
    assert (gate.state(earlier), len(crm.effects)) == (WAITING, 1)


def test_after_the_session_has_ended_no_vote_is_cast_and_the_comment_is_kept(gate, browse, notes):
    [command] = notes(1)
    admit(rita := person(gate, "rita"), PASSWORD)
    page = browse(gate, "rita", java_script_enabled=False)
    page.goto(page_of(command))
    page.get_by_label("Comment").fill("Checked twice.")
    page.context.clear_cookies(name="sessionid")
    page.get_by_role("button", name=APPROVE).click()
    page.fill("[name=login]", rita.user.email)
    page.fill("[name=password]", PASSWORD)
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("No vote was cast.")
    expect(page.get_by_label("Comment")).to_have_value("Checked twice.")
    assert gate.state(command) == WAITING


def test_a_sign_in_from_another_tab_casts_no_vote_and_keeps_the_comment(gate, browse, notes):
    [command] = notes(1)
    page = browse(gate, "rita")
    page.goto(page_of(command))
    page.get_by_label("Comment").fill("Checked twice.")
    page.context.add_cookies([{"name": "csrftoken", "value": "n" * 32, "url": page.url.partition("/commands")[0]}])
    page.get_by_role("button", name=APPROVE).click()
    page.get_by_role("link", name="Open the page again").click()
    expect(page.get_by_label("Comment")).to_have_value("Checked twice.")
    assert gate.state(command) == WAITING


def test_a_page_is_not_loaded_again_under_the_cursor(gate, browse, notes):
    [command] = notes(1)
    page = browse(gate, "rita")
    page.goto(page_of(command))
    page.get_by_label("Comment").click()
    say(gate, command, "Is this usual?", "omar")
    expect(page.get_by_text("This command has changed.")).to_be_visible()
    page.keyboard.type("rather not")
    expect(page.get_by_label("Comment")).to_have_value("rather not")


def test_a_page_still_follows_its_command_after_a_download(make_gate, browse):
    gate = make_gate(files.tenant_with(mail=files.smtp("smtp://127.0.0.1:9")))
    command = gate.propose(files.SEND, files.mail(files.upload(gate)), resource="")
    page = browse(gate, "rita")
    page.goto(page_of(command))
    with page.expect_download():
        page.get_by_role("link", name="Download").click()
    gate.act("cancel", command, by="support-bot")
    expect(page.get_by_text("This command has changed.")).to_be_visible()


def test_a_note_outlives_a_reload_and_the_form_that_it_was_typed_in(make_crm, make_gate, clock, browse):
    crm = make_crm(deduplicates=False, lookup=False)
    gate = make_gate(crm)
    command = lose(gate, crm, gate.propose())
    clock.advance(gate, minutes=1)  # or the page would load itself again when the command settles
    page = browse(gate, "rita")
    page.goto(page_of(command))
    page.get_by_label("How do you know?").fill("Not in the CRM.")
    page.reload()
    expect(page.get_by_label("How do you know?")).to_have_value("Not in the CRM.")
    gate.act("reconcile", command, by="omar", outcome="succeeded", note="Found it.")
    expect(page.get_by_text("What you typed was not saved: Not in the CRM.")).to_be_visible()
    expect(page.locator("#correction-note")).to_have_value("")


def test_skipping_warns_and_keeps_choices_and_ten_decisions_get_one_summary(gate, browse, notes):
    commands = notes(11)
    page = browse(gate, "rita", viewport=PHONE)
    page.goto(f"/t/{gate.slug}/review")
    press(page, *["j", "a", "Escape"] * 10)
    skip, asked = page.get_by_role("link", name="Skip to the next 10"), []
    page.once("dialog", lambda dialog: asked.append(dialog.message) or dialog.accept())
    skip.click()
    expect(page.get_by_role("article")).to_have_count(1)
    assert "count only once you submit them" in asked[0]
    page.go_back()
    expect(page.get_by_role("radio", name="Approve", checked=True)).to_have_count(10)
    page.get_by_role("button", name="Submit my decisions").click()
    expect(page.get_by_role("status")).to_have_text(["You approved 10. Queued to be sent: 10."])
    assert [gate.state(each) for each in commands] == ["authorized"] * 10 + [WAITING]
