from henshin_contracts.quoting import split_quote


def own_text(message):
    """A sent reply's words, without the mail that it quotes."""
    return split_quote("\n".join(message.get_body(("plain",)).get_content().splitlines()))[0]
