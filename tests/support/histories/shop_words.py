"""The answers and questions of the first generator. `[a|b]` is a choice, and `<old|new>` a changed figure."""
# ruff: noqa: E501
# fmt: off

BANK_ANSWERS = {
    "card_arrival": "Cards [usually|normally] arrive within <10|7> working days. You can follow the envelope under Delivery in the app.",
    "change_pin": "You can change your PIN at any cash machine. [Choose|Select] PIN services and follow the prompts.",
    "age_limit": "You must be 18 or older to open an account. We [don't|do not] offer accounts for children yet.",
    "exchange_rate": "We use the interbank rate on weekdays. At weekends we add a markup of <0.5|1.2>%.",
    "lost_or_stolen_card": "Please freeze the card in the app [right away|at once].\nThen order a replacement, which costs £<5|8>.",
    "terminate_account": "To close your account:\n\n1. Move your balance out.\n2. Tap Close account in your profile.",
    "top_up_limits": "You can top up £<2,000|3,500> a day. The limit resets at midnight.",
    "passcode_forgotten": "Tap Forgot passcode on the sign-in screen. We will [text|send] you a code to set a new one.",
    "apple_pay_or_google_pay": "Both phone wallets work with our cards. Add yours from the Wallet tab in the app.",
    "country_support": "We serve residents of the UK and the EEA. The list is at https://bank.example/countries.",
    "edit_personal_details": "You can edit your details under Profile. A new surname needs a document.",
    "visa_or_mastercard": "We issue both kinds of card. Which one you get depends on your region.",
    "atm_support": "Any machine with the network's logo takes the card. The map in the app shows the nearest.",
    "card_swallowed": "The machine's owner will destroy the card, so [please|do] block it. We replace swallowed cards for free.",
    "transfer_timing": "Transfers within Europe take one working day. Others [can|may] take up to five.",
    "pending_card_payment": "A payment stays pending until the merchant collects it. If they never do, it is released after a week.",
    "contactless_not_working": "Make one payment with chip and PIN. That switches contactless back on.",
    "automatic_top_up": "Turn on Auto top-up in the app and pick a threshold. We then refill your balance when it falls below that.",
    "verify_source_of_funds": "Tap any incoming payment to see where it came from. We may ask for a payslip for large sums.",
    "card_about_to_expire": "We post a new card a month before the old one expires. Please check that your address is current.",
}
JAPANESE = {
    "shipping": ("送料は全国一律<550|660>円です。\n5,000円以上のご注文で無料に[なります|いたします]。",
                 "[送料|配送料|送料の金額|配送にかかる費用]は[いくらですか|かかりますか|無料になりますか|どのくらいでしょうか]。"),
    "returns": ("未使用の商品は、到着後<7|14>日以内であれば返品を承ります。\n同封の伝票を[ご利用|お使い]ください。",
                "[サイズが合わないので|イメージと違ったため|間違えて買ったので|][返品したいです|返品できますか|返送して返品する方法を教えてください]。"),
    "receipt": ("領収書はマイページの購入履歴から発行できます。\n宛名は発行時に[ご入力|ご指定]いただけます。",
                "[会社名で|経費精算のため|宛名入りの|]領収書[を発行してほしいです|はもらえますか|が必要です|をいただけますでしょうか]。"),
    "password": ("ログイン画面の「パスワードをお忘れの方」から再設定できます。\n再設定用のリンクは24時間有効です。",
                 "[パスワードを忘れて|パスワードが分からず|パスワードが違うと表示されて][ログインできません|入れません|困っています]。"),
    "hours": ("店舗の営業時間は10時から19時までです。\n水曜日は定休日と[なっております|させていただいております]。",
              "[お店の|店舗の|週末の|][営業時間を教えてください|営業は何時までですか|定休日はいつですか|開店は何時からでしょうか]。"),
    "gift": ("ギフト包装は1点につき<220|330>円で承ります。\nカート画面でお選びください。",
             "[プレゼント用に|贈り物なので|誕生日用に|][ラッピング|ギフト包装|包装][はできますか|をお願いしたいです|は有料でしょうか]。"),
    "payment": ("お支払いはクレジットカード、銀行振込、代金引換からお選びいただけます。",
                "[支払いに|お支払い方法として|決済で|][銀行振込|代引き|クレジットカード|コンビニ払い]は[使えますか|利用できますか|選べますでしょうか]。"),
    "newsletter": ("メールマガジンは、本文末尾のリンクから停止できます。\n反映まで数日かかる場合がございます。",
                   "[メルマガ|メールマガジン|お知らせメール][を止めたいです|の配信を停止してください|の解除方法を教えてください]。"),
}
JAPANESE_OTHERS = (
    "[取材|卸売|コラボ企画|採用|工場見学|寄付|撮影への貸し出し|名入れ|修理|海外発送]"
    "[について相談したいです|は受け付けていますか|の担当の方をお願いします|の条件を教えてください]。"
)
SHOP = {
    "shipping": ("Shipping costs <550|660> yen. Orders over 5,000 yen ship free.",
                 "[How much is|What do you charge for|Is there a fee for] [shipping|shipping to Osaka|shipping one mug]?"),
    "returns": ("You can return unused items within 14 days. [Use|Please use] the enclosed slip.",
                "[Can I|How do I|I would like to] return [this item|a jacket that is too small|an unused lamp]?"),
    "password": ("Choose Forgot password on the sign-in page. The link [works|is valid] for 24 hours.",
                 "I [forgot|lost|cannot remember] my password[ and cannot log in|, what now| again]."),
    "hours": ("The shop is open from 10:00 to 19:00. We are closed on Wednesdays.",
              "[What are your|Could you tell me the] opening hours[| at weekends| today| in summer]?"),
}
SHOP_OTHERS = (
    "[Do you offer|Who handles|May we discuss] [wholesale|press visits|repairs|engraving|sponsoring|internships]"
    "[| next year| for schools]?"
)
PHRASES = {
    "en": {
        "frames": (
            "Hi {first},\n\nThanks for getting in touch.\n\n{body}\n\nBest regards,\nMika\nAozora Support",
            "Dear {name},\n\n{body}\n\nLet me know if you need anything else.\n\nKind regards,\nTobias Engel\nAozora Support",
            "Hello {first}, good of you to write! {body}\n\nStay sunny!\nPriya\nAozora Support",
        ),
        "asking": ("{}", "Hello,\n\n{}\n\nThanks,\n{name}", "Hi, this is {name}. {}\nMy number is {phone}.\n\n{first}"),
        "holding": ("Let me check and get back to you.", "One for my colleagues, so hang tight."),
        "nudge": "Any news on this?",
        "thanks": ("Thanks, that worked!", "Great, thank you very much.", "Perfect, thanks for the help."),
        "private": ("I hope your {thing} is better now.", "I have also credited {number} points to you, {first}.",
                    "Good luck with the {thing} in {town}!"),
        "regular": "Your parcels still go to the blue side door.",
        "status": ("Where is my order {number}?", "Your order {number} left us and arrives on {day} May."),
        "one_off": "About the {thing}: {words}.",
    },
    "ja": {
        "frames": (
            "{name} 様\n\nいつもお世話になっております。\n青空商店の三上です。\n\n{body}\n\nよろしくお願いいたします。\n\n青空商店 三上",
            "{first}様\n\nお問い合わせありがとうございます。\n\n{body}\n\nご不明な点がございましたらご連絡ください。\n\n--\n青空商店\n担当：遠藤",
            "{first}さま\n\nこんにちは。\n{body}\n\n季節の変わり目ですのでご自愛ください。\n青空商店 堀",
        ),
        "asking": ("{}", "お世話になっております。{first}です。\n{}\nよろしくお願いします。", "{name}と申します。\n{}\n電話は{phone}です。"),
        "holding": ("担当に確認のうえ、改めてご連絡いたします。", "社内で共有いたしました。"),
        "nudge": "その後いかがでしょうか。",
        "thanks": ("ありがとうございました。解決しました。", "承知しました。ありがとうございます。", "助かりました。"),
        "private": ("{first}様の{thing}の件も承知しております。", "今回は{number}ポイントを進呈いたしました。", "{town}での{thing}、応援しております。"),
        "regular": "お荷物はいつもどおり青い勝手口にお届けします。",
        "status": ("注文{number}はいつ届きますか。", "ご注文{number}は5月{day}日にお届けの予定です。"),
        "one_off": "{thing}につきましては、{words}となります。",
    },
}
PEOPLE = {
    "en": ("Alma Boris Carla Dmitri Elif Farid Greta Hugo Ingrid Jonas Keiko Lionel Marta Nuno Olga Pavel",
           "Abbott Bianchi Castro Dunne Eriksen Fontaine Gruber Haddad Iqbal Jansen Kowalski Lindqvist Moreau"),
    "ja": ("田中 鈴木 高橋 渡辺 伊藤 山本 中村 小林 加藤 吉田 山田 佐々木 松本 井上 木村 清水",
           "太郎 花子 健一 美咲 翔太 陽子 直樹 由美 大輔 恵子 拓也 真理 和也"),
}
THINGS = {
    "en": ("knee wedding greenhouse spaniel thesis allotment bakery recital", "Leeds Ghent Porto Tartu"),
    "ja": ("ご入院 ご結婚 お引越し 発表会 ご出産 開業 受験 ご旅行", "函館 松江 別府 高山"),
}
