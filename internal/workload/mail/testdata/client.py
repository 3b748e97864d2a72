"""Uses a mailbox of 10 messages through Python's own clients. Arguments: SMTP address, IMAP address, login, password."""
import email
import email.message
import email.policy
import imaplib
import smtplib
import socket
import sys

socket.setdefaulttimeout(60)
smtp_at, imap_at = [(host, int(port)) for host, port in (address.split(":") for address in sys.argv[1:3])]
me, password = sys.argv[3:]


def ok(reply):
    assert reply[0] == "OK", reply
    return reply[1]


def same(got, want):
    assert got == want, f"got {got!r}; want {want!r}"


def session(secure):
    c = imaplib.IMAP4(*imap_at)
    if secure:
        ok(c.starttls())
    ok(c.login(me, password))
    return c


def news(c, kind):
    c.response(kind)
    ok(c.noop())
    return c.response(kind)[1]


def uids(c):
    return ok(c.uid("SEARCH", "ALL"))[0].split()


a, b = session(secure=True), session(secure=False)
assert any(folder.endswith(b"INBOX") for folder in ok(a.list()))
same(ok(a.select()), [b"10"])
for number in range(1, 11):
    stock = email.message_from_bytes(ok(a.fetch(str(number), "(BODY.PEEK[])"))[0][1], policy=email.policy.strict)
    assert me in stock["To"] and stock.get_body().get_content()

# Deleting makes room, so that nothing expires below.
ok(a.store("1:5", "+FLAGS", r"\Deleted"))
same(len(ok(a.expunge())), 5)
same(ok(b.select()), [b"5"])

plain = b"From: ann@example.com\r\nSubject:  odd   spacing\r\nX-Long: a\r\n\tb\r\n\r\n.\r\n..dots\r\n\xc3\xa9 zebra7\r\n"
with smtplib.SMTP(*smtp_at) as s:
    same(s.sendmail("ann@example.com", [me, me, "nobody@example.com"], plain).keys(), {"nobody@example.com"})
rich = email.message.EmailMessage(policy=email.policy.SMTP)
rich["From"], rich["To"], rich["Subject"], rich["Date"] = me, me, "Grüße 42", "Tue, 02 Jun 2026 10:00:00 +0000"
rich.set_content("a hidden walrus9", cte="base64")
rich.add_attachment(bytes(range(256)) * 1000, maintype="application", subtype="octet-stream")
rich = rich.as_bytes()
with smtplib.SMTP(*smtp_at) as s:
    s.starttls()
    s.login(me, password)
    s.sendmail(me, [me], rich)

same(news(a, "EXISTS"), [b"7"])
same(news(b, "EXISTS"), [b"7"])
same(ok(a.status("INBOX", "(MESSAGES UNSEEN UIDNEXT)")), [b"INBOX (MESSAGES 7 UIDNEXT 13 UNSEEN 5)"])
for criteria, want in {
    "ALL": b"1 2 3 4 5 6 7",
    "UNSEEN": b"3 4 5 6 7",
    "FROM ANN@example": b"6",
    'SUBJECT "e 42"': b"7",
    'HEADER X-Long ""': b"6",
    "BODY walrus9": b"7",
    "BODY ann@example": b"",
    "OR TEXT zebra7 TEXT walrus9": b"6 7",
    "TEXT ann@example": b"6",
    "5:* NOT UID 11": b"5 7",
    "LARGER 340000": b"7",
    "SMALLER 200": b"6",
    "SENTON 2-Jun-2026": b"7",
    "BEFORE 1-Feb-2025": b"1 2 3 4 5",
}.items():
    same((criteria, ok(a.search(None, criteria))), (criteria, [want]))

same(ok(a.fetch("6", "(RFC822)"))[0][1], plain)
same(ok(a.uid("FETCH", "12", "(BODY.PEEK[])"))[0][1], rich)
same(ok(a.fetch("6:7", "(FLAGS RFC822.SIZE)")),
     [rb"6 (FLAGS (\Seen) RFC822.SIZE %d)" % len(plain), b"7 (FLAGS () RFC822.SIZE %d)" % len(rich)])
assert b'"ann" "example.com"' in ok(a.fetch("6", "(ENVELOPE)"))[0]
assert b'"octet-stream"' in ok(a.fetch("7", "(BODYSTRUCTURE)"))[0]
same(news(b, "FETCH"), [rb"6 (UID 11 FLAGS (\Seen))"])

same(ok(a.store("6", "FLAGS", r"(\Flagged)")), [rb"6 (UID 11 FLAGS (\Flagged))"])
ok(a.copy("6", "Archive"))
ok(a.uid("MOVE", "11:12", "Archive"))
# Until it is told, the other session keeps its numbers, and finds nothing under those that have gone.
same(ok(b.fetch("5:7", "(UID)")), [b"5 (UID 10)"])
same(news(b, "EXPUNGE"), [b"7", b"6"])
ok(b.append("INBOX", r"(\Seen)", None, plain))
ok(b.copy("1", "INBOX"))
same(news(a, "EXISTS"), [b"7"])
same(uids(a), [b"6", b"7", b"8", b"9", b"10", b"13", b"14"])
same(uids(b), uids(a))
same(ok(a.uid("FETCH", "13", "(BODY[])"))[0][1], plain)

same(ok(a.select("Archive")), [b"3"])
ok(a.store("1", "+FLAGS.SILENT", r"\Deleted"))
ok(a.close())
same(ok(b.select("Archive")), [b"2"])
same(ok(b.search(None, "FLAGGED")), [b"1"])
same([ok(b.fetch(number, "(RFC822)"))[0][1] for number in "12"], [plain, rich])
same(a.logout()[0], "BYE")
same(b.logout()[0], "BYE")
