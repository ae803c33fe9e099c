from accounts.passkeys import keys
from tests.support.passkeys import holder, stored


def test_the_owner_is_mailed_of_each_change(api, mailbox, subscribe):
    subscribe("finance-1", "admin")
    device = holder(api, "finance-1").device
    keys.remove(None, stored(device))
    assert [mail["Subject"].split()[-1] for mail in mailbox.mails] == ["added", "confirmed", "removed"]
    assert device.code in mailbox.mails[0].get_body().get_content()
    assert mailbox.take() == ["finance-1"] * 3


def test_a_mail_that_is_refused_keeps_no_key_from_being_removed(api, mailbox, subscribe):
    device = holder(api, "finance-1").device
    subscribe("finance-1")
    mailbox.refusal = "451 Try later"
    keys.remove(None, stored(device))
    assert stored(device).removed_at
