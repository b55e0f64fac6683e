"""Tells a person's mail from automatic mail. A subject alone decides only in a client's fixed wording."""

import re
from collections.abc import Collection

from henshin_contracts.identity import case_of_message_id
from henshin_contracts.playbook import Mailbox
from henshin_contracts.triggers import MailKind
from henshin_ingest.reading.headers import Headers
from henshin_ingest.reading.quotes import is_forward, is_reply
from henshin_ingest.reading.responders import has_responder_label, has_responder_wording
from henshin_ingest.reading.senders import Senders, is_ours, takes_no_replies

_DAEMON = re.compile(r"(?:^|[<\s\"])(?:mail(?:er)?[-_. ]?daemon|mail deliver\w* (?:sub)?system)\b", re.I)
_POSTMASTER = re.compile(r"(?:^|[<\s\"])(?:post_?master|bounces?)(?:@|>|$)", re.I)
_LIST_ROBOT = re.compile(r"-(?:admin|owner|bounces|request)@")
_LIST_SERVER = re.compile(r"(?:majordomo|listserv|sympa|mailman)(?:-owner|-request|-bounces)?@")
_LIST_ADMIN = re.compile(
    r"(?:owner-(.+)|(.+?)[-+](?:admin|owners?|bounces|request|ctl|help|confirm|(?:un)?subscribe)(?:\+.*)?)@"
)
_SERVER_HEADERS = ("x-mlserver", "x-mailman-version", "x-beenthere", "x-ml-info", "x-list-administrivia")
_FAILURE = re.compile(
    r"undeliver|returned mail|failure notice|non-?deliver|delivery (?:status|fail|has failed|report"
    r"|problem|error)"
    r"|mail (?:delivery|system error)|(?:not|n't) (?:be )?delivered|unable to deliver|(?:user"
    r"|recipient) unknown"
    r"|unknown (?:user|recipient)|not (?:a )?member|bounce notif|permanent (?:error|failure)|error delivering"
    r"|delayed mail|unzustellbar|non remis|メール(?:エラー|送信エラー|配信エラー)|配信不能"
    r"|[送配]信できませんでした|[送配]信に失敗",
    re.I,
)
_SMTP_ERROR = re.compile(r"\b[45]\d\d[ -]#?[45]\.\d\.\d|^final-recipient:", re.I | re.M)
_ABUSE = re.compile(r"complaint about message from|(?:abuse|feedback) report", re.I)
_ABUSE_DESK = re.compile(r"(?:abuse|fbl|feedback-?loop|scomp|complaints?|staff)@")
_AUTO_HEADERS = ("x-autoreply", "x-autorespond", "x-autoresponder", "x-autoreply-from", "x-mail-autoreply")
_LIST_HEADERS = ("list-id", "list-unsubscribe", "list-post", "mailing-list", "x-mailing-list", "x-ml-name")
_FORM_ADDRESS = re.compile(
    r"(?im)^\W{0,3}(?:your )?(?:e-?mail|メール)(?: address|アドレス)?\W{1,6}([\w.+-]{1,64}@[\w.-]+)"
)
_FORM_MESSAGE = re.compile(
    r"(?im)^\W{0,3}(?:your )?(?:message|[ei]nquiry|comments?|お?問い?合わ?せ内容|内容|本文)\W"
)


def kind_of(
    headers: Headers, senders: Senders, types: Collection[str], text: str, new: str, mailbox: Mailbox
) -> MailKind:
    """Tells whether a person wrote the mail, or what kind of machine did.

    `types` are the content types of the mail's own parts, without those of an attached mail. `new` is `text`
    without its quoted history.
    """
    subject, author, start = headers.subject, senders.author.address, text[:2000]
    content_type = headers["content-type"].lower()
    report = content_type.startswith("multipart/report")
    declared = headers.keyword("auto-submitted")
    null_sender = headers.has("return-path") and headers["return-path"].strip("<> ").lower() in (
        "",
        "mailer-daemon",
    )
    unattended = takes_no_replies(author) and not senders.reply_to
    list_robot = _LIST_ROBOT.search(author) and headers.has("x-mlserver", "x-mailman-version", *_LIST_HEADERS)
    system = bool(list_robot or _POSTMASTER.search(headers["from"]))
    # Some clients carry a report's parts along when a person forwards or answers it.
    own_types = () if not report and (is_forward(subject) or is_reply(subject)) else types

    if (
        (report and "feedback-report" in content_type)
        or "message/feedback-report" in own_types
        or headers.has("x-hmxmroriginalrecipient")
        or (_ABUSE.search(subject) and _ABUSE_DESK.match(author) and "message/rfc822" in types)
    ):
        return "complaint"
    if report and ("disposition-notification" in content_type or "tlsrpt" in content_type):
        return "auto_reply"
    # Our own site's contact form may mark itself as generated. A person still wrote the words.
    domain = "@" + mailbox.address.partition("@")[2]
    relayed = senders.reply_to not in ("", author)
    our_form = author.endswith(domain) and relayed and declared == "auto-generated"
    generated = declared not in ("", "no") and not our_form
    form = _is_form(text, mailbox) and not is_reply(subject)
    # A form's subject may look like a responder's too.
    for_a_visitor = relayed and (form or (author.endswith(domain) and not senders.reply_to.endswith(domain)))
    label = not for_a_visitor and has_responder_label(
        subject, new, threaded=headers.has("in-reply-to", "references")
    )
    machine = null_sender or generated or (unattended and not form) or (system and not is_reply(subject))
    # A shop's robot also writes "could not be delivered", but names no mail address after it.
    failure = _FAILURE.search(f"{subject}\n{start}") and (system or null_sender or "@" in start)
    if (
        report
        or any(one.endswith("delivery-status") for one in own_types)
        or headers.has("x-failed-recipients", "x-ms-exchange-message-is-ndr")
        or _DAEMON.search(headers["from"])
        or (system and null_sender)
        or (machine and not label and (failure or _SMTP_ERROR.search(start)))
    ):
        return "bounce"

    if (
        generated
        or any(headers.has(name) and headers.keyword(name) not in ("no", "false") for name in _AUTO_HEADERS)
        or "auto_reply" in (headers.keyword("precedence"), headers.keyword("x-precedence"))
        or headers.keyword("x-apple-action") == "vacation"
        or label
        or null_sender
        or case_of_message_id(headers.message_id)
    ):
        return "auto_reply"
    listed = headers.has(*_LIST_HEADERS) or headers.keyword("precedence") in ("bulk", "list", "junk")
    if (listed and not senders.through_our_group) or _from_list_server(headers, senders, mailbox):
        return "list"
    if unattended or (is_ours(author, mailbox) and not senders.reply_to):
        return "human" if form else "auto_reply"
    return "auto_reply" if not (form or relayed) and has_responder_wording(subject, new) else "human"


def _from_list_server(headers: Headers, senders: Senders, mailbox: Mailbox) -> bool:
    """Whether a list server wrote the mail.

    A person called it-admin@ can write to our group, so there the address must be the group's own.
    """
    author = senders.author.address
    if _LIST_SERVER.match(author) or headers.keyword("x-list-administrivia") == "yes":
        return True
    admin = _LIST_ADMIN.match(author)
    if not (admin and headers.has(*_SERVER_HEADERS, *_LIST_HEADERS)):
        return False
    group = f"{admin[1] or admin[2]}@{author.partition('@')[2]}"
    return not senders.through_our_group or is_ours(group, mailbox)


def _is_form(text: str, mailbox: Mailbox) -> bool:
    """Whether it is a contact form that names its writer only in the text. A person finds the address."""
    address = _FORM_ADDRESS.search(text[:5000])
    return bool(address and not is_ours(address[1].lower(), mailbox) and _FORM_MESSAGE.search(text[:5000]))
