"""Japanese for the reasons that services record in fixed English words. `{0}` stands for a particular."""

import re
from functools import cache

_ORIGINAL = "原本を確認してください。"
_MAYBE = "送信されたかどうか確認できないため、自動では再送信しません。"

JAPANESE = {
    # A case's state
    "Waiting for a decision.": "判断を待っています。",
    "Preparing the reply.": "返信を作成しています。",
    "Automatic mail ({0}) is not answered.": "自動メール（{0}）には返信しません。",
    "No reply is proposed. {rest}": "返信不要と判断しました。{rest}",
    "Approved as part of case {0}. Sending.": "ケース {0} の一部として承認済みです。送信しています。",
    "Approved by {0}. Sending.": "承認されました（{0}）。送信しています。",
    "Closed without a reply by {0}.": "返信せずにクローズしました（{0}）。",
    "Preparing the answer of {0}.": "{0} の回答を準備しています。",
    "{0} asked for a revision.": "{0} が修正を依頼しました。",
    "Denied by {0}, to be answered by hand.": "却下されました（{0}）。手動で回答します。",
    "Denied by {0}. {1}": "却下されました（{0}）。{1}",
    "Denied by {0}.": "却下されました（{0}）。",
    "Taken over by {0}.": "{0} が引き取りました。",
    "Nobody approved the reply in time.": "期限までに承認されませんでした。",
    "Sending.": "送信しています。",
    "{0} confirmed that it was sent.": "{0} が送信済みと確認しました。",
    "{0} asked to send it again.": "{0} が再送信を依頼しました。",
    "Abandoned by {0}.": "{0} が送信をやめました。",
    "The mail server accepted it, late.": "メールサーバーが遅れて受け付けました。",
    "Sent, but it bounced.": "送信しましたが、宛先に届きませんでした。",
    "{0} gave up: {1}": "処理を続けられませんでした（{0}: {1}）",
    "{0} gave up the parked message.": "{0} が停止中の処理を打ち切りました。",
    "Erased.": "消去されました。",
    "The sender wrote again, and the newer case covers this mail.": (
        "同じ方から新しいメールが届いたため、新しいケースで対応します。"
    ),
    "A colleague answered from their own mail client.": "他の担当者が自分のメールソフトから返信しました。",
    "A person cancelled the send.": "担当者が送信を取り消しました。",
    "The answer of {0}.": "{0} の回答です。",
    "A person chose not to reply.": "担当者が返信不要と判断しました。",
    # Mail that cannot be read
    "Some of the text could not be decoded. Open the original.": f"一部が文字化けしています。{_ORIGINAL}",
    "The file could not be read as a mail. Open the original.": f"メールとして読み取れません。{_ORIGINAL}",
    "The mail is larger than {0} MB, so it was not read.": "{0} MB を超えているため、読み取っていません。",
    "The mail has more than {0} parts, so it was not read. Open the original.": (
        "パート数が {0} を超えているため、読み取っていません。" + _ORIGINAL
    ),
    "The mail is nested more than {0} levels deep, so it was not read. Open the original.": (
        "入れ子が {0} 段を超えているため、読み取っていません。" + _ORIGINAL
    ),
    "The text is too long to be read whole. Open the original.": f"本文が長すぎます。{_ORIGINAL}",
    "The mail has no address that an answer could go to.": "返信先のアドレスがありません。",
    # Rules, with the sample playbook's
    "Automatic mail is never answered.": "自動メールには返信しません。",
    "The playbook no longer has the trigger {0}.": "トリガー {0} はプレイブックから削除されています。",
    "The trigger {0} has this one action.": "トリガー {0} に設定された唯一のアクションです。",
    "The trigger {0} has several actions. Set HENSHIN_MODEL to let a model choose.": (
        "トリガー {0} には複数のアクションがあります。モデルに選ばせるには HENSHIN_MODEL を設定します。"
    ),
    "The mail mentions legal action.": "法的措置に触れているメールです。",
    "The mail is about a refund.": "返金に関するメールです。",
    "The mail is a request about personal data.": "個人情報に関する依頼のメールです。",
    # The local decider
    "The mail is like the playbook's examples of {0}.": "{0} の例文に似ています。",
    "The mail is not like any of the playbook's examples.": "どの例文にも似ていません。",
    "The mail is most like the examples that go to a person.": "担当者が対応する例文に最も似ています。",
    "The mail is most like the examples of {0}, but not enough to be sure.": (
        "{0} の例文に最も似ていますが、確信が持てません。"
    ),
    "The mail looks like one that needs no reply, but it may ask for something.": (
        "返信不要のようですが、依頼を含んでいる可能性があります。"
    ),
    "The mail looks like one for {0}, but it raises something else too.": (
        "{0} に該当するようですが、別の用件も含まれています。"
    ),
    "The mail looks like one for {0}, but it names no {1}.": (
        "{0} に該当するようですが、{1} の記載がありません。"
    ),
    "The mail looks like one for {0}, but it names more than one {1}.": (
        "{0} に該当するようですが、{1} が複数記載されています。"
    ),
    "The mail looks like one for {0}, but the playbook gives no pattern to find {1} by.": (
        "{0} に該当するようですが、{1} を探すパターンがプレイブックにありません。"
    ),
    "The mail is too long to be matched against examples.": "メールが長すぎて、例文と照合できません。",
    "The mail says too much to be matched against examples.": "内容が多すぎて、例文と照合できません。",
    "The mail has no text to decide by.": "判断できる本文がありません。",
    "The playbook has too few examples to decide by. Give at least two actions {0} or more each in {1}.": (
        "例文が足りません。{1} で、2つ以上のアクションに {0} 件以上ずつ用意してください。"
    ),
    "The local decider cannot revise a reply. Edit it, or set HENSHIN_MODEL to a model.": (
        "言語モデルが未設定のため、返信案を修正できません。返信を直接書いてください。"
    ),
    # Sending
    "Sent.": "送信しました。",
    "Sent: the mail was found in the sent mailbox.": "送信済みフォルダーで送信を確認しました。",
    "Sent to {0} of {1} recipients.": "{1} 件中 {0} 件に送信しました。",
    "Sending was paused by {0}.": "{0} が送信を一時停止しました。",
    "The mail server refused it: {0}": "メールサーバーに拒否されました: {0}",
    "The executor stopped while sending. {rest}": "送信中に処理が止まりました。{rest}",
    "The mail server did not confirm the mail. {rest}": "メールサーバーから受付の応答がありません。{rest}",
    "It may or may not have gone out, so it is not sent again.": _MAYBE,
}

# Fixed words are short, and a long text would make the patterns slow.
_LONGEST = 600


@cache
def _patterns() -> list[tuple[re.Pattern[str], str]]:
    def pattern(english: str) -> re.Pattern[str]:
        escaped = re.escape(english).replace(r"\{rest\}", "(?P<rest>.+)")
        return re.compile(re.sub(r"\\\{\d\\\}", "(.+?)", escaped), re.DOTALL)

    return [(pattern(english), japanese) for english, japanese in JAPANESE.items()]


def translated(reason: str, language: str) -> str:
    """Words that are not Henshin's own, such as a model's or a mail server's, stay as they are."""
    for pattern, japanese in _patterns() if language == "ja" and len(reason) <= _LONGEST else ():
        if found := pattern.fullmatch(reason):
            rest = found.groupdict().get("rest")
            return japanese.format(*found.groups(), rest=rest and translated(rest, language))
    return reason
