"""What approvers read for states, verdicts, flags and codes, in English and Japanese."""

from henshin_runtime.i18n import Words, word
from henshin_runtime.i18n.stored_reasons import translated

STATES: Words = {
    "working": ("In progress", "処理中"),
    "awaiting_approval": ("Awaiting approval", "承認待ち"),
    "escalated": ("Needs an answer", "要回答"),
    "scheduled": ("Scheduled", "送信予定"),
    "delivery_unknown": ("Delivery unknown", "送信結果不明"),
    "failed": ("Not sent", "送信失敗"),
    "parked": ("Stuck", "処理停止"),
    "sent": ("Sent", "送信済み"),
    "ignored": ("Automatic mail", "自動メール"),
    "closed": ("Closed", "クローズ"),
}

VERDICTS: Words = {
    "approved": ("Approved", "承認"),
    "edited": ("Edited", "編集"),
    "revise": ("Revision requested", "修正依頼"),
    "denied": ("Denied", "却下"),
    "taken_over": ("Taken over", "引き取り"),
    "expired": ("Expired", "期限切れ"),
    "superseded": ("Superseded", "取り下げ"),
    "was_sent": ("Confirmed as sent", "送信済みと確認"),
    "send_again": ("Sending again", "再送信"),
    "abandon": ("Abandoned", "送信を断念"),
}

FLAGS: Words = {
    "garbled": ("Some text could not be decoded", "一部が文字化けしています"),
    "unreadable": ("Not readable as a mail", "メールとして読み取れません"),
    "too_large": ("Too large to read", "サイズが大きすぎます"),
    "too_many_parts": ("Too many parts to read", "パート数が多すぎます"),
    "too_deep": ("Nested too deeply to read", "入れ子が深すぎます"),
    "truncated": ("The text is cut short", "本文が途中までです"),
    "no_reply_address": ("No address to answer to", "返信先がありません"),
    "reply_to_differs": (
        "The answer goes to another address than the sender's",
        "返信先が差出人と異なります",
    ),
    "attachments_unread": ("Attachments were not read", "添付ファイルは読まれていません"),
    "authentication_failed": ("The sender may be forged", "差出人が偽装されている可能性があります"),
    "hidden_text": ("The mail had hidden text", "非表示のテキストが含まれていました"),
    "addresses_model": ("The mail tries to instruct the model", "AIへの指示らしき文が含まれています"),
    "model_failed": ("The model gave no answer", "モデルから回答を得られませんでした"),
    "lookup_failed": ("A lookup failed", "データの参照に失敗しました"),
    "free_text": ("Holds text that a model wrote", "モデルが書いた文章を含みます"),
    "from_earlier_mail": ("Takes a value from an earlier mail", "以前のメールの値を使っています"),
    "ungrounded": ("Holds details found in no source", "参照元にない記述があります"),
    "wrong_language": ("The draft is in another language", "下書きの言語がメールと異なります"),
    "bounced": ("The mail bounced", "メールが届かず戻ってきました"),
    "supersedes": ("Follows an unanswered mail", "未返信のメールの続きです"),
}

CODES: Words = {
    "needs_a_model": ("The assistant needs a model.", "アシスタントには言語モデルの設定が必要です。"),
    "no_words": ("Write a request.", "依頼内容を入力してください。"),
    "too_many_cases": ("Ask for one reply at a time.", "返信は1件ずつ依頼してください。"),
    "not_a_mail": ("This case takes no reply.", "このケースには返信できません。"),
    "unknown_offer": ("That question has expired.", "この確認は期限が切れています。"),
    "already_confirmed": ("It is confirmed already.", "すでに確認済みです。"),
    "draft_late": ("The draft is not ready yet.", "返信案はまだ作成中です。"),
    "escalated": ("A person should answer this.", "担当者による回答が必要です。"),
    "expired": ("Nobody approved the reply in time.", "期限までに承認されませんでした。"),
    "denied": ("The reply was denied. Answer by hand.", "返信案は却下されました。手動で回答してください。"),
    "not_found": ("No matching record for this recipient.", "この宛先に該当するデータがありません。"),
    "empty_scope": ("There is nobody to send to.", "送信先がありません。"),
    "action_not_permitted": (
        "The playbook does not allow this action.",
        "このアクションは許可されていません。",
    ),
    "template_missing": ("The template is missing.", "テンプレートがありません。"),
    "template_failed": ("The template could not be filled.", "テンプレートに値を差し込めませんでした。"),
    "scope_too_large": ("There are too many recipients.", "送信先が上限を超えています。"),
    "scope_not_permitted": ("It may not go to these people.", "この送信先には送信できません。"),
    "source_missing": ("A source is not declared.", "データソースが設定されていません。"),
    "source_unreadable": ("A source could not be read.", "データソースを読み込めませんでした。"),
    "segment_invalid": ("The segment's rule cannot be applied.", "セグメントの条件を適用できません。"),
    "link_failed": ("The link could not be made.", "リンクを作成できませんでした。"),
    "subject_missing": ("The mail needs a subject.", "件名が必要です。"),
    "window_closed": ("The decision is no longer valid.", "判断の有効期限が過ぎています。"),
    "not_in_manifest": ("No approved list holds this mail.", "承認済みの一覧にないメールです。"),
    "nothing_to_cancel": ("No send is under way.", "進行中の送信はありません。"),
    "suppressed": ("The address is suppressed.", "このアドレスへの送信は停止されています。"),
    "paused": ("Sending is paused.", "送信は一時停止中です。"),
    "outside_hours": ("Waiting for sending hours.", "送信可能な時間帯を待っています。"),
    "capped": ("The hourly cap is reached.", "1時間あたりの送信上限に達しました。"),
    "superseded": ("The sender wrote again.", "同じ方から新しいメールが届きました。"),
    "answered": ("A colleague already answered.", "他の担当者がすでに返信しました。"),
    "cancelled": ("The send was cancelled.", "送信は取り消されました。"),
    "missing_field": ("The action lacks a value.", "アクションに必要な値がありません。"),
    "invalid_field": ("A value is not valid.", "値の形式が正しくありません。"),
    "smtp_refused": ("The mail server refused it.", "メールサーバーに拒否されました。"),
    "smtp_busy": ("The mail server is busy.", "メールサーバーが混み合っています。"),
    "smtp_login": ("The mail server refused the login.", "メールサーバーにログインできません。"),
    "smtp_unreachable": ("The mail server cannot be reached.", "メールサーバーに接続できません。"),
    "unconfirmed": ("It may or may not have gone out.", "送信されたかどうか確認できません。"),
    "already_decided": ("Somebody has already decided.", "すでに他の判断が記録されています。"),
    "nothing_to_decide": ("Nothing waits for a verdict.", "判断を待っているものはありません。"),
    "nothing_to_resolve": ("No delivery is in doubt.", "確認が必要な送信はありません。"),
    "stale": ("The content has changed. Look again.", "内容が更新されました。もう一度確認してください。"),
    "withdrawn": ("This reply is no longer needed.", "この返信は不要になりました。"),
    "no_proposal": ("There is no reply to approve.", "承認できる返信案がありません。"),
    "note_missing": ("Say what should change.", "修正してほしい点を入力してください。"),
    "answer_missing": ("Pick an action or write a reply.", "アクションを選ぶか、返信を入力してください。"),
    "too_long": ("The text is too long.", "文章が長すぎます。"),
    "not_editable": ("A send to several people cannot be edited.", "一斉送信は編集できません。"),
    "cc_not_permitted": ("Only people on the mail can be on Cc.", "Ccには元のメールの宛先のみ指定できます。"),
    "unknown_case": ("There is no such case.", "該当するケースがありません。"),
    "unavailable": ("A service did not answer. Try again.", "サービスが応答しません。再度お試しください。"),
}


def explain(code: str, reason: str, language: str) -> str:
    """A reason with no translation holds the particulars, so its code's Japanese goes before it."""
    if (fixed := translated(reason, language)) != reason:
        return fixed
    return f"{word(CODES, code, language)} ({reason})" if language == "ja" and code in CODES else reason
