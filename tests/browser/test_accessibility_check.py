import pytest

from tests.support.browser import assert_accessible

pytestmark = pytest.mark.slow


def test_the_check_notices_a_fault_that_appears_after_its_first_look(new_page):
    page = new_page()
    page.set_content('<html lang="en"><title>A page</title><p>Plain text</p></html>')
    assert_accessible(page)
    page.evaluate("document.querySelector('p').style.color = '#ddd'")
    with pytest.raises(AssertionError, match="color-contrast"):
        assert_accessible(page)
