"""English for the usual words of Japanese support mail, since an action's name is in Latin letters."""

import re
from collections import Counter
from collections.abc import Sequence

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from henshin_decision_agent.learning.words import content_words

_ENTRIES = """
送料:shipping_fee 配送:delivery 配達:delivery 発送:shipping 出荷:shipping 到着:arrival
届:delivery 追跡:tracking 返品:return 返金:refund 交換:exchange 注文:order 予約:booking
キャンセル:cancel 取消:cancel 解約:cancel 退会:close_account 休会:pause 入会:join 登録:register
会員:member アカウント:account ログイン:login パスワード:password 再設定:reset 再発行:reissue
変更:change 住所:address 氏名:name 名義:name 電話:phone メールアドレス:email 支払:payment
決済:payment 振込:bank_transfer 送金:transfer 口座:account 引落:debit 請求書:invoice
請求:billing 領収:receipt 見積:quote 納品書:delivery_note 納期:lead_time 明細:statement
料金:price 価格:price 値段:price 費用:cost 手数料:fee 月額:monthly_price 割引:discount
クーポン:coupon ポイント:points カード:card 暗証番号:pin 残高:balance 限度:limit 上限:limit 期限:expiry
有効:valid 在庫:stock 入荷:restock サイズ:size 素材:material 手入:care 洗濯:washing 保証:warranty
修理:repair 故障:broken 破損:damaged 不良:defect 不具合:fault エラー:error 紛失:lost 盗難:stolen
忘:forgot 営業時間:opening_hours 営業:open 定休:closed_days 休業:closed 店舗:store
場所:location アクセス:directions 駐車:parking 海外:international ギフト:gift ラッピング:wrapping
包装:wrapping 日時:date_time 時間:time 指定:choose 定期:subscription プラン:plan 契約:contract
更新:renewal 体験:trial 無料:free 法人:business メルマガ:newsletter メールマガジン:newsletter
配信:mailing 停止:stop 通知:notification アプリ:app データ:data 削除:delete 個人情報:privacy
本人確認:identity 認証:verification 設定:settings 招待:invite ダウンロード:download
インストール:install エクスポート:export ライセンス:license 資料:brochure 採用:jobs チェックイン:check_in
チェックアウト:check_out 朝食:breakfast 荷物:luggage 部屋:room ペット:pet 子供:children
アレルギー:allergy 賞味:best_before 保存:storage 保険:insurance 証明書:certificate チケット:ticket
受取:pickup
"""
_ENGLISH = dict(entry.split(":") for entry in _ENTRIES.split())
_JAPANESE = re.compile("|".join(sorted(_ENGLISH, key=len, reverse=True)))
_EMPTY = """
hi hello dear thanks thank please help need want like know tell just does did doing don didn
doesn isn haven hasn wasn won ve ll got getting able possible way let make use using used
going wondering question sure think hoping looking tried trying happened regards 方法 場合 可能 教
願 確認 連絡 質問 問合 何 私 今 先日
"""
_STOP_WORDS = (ENGLISH_STOP_WORDS - {"top", "bill", "name", "amount", "call", "interest"}) | set(
    _EMPTY.split()
)


def keywords(text: str) -> list[str]:
    return [word for word in content_words(text) if word not in _STOP_WORDS]


def in_english(word: str) -> list[str]:
    """A word's English parts. Empty if it is neither in Latin letters nor in the glossary."""
    if word.isascii():
        return [word]
    return [part for known in _JAPANESE.findall(word) for part in _ENGLISH[known].split("_")]


def english_terms(answer: str, questions: Sequence[str]) -> Counter[str]:
    """Stems, each weighed by how many of the questions have it, and more where the answer does."""

    def stems(text: str) -> list[str]:
        return sorted({part[:4] for word in keywords(text) for part in in_english(word)})

    weights = Counter(stem for question in questions for stem in stems(question))
    weights.update(dict.fromkeys(stems(answer), len(questions) // 3))
    return weights
