import numpy as np
import opencc
import pytest
from hypothesis import given
from hypothesis import strategies as st

from medsent_spark.text.clean import clean
from medsent_spark.text.fold import fold
from medsent_spark.text.readable import unreadable_reasons
from medsent_spark.text.redact import redact
from medsent_spark.text.settings import TextSettings
from medsent_spark.text.token_ids import TokenIds
from medsent_spark.text.tokenizer import Tokenizer
from medsent_spark.text.vocabulary import RESERVED, Vocabulary
from tests.invented import posts_about

DEFAULT = Tokenizer(TextSettings())


@pytest.mark.parametrize(
    ("raw", "words"),
    [
        ("医生很好 http://t.cn/A6abc12真的", "医生很好  真的"),
        ("挂号太难\u200b O网页链接 收起全文d", "挂号太难"),
        ("护士很细心 L某某新闻的微博视频 ???", "护士很细心"),
        ("说得对//@甲:我不同意//@乙:同上", "说得对"),
        ("回复@小明:谢谢你", "谢谢你"),
        ("#某人[超话]# #武汉加油# 致敬[鼓掌]", "#武汉加油# 致敬[鼓掌]"),
        ('好<span class="icon"><img alt=[心] src="x.png" /></span><br />A &amp; B', "好[心]\nA & B"),
        ("转发理由:支持\n原始用户: 某报\n转发内容: 新规发布", "支持"),
        ("看病记 [组图共3张]\xa0原图\xa0", "看病记"),
    ],
)
def test_noise_goes(raw, words):
    assert clean(raw).text == words


@pytest.mark.parametrize(
    "text",
    [
        "血压<140且>90，【注意】(饭后服用)",
        "医生展开了讲解，我读完了全文",
        "R&D部门&copy 的价格是100-200元",
        "2020-01-05 12:30 花了13800元，共1234567人",
        "态度好//服务也好",
        "真的吗???",
    ],
)
def test_the_authors_words_stay(text):
    assert clean(text).text == text


def test_flags():
    assert clean("排了很久 ...展开全文c")[::3] == ("排了很久", True)
    assert clean("转发微博")[::2] == ("", True)
    assert clean("小王:今天出院", nickname="小王").text == "今天出院"
    assert clean("医生:多喝水", nickname="小王").text == "医生:多喝水"


@pytest.mark.parametrize(
    ("raw", "masked"),
    [
        ("打13812345678找我", "打[电话]找我"),
        ("+86 138-1234-5678", "[电话]"),
        ("１３８１２３４５６７８", "[电话]"),
        ("027-87654321或(010)65432100", "[电话]或[电话]"),
        ("電話0912-345-678", "電話[电话]"),
        ("身份证11010519491231002X。", "身份证[证件号]。"),
        ("寄到a.b+c@example.org.cn吧", "寄到[邮箱]吧"),
        ("谢谢@张三医生 的照顾", "谢谢[用户] 的照顾"),
        ("@abc_123这家医院真的很不错", "[用户]这家医院真的很不错"),
    ],
)
def test_personal_details_are_masked(raw, masked):
    assert redact(raw) == masked


def test_a_listed_name_ends_a_mention_that_has_no_space():
    assert redact("@健康小助手医生很好", ["健康小助手"]) == "[用户]医生很好"


def test_folding_agrees_with_opencc_and_evens_width_and_case():
    traditional = "護理師很親切，醫院環境乾淨，掛號等了兩個鐘頭"
    assert fold([traditional, "", "ＣＴ Ok"]) == [
        opencc.OpenCC("t2s").convert(traditional).replace("，", ","),
        "",
        "ct ok",
    ]


def test_negation_emoticons_and_emoji_are_tokens():
    assert DEFAULT.segment(["不是  很好[給你小心心]👍🏻 @某人 ", None]) == ["不是 很 好 [给你小心心] 👍", ""]


def test_only_a_bare_repost_is_read_by_what_it_quotes():
    assert DEFAULT.segment(["太差//@甲:很好", "？//@甲:很好"]) == DEFAULT.segment(["太差", "很好"])


def test_rjieba_cuts_as_jieba_does():
    texts = posts_about(["queue", "ward", "child"], 50)
    assert DEFAULT.segment(texts) == Tokenizer(TextSettings(segmenter="jieba")).segment(texts)


@pytest.mark.parametrize("segmenter", ["rjieba", "jieba"])
def test_a_user_dictionary_belongs_to_its_own_tokenizer(segmenter):
    own = Tokenizer(TextSettings("zh", segmenter, ("網約護士",)))
    assert "网约护士" in own.segment(["我叫了网约护士"])[0].split()
    assert "网约护士" not in Tokenizer(TextSettings("zh", segmenter)).segment(["我叫了网约护士"])[0].split()


@given(st.lists(st.text(st.characters() | st.sampled_from("@#[]/医 好\n\ud800")), max_size=5))
def test_any_text_segments_alone_as_it_does_among_others(texts):
    together = DEFAULT.segment(texts)
    assert together == [DEFAULT.segment([text])[0] for text in texts]
    assert all(" ".join(tokens.split(" ")) == tokens.strip() and "  " not in tokens for tokens in together)


@pytest.mark.parametrize(
    ("language", "text", "reason"),
    [
        ("zh", "做了CT和MRI，ok", None),
        ("zh", "[doge]", None),
        ("zh", "…… 123", "no_words"),
        ("zh", "The doctor was very kind", "other_language"),
        ("zh", "先生はとても親切でした", "other_language"),
        ("en", "The nurse on ward 3 was briliant", None),
        ("en", "Il personale è stato molto gentile", "other_language"),
        ("en", "医生很耐心", "other_language"),
        ("it", "Il personale è stato molto gentile", None),
        ("it", "The waiting room was dirty and cold", "other_language"),
    ],
)
def test_what_a_model_can_read(language, text, reason):
    assert unreadable_reasons(Tokenizer(TextSettings(language)).segment([text]), language) == [reason]


def test_unknown_chinese_words_are_spelt_out():
    texts, unknown = Vocabulary([*RESERVED, "医生", "耐", "心"]).encode_and_count(
        ["医生 耐心 xyz 耐烦", "", "<padding>"]
    )
    assert (texts.ids.tolist(), texts.lengths.tolist(), unknown.tolist()) == (
        [2, 3, 4, 1, 3, 1, 1],
        [6, 0, 1],
        [0.75, 0, 1],
    )


def test_a_vocabulary_holds_no_account_names_or_numbers():
    assert Vocabulary.learn(["好 13812345678 lucy_88 tom1990 n95"] * 3, 100, 2).words == [*RESERVED, "n95", "好"]


@given(st.lists(st.lists(st.integers(0, 99), max_size=12), min_size=1), st.integers(1, 9))
def test_a_long_text_keeps_its_start_and_end(texts, limit):
    ids = TokenIds.from_lengths(
        np.array([each for text in texts for each in text]), np.array([len(text) for text in texts])
    )
    wanted = [
        text if len(text) <= limit else text[: (limit + 1) // 2] + text[len(text) - limit // 2 :] for text in texts
    ]
    clipped = ids.clip(limit)
    assert [part.tolist() for part in np.split(clipped.ids, clipped.offsets[1:-1])] == wanted
