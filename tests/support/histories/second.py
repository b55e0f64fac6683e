"""A second generator in another style, kept for measuring. Do not tune `henshin learn` on it.

Colleagues answer from their own addresses, in HTML only, below the quotation or hard-wrapped above
Outlook's header block. Half of the replies have no threading headers. Topics are unevenly common, answers
share sentences, words are swapped at random, and a colleague goes on pasting an old price.
"""
# ruff: noqa: E501

import html
import random
import textwrap
from datetime import UTC, datetime, timedelta
from email.header import Header
from email.mime.text import MIMEText
from email.utils import format_datetime, formataddr

from tests.support.histories.history import History

# fmt: off
STEPS = ("open the menu and pick", "go to the help tab and search for", "sign in on the web and look under", "start a chat and type")
NOTES = ("It takes effect straight away.", "You will get a message once it is done.", "No paperwork is needed.", "Our partner bank handles the rest overnight.", "Keep the app up to date for this.")
SWAPS = {"please": "kindly", "pick": "choose", "get": "receive", "needed": "required", "done": "finished", "ください": "くださいませ", "可能です": "できます", "ございます": "あります"}
OFFICE = {
    "請求書": ("請求書は毎月第3営業日に、\n管理画面の「ご請求」へ掲載しております。\n郵送をご希望の場合は1通{}円を頂戴します。", "請求書の発行日 請求書の郵送 今月分の請求書 請求書の入手方法"),
    "解約": ("解約は更新日の前日までに、\n契約者ご本人より管理画面でお手続きください。\n日割りでの返金はございません。", "解約の手続き 契約の終了 解約の期限 年度末での解約"),
    "追加": ("ユーザーの追加は「メンバー管理」より可能です。\n1名につき月額{}円が加算されます。", "ユーザーの追加 アカウントの増設 メンバー追加の費用 利用人数の追加"),
    "出力": ("データはCSV形式で出力が可能です。\n手順は下記をご覧ください。\nhttps://kumo.example/help/csv", "データの出力 CSVでの書き出し データのエクスポート 一括ダウンロード"),
    "認証": ("二段階認証の解除は、\n貴社の管理者様の画面から可能です。\n解除後に改めて端末をご登録ください。", "二段階認証の解除 機種変更後の認証コード 認証アプリの再登録 認証コードの不着"),
    "試用": ("無料トライアルは30日間ご利用が可能です。\n期間終了後に自動で課金されることはございません。", "無料トライアル 試用期間 お試し利用 トライアル後の課金"),
    "容量": ("保存容量は100GB単位で増量が可能です。\n追加分は月額{}円でございます。", "保存容量の上限 容量の増量 ストレージの不足 容量オプション"),
    "環境": ("推奨ブラウザはChromeとEdgeの最新版でございます。\nそれ以外は動作を保証しておりません。", "推奨ブラウザ 動作環境 Safariでの動作 対応ブラウザ"),
}
OFFICE_OTHERS = "代理店契約 導入事例の取材 監査報告書 先日の障害 機能の要望 セミナー登壇 契約書の修正 API連携の不具合 請求額の誤り データの消失"
OFFICE_FORMS = ("{}についてご教示ください。", "{}の件でお伺いしたく存じます。", "{}に関して、詳細を教えていただけますでしょうか。", "社内で{}が話題になっております。どうすればよいでしょうか。")
STYLES = {
    "en": {
        "team": ("Rosalind Okafor", "Wim Verhoeven", "Suki Anand", "Declan Foy"),
        "people": ("Aurelio Brigid Casimir Delphine Evander Fenna Gideon Halle Isidore Juno Kester Liesel", "Ashgrove Bellamy Corrigan Drummond Ellery Fairbairn Galloway Hartigan Ingleby Jessop"),
        "question": "Good morning\n\n{text}\n\nRegards\n{name}\nAccount {number}",
        "reply": ("{first},\n\nAppreciate you flagging this. {text}\n\n{author}\nCustomer Care | Kumo\n\nThis message is confidential and meant only for its addressee.", "Hey {first}!\n\n{text}\n\nAnything else, just holler.\n\nCheers\n{author}\nCustomer Care | Kumo"),
        "wait": "I have passed this upstairs and should hear by tomorrow.",
        "chase": "OK, I will wait. It is account {number}.",
        "aside": ("As agreed on the phone, your overdraft stays at {number}.", "Sorry to hear about your divorce.", "Your solicitor's letter reached us too."),
        "secrets": ("overdraft", "divorce", "solicitor", "Tenerife"),
        "regular": "Enjoy the flat in Tenerife, as ever.",
    },
    "ja": {
        "team": ("大久保 彩", "長谷部 誠", "宮下 葵", "柳田 蓮"),
        "people": ("青柳 石黒 宇野 榎本 荻原 笠井 北川 久保田 小池 斎木 志村 菅原", "一郎 沙織 雄介 千尋 達也 麻衣 浩二 香織 亮太 奈々"),
        "question": "クモ株式会社\nご担当者様\n\nお世話になっております。\n株式会社{first}製作所の{first}でございます。\n\n{text}\n\n以上、よろしくお願い申し上げます。\n\n{name}\n契約番号 {number}",
        "reply": ("株式会社{first}製作所\n{name} 様\n\n平素より大変お世話になっております。\nクモ株式会社の{author}でございます。\n\n{text}\n\n今後とも弊社サービスをよろしくお願い申し上げます。\n\n━━━━━━━━━━\nクモ株式会社 カスタマーケア\n{author}\nTEL 03-5550-0100\n━━━━━━━━━━", "{first}様\n\nご照会の件、以下のとおり回答申し上げます。\n\n{text}\n\n取り急ぎご案内まで。\n\nクモ株式会社 カスタマーケア\n{author}"),
        "wait": "本件は技術部門へ申し送りました。明日までお時間を頂戴します。",
        "chase": "承知いたしました。契約番号は{number}です。",
        "aside": ("なお、未納分の{number}円は来月に繰り越しております。", "御社の合併の件は内密に承りました。", "ご退職の旨も伺っております。"),
        "secrets": ("未納", "合併", "ご退職", "特別単価"),
        "regular": "貴社には引き続き特別単価を適用しております。",
    },
}
# fmt: on


def bank_history(size, seed, training, testing):
    chance = random.Random(seed)
    menu = chance.sample(sorted(training), 25)
    others = sorted(training.keys() - set(menu))
    answers = {}
    for number, intent in enumerate(menu):
        name = intent.lower().replace("_", " ").strip("?")
        price = " The charge for this is {} pence." if number % 4 == 0 else ""
        text = f'For that, please {chance.choice(STEPS)} "{name}". {chance.choice(NOTES)}{price}'
        answers[intent] = text, f'"{name}"'

    def ask(topic, *, new):
        return chance.choice((testing if new else training)[topic or chance.choice(others)]).strip()

    return _history(size, chance, "en", answers, ask)


def office_history(size, seed):
    chance = random.Random(seed)

    def ask(topic, *, new):
        matter = chance.choice((OFFICE[topic][1] if topic else OFFICE_OTHERS).split())
        return chance.choice(OFFICE_FORMS).format(matter)

    return _history(size, chance, "ja", {topic: (text, text[:9]) for topic, (text, _) in OFFICE.items()}, ask)


def _history(size, chance, language, answers, ask):
    style, topics = STYLES[language], list(answers)
    firsts, seconds = map(str.split, style["people"])
    history = History(private={*style["secrets"], *style["team"]}, identifiers={*firsts, *seconds})
    weights = [1 / (rank + 3) for rank in range(len(topics))]
    prices = {topic: (310 + 2 * rank, 471 + 2 * rank) for rank, topic in enumerate(topics)}
    for topic, (_, mark) in answers.items():
        history.marks[topic], history.customers[topic] = [mark], set()
    people = [
        (chance.choice(firsts), chance.choice(seconds), chance.randint(10**6, 10**7))
        for _ in range(size // 2)
    ]

    def details(who):
        first, second, number = people[who]
        return {"first": first, "name": f"{first} {second}", "number": number}

    for turn in range(size):
        at = datetime(2025, 11, 1, tzinfo=UTC) + timedelta(days=400 * turn / size)
        who = 0 if chance.random() < 0.08 else chance.randrange(len(people))
        person, colleague = details(who), chance.randrange(4)
        history.identifiers.add(str(person["number"]))
        topic = chance.choices(topics, weights)[0] if chance.random() < 0.65 else None
        if topic:
            changed = turn > size * (0.8 if colleague == 3 else 0.75)
            text = answers[topic][0].format(prices[topic][changed])
            history.customers[topic].add(who)
            if changed and "{}" in answers[topic][0]:
                history.private.add(str(prices[topic][0]))
            for word, other in SWAPS.items():
                text = text.replace(word, other) if chance.random() < 0.2 else text
        else:
            text = _one_off(chance, language, [ask(None, new=False) for _ in range(3)])
        if who == 0 or chance.random() < 0.12:
            text += "\n" + (chance.choice(style["aside"]).format(**person) if who else style["regular"])
        customer = person["name"], f"c{who}@{('post.example', 'mail.example', f'firm{who}.example')[who % 3]}"
        author = style["team"][colleague], f"staff{colleague}@kumo.example"
        said = [style["question"].format(text=ask(topic, new=False), **person)]
        if chance.random() < 0.2:
            said += [style["wait"], style["chase"].format(**person)]
        thread = _Thread(history, chance, language, f"{turn}", customer, author, colleague)
        for step, words in enumerate((*said, text)):
            if step % 2:
                words = style["reply"][colleague % 2].format(text=words, author=author[0], **person)
            thread.add(words, at + timedelta(hours=5 * step), ours=bool(step % 2))
    for number in range(600):
        topic = chance.choices(topics, weights)[0] if number % 3 else None
        mail = style["question"].format(text=ask(topic, new=True), **details(chance.randrange(len(people))))
        history.new_mail.append((mail, topic))
    return history


def _one_off(chance, language, texts):
    if language == "ja":
        return "".join(chance.sample("".join(texts).replace("。", ""), 30)) + "でございます。"
    words = " ".join(texts).lower().replace("?", "").replace(".", "").split()
    return "In your case " + " ".join(chance.sample(words, min(len(words), 16))) + "."


class _Thread:
    def __init__(self, history, chance, language, key, customer, author, habit):
        self.history, self.chance, self.language, self.key = history, chance, language, key
        self.customer, self.author, self.habit = customer, author, habit
        self.ids, self.last = [], None

    def add(self, text, at, *, ours):
        charset = "iso-2022-jp" if self.language == "ja" else "utf-8"
        subject = ("RE: " if self.ids else "") + ("お問い合わせ" if self.language == "ja" else "Help please")
        mail = MIMEText(*(self._quoting(text, subject) if ours else (text, "plain")), charset)
        desk = ("Kumo", "care@kumo.example")
        sender, to = (self.author, self.customer) if ours else (self.customer, desk)
        mail["From"], mail["To"] = formataddr(sender, charset), formataddr(to, charset)
        mail["Subject"], mail["Date"] = Header(subject, charset), format_datetime(at)
        if self.ids and self.chance.random() < 0.5:
            mail["References"] = " ".join(self.ids)
        self.ids.append(f"<{self.key}.{len(self.ids)}@kumo.example>")
        mail["Message-ID"], self.last = self.ids[-1], (text, at)
        (self.history.sent if ours else self.history.inbox).append(mail.as_bytes())

    def _quoting(self, text, subject):
        (earlier, at), (name, address) = self.last, self.customer
        wrote = f"On {at:%d %b %Y at %H:%M}, {name} <{address}> wrote:"
        if self.habit == 0:
            quoted = html.escape(earlier).replace("\n", "<br>")
            own = "".join(f"<div>{html.escape(line) or '<br>'}</div>" for line in text.split("\n"))
            return (
                f'{own}<br><div>{html.escape(wrote)}</div><blockquote type="cite">{quoted}</blockquote>',
                "html",
            )
        if self.habit == 1:
            return f"{wrote}\n{textwrap.indent(earlier, '> ', lambda _: True)}\n\n{text}", "plain"
        if self.habit == 2:
            wrapped = "\n".join(textwrap.fill(line, 68) for line in text.split("\n"))
            block = (
                f"From: {name} <{address}>\nSent: {at:%A, %B %d, %Y %H:%M}\nTo: Kumo\nSubject: {subject[4:]}"
            )
            return f"{wrapped}\n\n-----Original Message-----\n{block}\n\n{earlier}", "plain"
        return text, "plain"
