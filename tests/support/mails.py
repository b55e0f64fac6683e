"""Builds raw mail byte by byte, faults included."""

import base64


def raw(body="Hello", **headers):
    """`In_Reply_To=` gives the header In-Reply-To, and None leaves a header out."""
    fields = {"From": "kim@example.org", "To": "support@example.com", "Subject": "Question"}
    return part(body, **fields | {"Message_ID": "<m1@example.org>"} | headers)


def part(body, **headers):
    fields = {"Content_Type": "text/plain; charset=utf-8"} | headers
    head = "".join(
        f"{name.replace('_', '-')}: {value}\n" for name, value in fields.items() if value is not None
    )
    return f"{head}\n".encode() + (body if isinstance(body, bytes) else body.encode())


def multipart(*parts, kind="mixed", boundary="b", wrap=raw, **headers):
    body = (
        b"".join(b"--%b\n%b\n" % (boundary.encode(), one) for one in parts) + b"--%b--\n" % boundary.encode()
    )
    return wrap(body, Content_Type=f'multipart/{kind}; boundary="{boundary}"', **headers)


def attachment(content, name="a.bin"):
    return part(
        base64.encodebytes(content),
        Content_Type="application/octet-stream",
        Content_Disposition=f'attachment; filename="{name}"',
        Content_Transfer_Encoding="base64",
    )


def bounce(about, to="alex@example.org", status="5.1.1", said="550 User unknown", action="failed", **headers):
    fields = (
        f"Final-Recipient: rfc822; {to}\nAction: {action}\nStatus: {status}\nDiagnostic-Code: smtp; {said}\n"
    )
    return multipart(
        part("Your mail was not delivered."),
        part(f"Reporting-MTA: dns; mx.example.org\n\n{fields}", Content_Type="message/delivery-status"),
        part(raw(From="support@example.com", To=to, Message_ID=about), Content_Type="message/rfc822"),
        kind="report; report-type=delivery-status",
        **{"From": "MAILER-DAEMON@example.org", "Subject": "Returned mail"} | headers,
    )


def complaint(about):
    return multipart(
        part("A user marked this mail as spam."),
        part("Feedback-Type: abuse\nVersion: 1\n", Content_Type="message/feedback-report"),
        part(f"To: redacted@example.org\nMessage-ID: {about}\n", Content_Type="text/rfc822-headers"),
        kind="report; report-type=feedback-report",
        From="fbl@example.org",
    )
