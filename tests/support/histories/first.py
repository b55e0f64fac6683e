"""The first generator of untidy histories, which `henshin learn` was developed against.

Three colleagues top-post from one address. A tenth of the replies have no threading headers.
"""

import random
import re
from datetime import datetime, timedelta, timezone
from email.mime.text import MIMEText
from email.utils import format_datetime, formataddr

from tests.support.histories import shop_words as words
from tests.support.histories.history import History

ADDRESS = "help@aozora.example"
START = datetime(2026, 1, 5, 9, tzinfo=timezone(timedelta(hours=9)))
CHANGE = 0.7


def worded(text, chance, *, new=True):
    text = re.sub(r"<(.*?)\|(.*?)>", r"\2" if new else r"\1", text)
    return re.sub(r"\[(.*?)\]", lambda found: chance.choice(found[1].split("|")), text)


def shop_history(size, seed=0, language="en"):
    chance = random.Random(seed)
    topics, others = (
        (words.JAPANESE, words.JAPANESE_OTHERS) if language == "ja" else (words.SHOP, words.SHOP_OTHERS)
    )

    def ask(topic):
        return worded(topics[topic][1] if topic else others, chance)

    return generate(size, chance, language, {topic: one[0] for topic, one in topics.items()}, ask, ask)


def bank_history(size, seed, training, testing):
    """`training` and `testing` are BANKING77's questions by intent."""
    chance = random.Random(seed)
    others = sorted(training.keys() - words.BANK_ANSWERS.keys())

    def asker(questions):
        return lambda topic: chance.choice(questions[topic or chance.choice(others)]).strip()

    return generate(size, chance, "en", words.BANK_ANSWERS, asker(training), asker(testing))


def generate(size, chance, language, answers, ask, ask_anew):
    desk, topics = Desk(chance, language, size), list(answers)
    history = desk.history
    for topic, answer in answers.items():
        fixed = re.split(r"\[.*?\]|\n", re.sub(r"<.*?\|(.*?)>", r"\1", answer))
        history.marks[topic] = [part.strip() for part in fixed if part.strip()]
        history.customers[topic] = set()
        history.private |= {
            before + old + after for before, old, after in re.findall(r"(.{3})<(.*?)\|.*?>(.)", answer)
        }
    for number in range(size):
        topic = chance.choice(topics) if chance.random() < 0.7 else None
        answer = worded(answers[topic], chance, new=number >= CHANGE * size) if topic else None
        desk.converse(START + timedelta(days=330 * number / size), topic, ask(topic), answer)
    for number in range(600):
        topic = chance.choice(topics) if number % 3 else None
        history.new_mail.append((desk.letter(ask_anew(topic), chance.choice(desk.people)), topic))
    return history


class Desk:
    def __init__(self, chance, language, size):
        self.chance, self.language, self.phrases = chance, language, words.PHRASES[language]
        self.things, self.towns = map(str.split, words.THINGS[language])
        firsts, seconds = map(str.split, words.PEOPLE[language])
        self.people = [
            {
                "first": (first := chance.choice(firsts)),
                "name": f"{first} {chance.choice(seconds)}",
                "address": f"{language}{number}@example.org",
                "phone": f"090-{chance.randint(1000, 9999)}-{chance.randint(1000, 9999)}",
            }
            for number in range(size)
        ]
        colleagues = {"Mika", "Tobias", "Priya", "三上", "遠藤", "堀"}
        self.history = History(
            private={*self.things, *self.towns, *colleagues, self.phrases["regular"], "credited", "進呈"},
            identifiers={*firsts, *seconds, *(person["phone"] for person in self.people)},
        )

    def letter(self, question, person):
        return self.chance.choice(self.phrases["asking"]).format(question, **person)

    def converse(self, at, topic, question, answer):
        chance, phrases = self.chance, self.phrases
        regular = chance.random() < 0.06
        person = self.people[0] if regular else chance.choice(self.people)
        values = person | {
            "thing": chance.choice(self.things),
            "town": chance.choice(self.towns),
            "number": chance.randint(10000, 99999),
            "day": chance.randint(1, 28),
        }
        if topic:
            self.history.customers[topic].add(person["name"])
        elif chance.random() < 0.2:
            question, answer = (text.format(**values) for text in phrases["status"])
            self.history.identifiers.add(str(values["number"]))
        else:
            answer = phrases["one_off"].format(words=self.made_up_words(), **values)
        if regular or chance.random() < 0.15:
            answer += chance.choice((" ", "\n\n")) + (
                phrases["regular"] if regular else chance.choice(phrases["private"]).format(**values)
            )
        mail = self.write(person, at, self.letter(question, person))
        if chance.random() < 0.15:
            holding = self.write(
                person, at + timedelta(hours=1), chance.choice(phrases["holding"]), mail, ours=True
            )
            if chance.random() < 0.5:
                mail = self.write(person, at + timedelta(hours=2), phrases["nudge"], holding)
        reply = self.write(person, at + timedelta(hours=3), answer, mail, ours=True)
        if chance.random() < 0.12:
            self.write(person, at + timedelta(hours=4), chance.choice(phrases["thanks"]), reply)

    def made_up_words(self):
        if self.language == "ja":
            return "".join(chr(self.chance.randint(0x4E00, 0x5200)) for _ in range(14))
        return " ".join("".join(self.chance.choices("aeioubdgklmnprst", k=6)) for _ in range(9))

    def write(self, person, at, text, parent=None, *, ours=False):
        history = self.history
        if ours:
            text = self.chance.choice(self.phrases["frames"]).format(body=text, **person)
        if parent:
            quoted = "".join(f"> {line}\n" for line in parent.get_payload(decode=True).decode().splitlines())
            author = person["name"] if ours else "Aozora Support"
            text += f"\n\nOn {parent['Date']}, {author} wrote:\n{quoted}"
        mail = MIMEText(text, "plain", "utf-8")
        ends = [formataddr((person["name"], person["address"])), f"Aozora Support <{ADDRESS}>"]
        mail["From"], mail["To"] = reversed(ends) if ours else ends
        mail["Date"] = format_datetime(at)
        mail["Message-ID"] = f"<{self.language}{len(history.inbox) + len(history.sent)}@mail.example>"
        mail["Subject"] = "Re: Question" if parent else "Question"
        if parent and self.chance.random() < 0.9:
            mail["In-Reply-To"] = parent["Message-ID"]
        (history.sent if ours else history.inbox).append(mail.as_bytes())
        return mail
