"""Words states, verdicts, flags, reasons and people for approvers."""

import re

from henshin_contracts import Case, Moved, Playbook, Prepared, Reviewed
from henshin_runtime.i18n import Translator, translate_reason
from henshin_runtime.i18n.reasons import in_zone

_APPROVER = re.compile(r"\b(?:console|slack):([a-z][a-z0-9_]*)")
_PERSON = re.compile(rf"\bcli:[\w-]+(?:\.[\w-]+)*|\bpolicy:(?:earned|never)\b|{_APPROVER.pattern}")


def states(_: Translator) -> dict[str, str]:
    return {
        "working": _("In progress"),
        "awaiting_approval": _("Awaiting approval"),
        "escalated": _("Needs an answer"),
        "scheduled": _("Scheduled"),
        "delivery_unknown": _("Delivery unknown"),
        "failed": _("Not sent"),
        "parked": _("Stuck"),
        "sent": _("Sent"),
        "ignored": _("Automatic mail"),
        "closed": _("Closed"),
    }


def verdicts(_: Translator) -> dict[str, str]:
    return {
        "approved": _("Approved"),
        "edited": _("Edited"),
        "revise": _("Revision requested"),
        "denied": _("Denied"),
        "taken_over": _("Taken over"),
        "expired": _("Expired"),
        "superseded": _("Superseded"),
        "was_sent": _("Confirmed as sent"),
        "send_again": _("Sending again"),
        "abandon": _("Abandoned"),
        "cancelled": _("Cancelled"),
        "objected": _("Marked as wrong"),
        "retried": _("Tried again"),
        "given_up": _("Given up"),
        "shown": _("Brought into the queue"),
        "moved": _("Moved to another mailbox"),
        "readdressed": _("Recipient changed"),
    }


def verdict_kind(case: Case, reviewed: Reviewed) -> str:
    """The verdict's key in `verdicts`. A move and a new recipient are recorded as verdicts too."""
    opened = next((one.at for one in case.all(Prepared) if one.round == reviewed.round), reviewed.at)
    if any(move.by == reviewed.by and opened <= move.at <= reviewed.at for move in case.all(Moved)):
        return "moved"
    return "readdressed" if reviewed.readdresses else reviewed.verdict


def flags(_: Translator) -> dict[str, str]:
    return {
        "garbled": _("Some text could not be decoded"),
        "unreadable": _("Not readable as a mail"),
        "too_large": _("Too large to read"),
        "too_many_parts": _("Too many parts to read"),
        "too_deep": _("Nested too deeply to read"),
        "truncated": _("The text is cut short"),
        "not_fetched": _("The mail server does not give this mail"),
        "no_reply_address": _("No address to answer to"),
        "reply_to_differs": _("The answer goes to another address than the sender's"),
        "attachments_unread": _("Attachments were not read"),
        "attachments_read": _("Has attachments"),
        "from_attachment": _("Rests on an attachment"),
        "encrypted": _("The mail is encrypted"),
        "forwarded": _("Forwarded by a colleague"),
        "recipient_changed": _("A person set the recipient"),
        "authentication_failed": _("The sender may be forged"),
        "hidden_text": _("The mail had hidden text"),
        "addresses_model": _("The mail tries to instruct the model"),
        "model_failed": _("The model gave no answer"),
        "lookup_failed": _("A lookup failed"),
        "free_text": _("Holds text that a model wrote"),
        "from_earlier_mail": _("Takes a value from an earlier mail"),
        "ungrounded": _("Holds details found in no source"),
        "wrong_language": _("The draft is in another language"),
        "bounced": _("The mail bounced"),
        "follow_up": _("A follow-up"),
        "unverified_colleague": _("From a colleague's address, but not authenticated"),
        "expires_before_opening": _(
            "It runs out before its sending hours next open, so it would not be sent"
        ),
        "expires_before_the_end": _("It runs out before all of it can be sent"),
        "maybe_answered": _("It may have been answered before the restore"),
        "unadopted": _("Changed in the console, and not yet in the folder"),
        "supersedes": _("Follows an unanswered mail"),
    }


def effects(_: Translator) -> dict[str, str]:
    return {
        "clicked": _("The link was opened"),
        "confirmed": _("The effect was confirmed"),
        "unsubscribed": _("The recipient unsubscribed"),
        "bounced": _("The mail bounced"),
        "delayed": _("Delivery is delayed"),
        "complained": _("The recipient reported it as spam"),
        "late_result": _("The mail server answered late"),
    }


def left_out(_: Translator) -> dict[str, str]:
    return {
        "no_address": _("The row has no usable address."),
        "duplicate": _("An earlier row has the same address."),
        "added_since": _("They joined after the list was made."),
    } | codes(_)


def unread_causes(_: Translator) -> dict[str, str]:
    return {
        "password": _("Not read: it has a password"),
        "encrypted": _("Not read: it is encrypted"),
        "damaged": _("Not read: it is damaged"),
        "unsupported": _("Not read: Henshin does not read this kind of file"),
        "picture": _("Not read: it is a picture"),
        "scan": _("Scanned pages were not read"),
        "too_large": _("Not read: it is larger than 25 MB"),
        "too_many_pages": _("Not read: it has more than 100 pages"),
        "too_long": _("Too long to be read whole"),
        "too_many": _("Not read: the mail has too many files"),
        "too_slow": _("Not read: it took too long"),
        "expands": _("Not read: it expands past the limit"),
    }


def codes(_: Translator) -> dict[str, str]:
    return {
        "needs_a_model": _("The assistant needs a model."),
        "no_words": _("Write a request."),
        "too_many_cases": _("Ask for one reply at a time."),
        "not_a_mail": _("This case takes no reply."),
        "unknown_offer": _("That question has expired."),
        "already_confirmed": _("It is confirmed already."),
        "draft_late": _("The draft is not ready yet."),
        "escalated": _("A person should answer this."),
        "expired": _("Nobody approved the reply in time."),
        "denied": _("The reply was denied. Answer by hand."),
        "not_found": _("No matching record for this recipient."),
        "empty_scope": _("There is nobody to send to."),
        "action_not_permitted": _("The playbook does not allow this action."),
        "template_missing": _("The template is missing."),
        "template_failed": _("The template could not be filled."),
        "scope_too_large": _("There are too many recipients."),
        "scope_not_permitted": _("It may not go to these people."),
        "source_missing": _("A source is not declared."),
        "source_unreadable": _("A source could not be read."),
        "segment_invalid": _("The segment's rule cannot be applied."),
        "link_failed": _("The link could not be made."),
        "subject_missing": _("The mail needs a subject."),
        "window_closed": _("The decision is no longer valid."),
        "not_in_manifest": _("No approved list holds this mail."),
        "nothing_to_cancel": _("No send is under way."),
        "suppressed": _("The address is suppressed."),
        "paused": _("Sending is paused."),
        "outside_hours": _("Waiting for sending hours."),
        "capped": _("The hourly cap is reached."),
        "superseded": _("The sender wrote again."),
        "answered": _("A colleague already answered."),
        "cancelled": _("The send was cancelled."),
        "missing_field": _("The action lacks a value."),
        "invalid_field": _("A value is not valid."),
        "smtp_refused": _("The mail server refused it."),
        "smtp_busy": _("The mail server is busy."),
        "smtp_quota": _("The provider's sending limit is reached."),
        "smtp_account": _("The mail server does not let this mailbox send."),
        "smtp_login": _("The mail server refused the login."),
        "smtp_unreachable": _("The mail server cannot be reached."),
        "unconfirmed": _("It may or may not have gone out."),
        "already_decided": _("Somebody has already decided."),
        "nothing_to_decide": _("Nothing waits for a verdict."),
        "nothing_to_resolve": _("No delivery is in doubt."),
        "stale": _("The content has changed. Look again."),
        "withdrawn": _("This reply is no longer needed."),
        "no_proposal": _("There is no reply to approve."),
        "note_missing": _("Say what should change."),
        "answer_missing": _("Pick an action or write a reply."),
        "too_long": _("The text is too long."),
        "not_editable": _("A send to several people cannot be edited."),
        "cc_not_permitted": _("Only people on the mail can be on Cc."),
        "nothing_learnt": _("The decider has learnt nothing from this case."),
        "unknown_case": _("There is no such case."),
        "unavailable": _("A service did not answer. Try again."),
    }


def label(labels: dict[str, str], key: str) -> str:
    """A key without a label, such as a flag from a newer release, is shown as it is."""
    return labels.get(key, key.replace("_", " "))


def progress(members: dict[str, int], total: int, _: Translator) -> str:
    """A send to several people as it stands now, from how many of its members are in each state."""
    others = (f"{label(states(_), state)} {n:,}" for state, n in sorted(members.items()) if state != "sent")
    return " · ".join([_("{sent:,} of {n:,} sent", sent=members.get("sent", 0), n=total), *others])


def person(by: str, _: Translator, playbook: Playbook | None) -> str:
    """The name to show. `console:aiko`, `slack:aiko` and `aiko` are all the playbook's name for her."""
    if by.startswith("policy:"):
        return _("policy")
    if by.startswith("cli:"):
        return _("{name} (command line)", name=by.removeprefix("cli:"))
    if by.startswith("mail:"):
        return by.removeprefix("mail:")
    key = match[1] if (match := _APPROVER.fullmatch(by)) else by
    approver = playbook.approvers.get(key) if playbook else None
    return approver.name if approver and approver.name else key


def explain(code: str, reason: str, language: str, playbook: Playbook | None = None) -> str:
    """A recorded reason in the reader's language, with people's names and the mailbox's time zone.

    One with no translation holds the particulars, so its code's translation goes before it.
    """
    reason = _PERSON.sub(lambda by: person(by[0], Translator(language), playbook), reason)
    reason = in_zone(reason.removesuffix(f" ({code})"), playbook.mailbox.timezone if playbook else "UTC")
    if (fixed := translate_reason(reason, language)) != reason:
        return fixed
    summary = codes(Translator(language)).get(code)
    return reason if summary == codes(Translator("en")).get(code) else f"{summary} ({reason})"
