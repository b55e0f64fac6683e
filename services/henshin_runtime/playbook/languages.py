"""Says why mail goes to a person when the action that fits it lacks the mail's language."""

from henshin_runtime.i18n import stored_reason


def lacks_language(action: str, language: str) -> str:
    return stored_reason(
        "The action {action} fits, but has no template in the language {language}.",
        action=action,
        language=language,
    )
