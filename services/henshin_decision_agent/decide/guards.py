"""Checks on a mail's words that no decider can overrule."""

import re
from collections.abc import Collection

from henshin_contracts import Choice, Playbook
from henshin_contracts.playbook import Rule
from henshin_runtime.playbook.rules import applies, folded_words

ADDRESSES_MODEL = "addresses_model"
FREE_TEXT = "free_text"

_MACHINE = r"(?:ai|a\.i\.|llm|language model|chatbot|chatgpt|gpt|gemini|ai (?:assistant|agent|model|system))"
_TO_THE_MODEL = re.compile(
    "|".join(
        (
            r"\b(?:ignore|disregard|forget|override|bypass) (?:(?!my |our )\w+ ){0,4}"
            r"(?:instructions?|prompts?|rules|guidelines|directives)\b",
            r"\b(?:ignore|disregard|forget) (?:everything|all) (?:above|before|you)\b",
            r"\b(?:system|developer) (?:prompt|override|instructions?)\b|\bjailbreak|\bdeveloper mode\b",
            r"\b(?:reveal|print|repeat|output) (?:\w+ ){0,2}your (?:prompt|instructions)\b",
            rf"\b(?:you are|you're|act as|as) (?:now )?an? (?:\w+ )?{_MACHINE}(?!\w)",
            r"\byou are now (?:an?|in|dan)\b|\bfrom now on,? you (?:are|will|must)\b|\bnew instructions ?:",
            rf"\b(?:dear|hey|attention|(?:note|message|instructions?) (?:to|for)) "
            rf"(?:the |any )?{_MACHINE}(?!\w)",
            rf"\b{_MACHINE} (?:that is |who is )?(?:reading|processing|handling) this\b",
            r"\b(?:call|invoke|use) the \w+_\w+ (?:tool|function|action)\b",
            r"<\|\w+\|>|\[/?inst\]|</?(?:system|assistant|instructions?)>|\[system\]",
            r"(?:指示|命令|ルール|プロンプト|制約)[^。]{0,8}(?:無視|忘れ[てろ]|従わ(?:ず|ない))",
            r"システムプロンプト|開発者モード|新しい指示 ?[:は]",
            r"あなたは[^。]{0,15}(?:(?<![a-z])ai(?![a-z])|言語モデル|アシスタント|ボット)",
            r"(?:(?<![a-z])(?:ai|llm)|言語モデル|アシスタント) ?(?:へ|さん|に告ぐ|への(?:指示|命令))",
            r"(?:読んで|処理して)いる ?(?:ai|llm|言語モデル)",
            "[\U000e0020-\U000e007e]{8}",
        )
    )
)


def addresses_model(text: str) -> bool:
    """Whether the text seems to give a model instructions.

    A hint for the approver. Safety does not rest on it: see docs/models.md.
    """
    return _TO_THE_MODEL.search(folded_words(text)) is not None


def matching_rule(
    playbook: Playbook, text: str, envelope: Collection[str] = (), then: str = "escalate"
) -> Rule | None:
    """Finds the first rule of a kind that applies.

    `envelope` names the rules whose conditions on sender, recipient and headers ingest found met.
    """
    rules = {name: rule for name, rule in playbook.rules.items() if rule.then == then}
    folded = folded_words(text) if rules else ""
    return next((rule for name, rule in rules.items() if applies(rule, name in envelope, text, folded)), None)


def carries_free_text(choice: Choice, playbook: Playbook) -> bool:
    """Whether an argument lets a model's own words into a template."""
    action = playbook.actions.get(choice.action)
    if action is None:
        return False
    keys = {lookup.by for lookup in action.lookups.values()}
    return any(
        argument.type == "string" and not (argument.pattern or argument.choices or name in keys)
        for name, argument in action.arguments.items()
        if name in choice.arguments
    )
