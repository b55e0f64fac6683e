"""Block Kit's limits. The SDK checks none of them for plain dicts."""


class Rejected(Exception):
    """Slack's error code, and the rule that was broken."""


def require(holds, code="invalid_blocks", rule=""):
    if not holds:
        raise Rejected(code, rule)


def texts(node, kind=None):
    """Every text object's text, or those of one kind."""
    if isinstance(node, dict) and node.get("type") in ("plain_text", "mrkdwn"):
        return [node["text"]] if kind in (None, node["type"]) else []
    children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    return [text for child in children for text in texts(child, kind)]


def shown(message):
    return "\n".join(texts(message))


def live(message):
    """All that Slack would read as markup."""
    return "\n".join([message.get("text", ""), *texts(message, "mrkdwn")])


def check_message(message):
    blocks = message.get("blocks") or []
    require(message.get("text") or blocks, "no_text")
    require(len(message.get("text") or "") <= 40_000, "msg_too_long")
    _blocks(blocks, 50)
    require(sum(map(len, texts(blocks))) <= 13_000, "msg_blocks_too_long")


def check_view(view):
    require(view["type"] == "modal", "invalid_arguments", "view type")
    for name in {"title"} | ({"submit", "close"} & set(view)):
        _text(view[name], 24, name, plain=True)
    _short(view, private_metadata=3000, callback_id=255)
    _blocks(view["blocks"], 100)
    inputs = any(block["type"] == "input" for block in view["blocks"])
    require("submit" in view or not inputs, "invalid_arguments", "inputs need a submit button")


def _short(node, **limits):
    for name, limit in limits.items():
        require(len(node.get(name, "")) <= limit, rule=f"{name} is past {limit}")


def _text(node, limit, where, plain=False):
    require(node["type"] in (("plain_text",) if plain else ("plain_text", "mrkdwn")), rule=f"{where}: type")
    require(0 < len(node["text"]) <= limit, rule=f"{where}: {len(node['text'])} characters")
    require(("verbatim" if node["type"] == "plain_text" else "emoji") not in node, rule=f"{where}: option")


def _unique(nodes, key):
    ids = [node[key] for node in nodes if key in node]
    require(len(ids) == len(set(ids)), rule=f"repeated {key}")


def _blocks(blocks, limit):
    require(len(blocks) <= limit, rule="too many blocks")
    _unique(blocks, "block_id")
    for block in blocks:
        _short(block, block_id=255)
        match block["type"]:
            case "header":
                _text(block["text"], 150, "header", plain=True)
            case "section":
                require("text" in block or block.get("fields"), rule="empty section")
                require(block.get("expand") is True, rule='Slack would fold it behind "see more"')
                require(len(block.get("fields", ())) <= 10, rule="too many fields")
                for field in block.get("fields", ()):
                    _text(field, 2000, "field")
                if "text" in block:
                    _text(block["text"], 3000, "section")
                if "accessory" in block:
                    _element(block["accessory"])
            case "context":
                require(0 < len(block["elements"]) <= 10, rule="context elements")
                for one in block["elements"]:
                    _element(one) if one["type"] == "image" else _text(one, 3000, "context")
            case "actions":
                require(0 < len(block["elements"]) <= 25, rule="actions elements")
                _unique(block["elements"], "action_id")
                for one in block["elements"]:
                    _element(one)
            case "input":
                _text(block["label"], 2000, "label", plain=True)
                _element(block["element"])
            case "image":
                _element(block)
            case other:
                require(other == "divider", rule=f"unknown block {other}")


def _element(element):
    _short(element, action_id=255)
    match element["type"]:
        case "button":
            _text(element["text"], 75, "button", plain=True)
            _short(element, value=2000, url=3000)
            require(element.get("style") in (None, "primary", "danger"), rule="button style")
            if confirm := element.get("confirm"):
                for name, limit in {"title": 100, "text": 300, "confirm": 30, "deny": 30}.items():
                    _text(confirm[name], limit, f"confirm {name}")
        case "plain_text_input":
            require(element.get("max_length", 3000) <= 3000, rule="max_length")
            _short(element, initial_value=element.get("max_length", 3000))
        case "radio_buttons" | "static_select":
            options = element["options"]
            require(0 < len(options) <= (10 if element["type"] == "radio_buttons" else 100), rule="options")
            require(element.get("initial_option", options[0]) in options, rule="initial_option")
            for option in options:
                _text(option["text"], 75, "option")
        case "image":
            require(element.get("image_url") and element.get("alt_text"), rule="image")
            _short(element, image_url=3000, alt_text=2000)
        case other:
            require(False, rule=f"unknown element {other}")
