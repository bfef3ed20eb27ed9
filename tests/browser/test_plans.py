import pytest
from playwright.sync_api import expect

from tests.browser.checks import PHONE, assert_accessible, assert_fits
from tests.support import plans
from tests.support.plans import catalogue_file, price
from tests.support.shop import Shop

pytestmark = pytest.mark.slow


@pytest.fixture
def shop():
    with Shop() as started:
        yield started


@pytest.fixture
def gate(make_gate, shop):
    return make_gate(catalogue_file(shop))


def prices(shop):
    return [shop.orders[str(number)]["price"] for number in range(1, 6)]


def test_approving_with_a_row_left_out_and_reverting(gate, shop, browse):
    plans.waiting(gate, [price(number, 100 if number == 4 else 900) for number in range(1, 6)])
    page = browse(gate, "rita")
    page.goto("/")
    page.get_by_role("link", name="Spring prices").click()
    page.wait_for_url("**/plans/*")
    page.keyboard.press("j")
    page.keyboard.press("x")
    page.reload()
    expect(page.get_by_label("Leave out step 4")).to_be_checked()
    page.get_by_label("Leave out step 4").press("Enter")  # no single key decides
    assert_accessible(page)
    page.get_by_role("button", name="Approve 4 of 5 steps").click()
    expect(page.locator("#progress")).to_contain_text("4 queued")
    gate.work()
    expect(page.locator("#progress")).to_contain_text("Succeeded 4 done")
    assert prices(shop) == [900, 900, 900, 1000, 900]

    page.get_by_text("Revert this plan").click()
    page.get_by_role("button", name="Ask for a revert").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Revert: Spring prices")
    gate.work()
    other = browse(gate, "omar", viewport=PHONE, color_scheme="dark")
    other.goto(page.url)
    assert_accessible(other)
    assert_fits(other)
    other.keyboard.press("a")
    other.keyboard.press("Control+Enter")
    expect(other.locator("#progress")).to_contain_text("4 queued")
    gate.work()
    expect(page.locator("#progress")).to_contain_text("Succeeded 4 done")
    assert prices(shop) == [1000] * 5


def test_in_order_the_later_steps_go_too(gate, shop, browse):
    plan = plans.waiting(gate, [price(number, 900) for number in range(1, 6)], "in_order")
    page = browse(gate, "rita")
    page.goto(f"/plans/{plan['id']}")
    page.get_by_label("Leave out step 3").check()
    expect(page.locator("tbody.left-out")).to_have_count(3)
    page.get_by_role("button", name="Approve 2 of 5 steps").click()
    expect(page.locator("#progress")).to_contain_text("2 queued")
    gate.work()
    assert prices(shop) == [900, 900, 1000, 1000, 1000]


def test_without_scripts_enter_in_a_box_approves_nothing(gate, shop, browse):
    plan = plans.waiting(gate, [price(number, 900) for number in range(1, 6)])
    page = browse(gate, "rita", java_script_enabled=False)
    page.goto(f"/plans/{plan['id']}")
    page.get_by_label("Leave out step 1").press("Enter")
    page.get_by_label("Leave out step 2").check()
    page.get_by_role("button", name="Approve the steps that are not left out").click()
    expect(page.locator("#progress")).to_contain_text("4 queued")
    gate.work()
    assert prices(shop) == [900, 1000, 900, 900, 900]
