import pytest
from playwright.sync_api import expect

from tests.support.console import page_of, review_notes
from tests.support.gate import NOTE

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def notes_with_money(gate):
    note = gate.file["connections"]["crm"]["actions"]["note.create"]
    address = {"type": "object", "properties": {"zip": {"type": "string"}}}
    note["arguments"]["properties"] |= {"amount": {"type": "integer"}, "memo": {"type": ["string", "null"]}}
    note["arguments"]["properties"]["address"] = address
    note["money"] = {"amount": "EUR"}
    review_notes(gate)


def field(page, name):
    return page.get_by_label(name, exact=True)


def save(page):
    page.get_by_role("button", name="Save").click()


def latest(gate, command):
    return gate.get(gate.get(command)["latest"])


@pytest.mark.parametrize("scripts", [True, False])
def test_a_choice_wins_over_what_was_typed_before_it(gate, browse, scripts):
    command = gate.propose(NOTE, {"body": "Hello"})
    page = browse(gate, "rita", java_script_enabled=scripts)
    page.goto(page_of(command, "edit"))
    for name, typed in {"amount": "5", "memo": "Taken back", "extra": "1"}.items():
        field(page, name).fill(typed)
    page.get_by_label("Whether to send amount").select_option(label="Leave out")
    page.get_by_label("Whether to send memo").select_option(label="Send null")
    save(page)
    expect(page.get_by_text("Edited by rita")).to_be_visible()
    assert latest(gate, command)["arguments"] == {"body": "Hello", "memo": None, "extra": 1}


def test_an_edit_outlives_a_reload_but_not_being_given_up(gate, browse):
    page = browse(gate, "rita")
    page.goto(page_of(gate.propose(NOTE, {"body": "Hello"}), "edit"))
    field(page, "body").fill("Taken back")
    page.reload()
    expect(field(page, "body")).to_have_value("Taken back")
    page.get_by_role("link", name="Back").click()
    page.get_by_role("link", name="Edit", exact=True).click()
    page.wait_for_load_state()
    assert field(page, "body").input_value() == "Hello"


def test_mistakes_are_marked_and_what_cannot_be_undone_is_said_before_saving(gate, browse):
    large = {"name": "large", "actions": [NOTE], "when": "has(arguments.amount) && arguments.amount > 5000"}
    gate.apply(policy=[*gate.file["policy"], large | {"then": "deny"}])
    command = gate.propose(NOTE, {"body": "Pay\u202e", "amount": 100})
    follower = gate.propose(after=[command["id"]])
    page = browse(gate, "rita")
    page.goto(page_of(command, "edit"))
    expect(page.locator("form .unprinted")).to_have_text("U+202E")
    expect(page.get_by_text("Saving an edit cancels 1 other command")).to_be_visible()

    field(page, "amount").fill("12.50")
    save(page)
    expect(page.locator(".errorlist")).to_contain_text("1250 is 12.50 EUR")
    page.wait_for_load_state()  # Ctrl+Enter needs the scripts
    field(page, "amount").fill("9000")
    field(page, "address").fill('{"zip": 1}')
    page.keyboard.press("Control+Enter")
    expect(page.locator(".errorlist")).to_contain_text("address.zip")
    expect(page.locator("[aria-invalid=true]")).to_be_focused()
    field(page, "address").fill("")
    save(page)
    expect(page.get_by_text("This edit would not be sent.")).to_be_visible()
    assert [gate.state(command), gate.state(follower)] == ["awaiting_approval"] * 2

    field(page, "amount").fill("1250")
    save(page)
    expect(page.get_by_text("Edited by rita")).to_be_visible()
    assert (latest(gate, command)["arguments"]["amount"], gate.state(follower)) == (1250, "cancelled")
