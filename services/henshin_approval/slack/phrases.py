"""What only Slack says, in English and Japanese."""

from henshin_contracts import Playbook
from henshin_runtime.i18n import Words, word
from henshin_runtime.slack.blocks import escape

PHRASES: Words = {
    "command": ("Reply to approve", "返信案の承認"),
    "manifest": ("Mail to {count:,} people to approve", "{count:,}名への一斉送信の承認"),
    "no_reply": ("No reply is proposed", "返信不要の提案"),
    "escalation": ("Needs an answer", "回答が必要です"),
    "from": ("From", "差出人"),
    "to": ("To", "宛先"),
    "subject": ("Subject", "件名"),
    "attached": ("Attached", "添付"),
    "others": ("Also on the mail", "他の宛先"),
    "trigger": ("Trigger", "トリガー"),
    "mail": ("Customer's mail", "お客様のメール"),
    "earlier": ("Earlier, not yet answered", "未返信の以前のメール"),
    "reply": ("Reply", "返信"),
    "sample": ("Sample {number}", "サンプル {number}"),
    "cut": ("Cut short here. The whole text is in the thread.", "一部のみ表示。全文はスレッドにあります。"),
    "action": ("Action", "アクション"),
    "reason": ("Reason", "理由"),
    "sources": ("Sources", "参照元"),
    "ungrounded": ("In no source", "根拠のない記述"),
    "received": ("Received {age}", "受信: {age}"),
    "owner": ("Owner: {who}", "担当: {who}"),
    "nobody": ("nobody", "未定"),
    "deadline": ("Expires {at}", "期限: {at}"),
    "open": ("Open in the console", "コンソールで開く"),
    "decided": ("*{verdict}* by {who}, {at}", "*{verdict}*: {who}、{at}"),
    "by_hand": ("Answer by hand", "手動で回答する"),
    "close": ("Close the case", "ケースを閉じる"),
    "cancelled": ("*Cancelled.* No more of it is sent.", "*取り消し済み。* 残りは送信されません。"),
    "approve": ("Approve", "承認"),
    "approve_no_reply": ("Close without a reply", "返信せずに閉じる"),
    "edit": ("Edit", "編集"),
    "answer": ("Answer", "回答する"),
    "revise": ("Ask to revise", "修正を依頼"),
    "deny": ("Deny", "却下"),
    "take_over": ("Take over", "引き取る"),
    "assign": ("Assign to me", "担当する"),
    "cancel": ("Cancel the send", "送信を取り消す"),
    "back": ("Back", "戻る"),
    "submit": ("Submit", "確定"),
    "confirm_take_over": (
        "The case closes, and you answer from your own mail client.",
        "ケースを閉じます。ご自身のメールソフトから返信してください。",
    ),
    "confirm_cancel": ("Mail that has not gone out yet is not sent.", "未送信のメールは送信されません。"),
    "confirm_approve": ("This mail goes to {count:,} people.", "このメールは{count:,}名に送信されます。"),
    "edit_hint": (
        "Your text comes back as a new card to approve. For more than 3,000 characters, use the console.",
        "入力した内容は新しいカードで承認します。3,000文字を超える場合はコンソールをお使いください。",
    ),
    "too_long": (
        "This reply is too long to edit in Slack.",
        "この返信は長すぎるため、Slackでは編集できません。",
    ),
    "what_to_change": ("What should change?", "修正してほしい点"),
    "what_next": ("What happens to the customer's mail?", "お客様のメールの扱い"),
    "not_approver": (
        "Only approvers can do this. To become one, have your member id {id} added to the playbook.",
        "この操作は承認者のみ行えます。メンバーID {id} をプレイブックに追加してもらってください。",
    ),
    "paused": ("Sending is paused by {who}.", "{who} が送信を一時停止しています。"),
    "resumed": ("{who} resumed sending.", "{who} が送信を再開しました。"),
    "sending": ("Sending is on.", "送信は有効です。"),
    "usage": ("Say `pause` or `resume`.", "`pause` または `resume` を指定してください。"),
    "expiring": ("Still waiting for a verdict. It expires {at}.", "まだ承認待ちです。期限は {at} です。"),
    "daily": ("Cases that still wait for a person: {count:,}", "対応待ちのケース: {count:,}件"),
    "more": ("And {count:,} more in the console.", "ほか{count:,}件はコンソールにあります。"),
    # The assistant
    "typing": ("is working on it…", "が確認しています…"),
    "answered": ("The assistant answered.", "アシスタントが回答しました。"),
    "question": ("The assistant has a question.", "アシスタントから確認があります。"),
    "reopened": (
        "Case {case} is reopened in your name. Its card follows here.",
        "ケース {case} の返信案を作成しています。カードはこのスレッドに届きます。",
    ),
    "download": ("Download", "ダウンロード"),
    "picture": ("Picture", "写真"),
    "wrong_channel": (
        "The assistant answers only in the channel that has the approval cards.",
        "アシスタントは、承認カードが届くチャンネルでのみ回答します。",
    ),
}


def say(key: str, language: str, **values: object) -> str:
    return word(PHRASES, key, language).format(**values)


def person(name: str, playbook: Playbook, *, mention: bool = False) -> str:
    """Markup for an approver's name or an event's `by`, with where they acted."""
    where, _, key = name.rpartition(":")
    approver = playbook.approvers.get(key) if where in ("", "slack", "console") else None
    if approver is None:
        return escape(name[:120])
    if mention and approver.slack:
        return f"<@{escape(member_id(approver.slack))}>"
    return escape((approver.name or key)[:120]) + (f" ({where.title()})" if where else "")


def member_id(written: str) -> str:
    return written.strip().lstrip("@").upper()
